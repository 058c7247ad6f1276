apiVersion: slipway/v1
kind: Cluster
name: edge
kubernetes: v1.33.4
api:
  endpoint: lb.example.com:6443
  externalURL: https://k8s.example.com:8443
  extraNames: ["*.k8s.example.com", 198.51.100.1]
network: {podCIDRs: [10.32.0.0/16], serviceCIDRs: [10.64.0.0/20], dnsDomain: edge.internal}
groups:
  gpu:
    zone: a
    labels: {accelerator: gpu}
    taints: [{key: gpu, value: "yes", effect: NoSchedule}, {key: costly, effect: PreferNoSchedule}]
    components:
      kubelet:
        waitFor: [/dev/nvidia0, "/run/with space/100%.sock"]
        config: {maxPods: 60, resolvConf: /etc/pods-resolv.conf}
nodes:
  - name: cp1
    address: 192.0.2.11
    role: control-plane
    taints: []
    components: {apiServer: {args: {audit-log-maxage: 90}}}
  - {name: w1, address: 192.0.2.21, role: worker, groups: [gpu], annotations: {example.com/note: "naïve"}}
components:
  etcd:
    image: registry.example.com/etcd:3.5.21-0
    args: {listen-metrics-urls: "https://0.0.0.0:9379", snapshot-count: null}
    mounts:
      - {name: backup, hostPath: /srv/backup, propagation: HostToContainer, selinuxLabel: shared}
  apiServer:
    args:
      audit-log-maxage: 60
      profiling: null
      tls-sni-cert-key: ["a.crt,a.key", "b.crt,b.key"]
      oidc-username-prefix: &awkward "it's \"$(HOME)\" 100% $$ \\ `id`;\n\tnext: #line"
    env: {GOGC: 50, AWKWARD: *awkward}
    files:
      - {name: oidc, path: /etc/kubernetes/pki/oidc-ca.crt, source: oidc-ca.crt}
      - {name: webhook, path: /etc/kubernetes/webhook.conf, content: {file: webhook}}
      - {name: motd, path: /etc/kubernetes/motd, mode: "0640", content: "one\ntwo\n"}
    mounts:
      - {name: kms, hostPath: /run/kms, mountPath: /kms, propagation: Bidirectional, selinuxLabel: "system_u:object_r:etc_t:s0"}
      - {name: trust, hostPath: /srv/trust, mountPath: /etc/ssl/certs, readOnly: true}
  controllerManager:
    args: {bind-address: 0.0.0.0, kube-api-qps: null, terminated-pod-gc-threshold: 100}
  scheduler:
    args: {v: 2}
    config:
      percentageOfNodesToScore: 50
      clientConnection: {qps: 100}
      profiles:
        - schedulerName: default-scheduler
          pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
  kubelet:
    args: {v: 2, provider-id: *awkward}
    env: {AWKWARD: *awkward, TOKEN: {env: KUBELET_TOKEN}}
    files: [{name: provider, path: /etc/kubernetes/credential-provider.yaml, content: {file: provider}}]
    config: {maxPods: 200, shutdownGracePeriod: 30s, evictionHard: {memory.available: 500Mi, imagefs.available: 10%}}
  kubeProxy:
    args: {v: 2}
    env: {AWKWARD: *awkward}
    config: {conntrack: {maxPerCore: 0}, healthzBindAddress: "127.0.0.1:10300"}
