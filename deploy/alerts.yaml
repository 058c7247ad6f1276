# Prometheus rules for the metrics of slipway serve, scraped as the job "slipway".
groups:
  - name: slipway
    rules:
      - alert: SlipwayNotRunning
        expr: absent(slipway_blind{job="slipway"})
        for: 5m
        labels: {severity: warning}
        annotations: {summary: No instance of slipway serve is running.}
      - alert: SlipwayBlind
        expr: slipway_blind == 1
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "slipway serve at {{ $labels.instance }} cannot read the cluster {{ $labels.cluster }}, whose control plane may be down."}
      - alert: SlipwayEtcdQuorumAtRisk
        expr: max by (cluster) (slipway_etcd_quorum_margin) < 1 and max by (cluster) (slipway_etcd_voters) >= 3
        for: 20m
        labels: {severity: critical}
        annotations: {summary: "etcd of {{ $labels.cluster }} cannot lose another member."}
      - alert: SlipwayEtcdQuorumLost
        expr: max by (cluster) (slipway_etcd_quorum_margin) < 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "etcd of {{ $labels.cluster }} has no quorum."}
      - alert: SlipwayEtcdAlarm
        expr: max by (cluster) (slipway_etcd_alarms) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "etcd of {{ $labels.cluster }} has raised an alarm, and takes no writes."}
      - alert: SlipwayEtcdNearQuota
        expr: max by (cluster, node) (slipway_etcd_size_bytes / slipway_etcd_quota_bytes) > 0.8
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "etcd on {{ $labels.node }} has used most of its quota."}
      - alert: SlipwayNodeDown
        expr: max by (cluster, node) (slipway_node_reachable) == 0 or max by (cluster, node) (slipway_node_ready) == 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} cannot be reached, or is not Ready."}
      - alert: SlipwayComponentDown
        expr: max by (cluster, node, component) (slipway_component_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.component }} on {{ $labels.node }} is not healthy."}
      - alert: SlipwayDataPathBroken
        expr: max by (cluster, node, path) (slipway_data_path_working) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Pods on {{ $labels.node }} cannot reach {{ $labels.path }}; slipway status gives the likely cause."}
      - alert: SlipwayRolloutHalted
        expr: max by (cluster) (slipway_halted) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The last rollout of {{ $labels.cluster }} failed, and drift is not repaired until an apply succeeds."}
      - alert: SlipwayDutyFailing
        expr: min by (cluster, duty) (slipway_duty_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "slipway serve keeps failing at {{ $labels.duty }}."}
      - alert: SlipwayQueueFailed
        expr: max by (cluster, kind) (slipway_queue_entries{stage="failed"}) > 0
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} has failed; slipway queue list says why."}
      - alert: SlipwayCertificateEnds
        expr: min by (cluster, kind) (slipway_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: critical}
        annotations: {summary: "A {{ $labels.kind }} certificate of {{ $labels.cluster }} ends within two weeks."}
      - alert: SlipwayBackupOverdue
        expr: time() - max by (cluster) (slipway_last_backup_timestamp_seconds) > 2 * max by (cluster) (slipway_backup_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.cluster }} has missed a backup."}
