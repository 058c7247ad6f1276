package dashboard

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("slipway_"+name, help, append([]string{"cluster"}, labels...), nil)
}

var (
	lastLook         = gauge("last_look_timestamp_seconds", "When the cluster was last observed.")
	blind            = gauge("blind", "Whether this instance cannot read the cluster, and so has no other metric of it.")
	voters           = gauge("etcd_voters", "How many voters etcd has.")
	attention        = gauge("attention", "How many things need attention.")
	halted           = gauge("halted", "Whether the applied spec is halted.")
	dutyFailing      = gauge("duty_failing", "Whether this instance's last attempt at a duty failed.", "duty")
	nodeReachable    = gauge("node_reachable", "Whether a host answers over SSH.", "node")
	nodeReady        = gauge("node_ready", "Whether a Node is Ready.", "node")
	componentHealthy = gauge("component_healthy", "Whether a process passes its health check.", "node", "component")
	componentDrifted = gauge("component_drifted", "Whether a process differs from the applied spec.", "node", "component")
	dataPath         = gauge("data_path_working", "Whether a node's pods reach other nodes' pods, the kubernetes Service, or DNS.",
		"node", "path")
	quorumMargin   = gauge("etcd_quorum_margin", "How many more of etcd's voters can fail.")
	etcdAlarms     = gauge("etcd_alarms", "How many alarms etcd has raised.")
	etcdSize       = gauge("etcd_size_bytes", "The size of a member's database.", "node")
	etcdQuota      = gauge("etcd_quota_bytes", "The quota of a member's database.", "node")
	certificateEnd = gauge("certificate_expiry_timestamp_seconds", "When the first certificate of a kind on a host ends.", "node", "kind")
	queueEntries   = gauge("queue_entries", "How many nodes are in the queue.", "kind", "stage")
	queuePaused    = gauge("queue_paused", "Whether the queue is paused.")
	backupTime     = gauge("last_backup_timestamp_seconds", "When the last backup to backup.to began, or 0.")
	backupInterval = gauge("backup_interval_seconds", "backup.every, or 0.")
)

// collector reads the board at each scrape, so a node that has left leaves no series.
type collector struct{ board *Board }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := c.board.snapshot()
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.Status.Name}, labels...)...)
	}
	set(lastLook, timestamp(s.Seen))
	if set(blind, truth(s.Blind != "")); s.Blind != "" {
		return // old values would outvote those of an instance that sees
	}
	set(attention, float64(len(s.Status.Attention)))
	set(halted, truth(s.Halted))
	for _, duty := range []string{"mend", "queue", "backup", "vault", "replace"} {
		set(dutyFailing, truth(s.Failures[duty] != ""), duty)
	}
	for _, n := range s.Status.Nodes {
		if n.Maintenance || n.Removed {
			continue
		}
		if set(nodeReachable, truth(n.Reachable), n.Name); n.Ready != nil {
			set(nodeReady, truth(*n.Ready), n.Name)
		}
		for _, kind := range state.PathKinds {
			if works, tried := n.DataPath.Carries(kind); tried {
				set(dataPath, truth(works), n.Name, string(kind))
			}
		}
		for _, part := range n.Components {
			set(componentHealthy, truth(part.Healthy), n.Name, part.Name)
			set(componentDrifted, truth(part.Drift != ""), n.Name, part.Name)
		}
	}
	if q := s.Status.Quorum; q != nil {
		set(quorumMargin, float64(q.Margin))
		set(voters, float64(q.Voters))
	}
	if etcdWasRead := len(s.Status.Etcd) > 0; etcdWasRead {
		set(etcdAlarms, float64(len(s.Status.Alarms)))
	}
	for _, m := range s.Status.Etcd {
		if m.Quota > 0 {
			set(etcdSize, float64(m.Size), m.Name)
			set(etcdQuota, float64(m.Quota), m.Name)
		}
	}
	kind := map[bool]string{true: "ca", false: "leaf"}
	for _, cert := range firstToEnd(s.Certificates, func(c status.CertificateStatus) string { return c.Node + " " + kind[c.IsCA] }) {
		set(certificateEnd, timestamp(cert.Expires), cert.Node, kind[cert.IsCA])
	}
	for _, kind := range []state.QueueKind{state.Reboot, state.Repair} {
		for _, stage := range []state.QueueStage{state.Queued, state.Draining, state.Acting, state.Watching, state.GivenUp} {
			entries := lists.Filter(s.Queue.Entries, func(e state.QueueEntry) bool { return e.Kind == kind && e.Stage == stage })
			set(queueEntries, float64(len(entries)), string(kind), string(stage))
		}
	}
	set(queuePaused, truth(s.Queue.PausedBy != ""))
	set(backupTime, timestamp(s.LastBackup))
	set(backupInterval, s.BackupEvery.Seconds())
}

// firstToEnd returns the certificate of each group that expires first, soonest first.
func firstToEnd(certs []status.CertificateStatus, group func(status.CertificateStatus) string) []status.CertificateStatus {
	seen := map[string]bool{}
	sorted := slices.SortedStableFunc(slices.Values(certs), func(a, b status.CertificateStatus) int { return a.Expires.Compare(b.Expires) })
	return slices.DeleteFunc(sorted, func(c status.CertificateStatus) bool {
		drop := c.Expires.IsZero() || seen[group(c)]
		seen[group(c)] = seen[group(c)] || !drop
		return drop
	})
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.Unix())
}
