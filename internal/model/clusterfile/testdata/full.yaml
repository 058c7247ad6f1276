apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
bundles: [./k8s-1.34.3]
ssh:
  user: ops
  identityFile: ~/.ssh/id_ed25519
  passphrase: {file: secrets/passphrase}
  jump: gate@bastion.example.com:2200,inner
api:
  endpoint: lb.example.com:6443
  externalURL: https://k8s.example.com:6443
  extraNames: [k8s.example.com, "*.k8s.example.com", 198.51.100.1]
network:
  podCIDRs: [10.32.0.0/16]
  serviceCIDRs: [10.64.0.0/20]
  dnsDomain: prod.internal
  cni: builtin
  kubeProxy: nftables
labels: {tier: base, release: 1.10}
groups:
  rack-a:
    zone: a
    labels: {tier: rack}
    taints: [{key: rack, value: a, effect: PreferNoSchedule}]
  gpu:
    labels: {tier: gpu}
    taints: [{key: gpu, effect: NoSchedule}]
    components:
      kubelet:
        waitFor: [/dev/nvidia0]
        config:
          maxPods: 60
          evictionHard: {nodefs.available: 5%}
nodes:
  - name: cp1
    address: 192.0.2.11
    role: control-plane
    groups: [rack-a]
    taints: []
    components:
      apiServer:
        args: {audit-log-maxage: 90, profiling: null}
  - name: w1
    address: [192.0.2.21]
    role: worker
    groups: [rack-a, gpu]
    ssh: {host: 198.51.100.7, port: 2222, jump: []}
    annotations: {example.com/note: "naïve 🚀 a/b"}
    components:
      kubelet:
        config:
          evictionHard: {memory.available: 1Gi}
  - address: 192.0.2.22
    role: worker
    ssh:
      jump:
        - {host: other.example.com, identityFile: keys/other}
components:
  etcd:
    image: registry.example.com/etcd:3.6.5-0
    mounts:
      - {name: backup, hostPath: /srv/backup/, propagation: HostToContainer, selinuxLabel: shared}
  apiServer:
    args:
      audit-log-maxage: "60"
      tls-sni-cert-key: ["a.crt,a.key", "b.crt,b.key"]
    env:
      GOGC: 50
    files:
      - {name: oidc, path: /etc/kubernetes/pki/oidc-ca.crt, source: oidc-ca.crt}
      - {name: webhook, path: /etc/kubernetes/webhook.conf, content: {file: secrets/webhook}}
      - name: motd
        path: /etc/kubernetes/motd
        mode: "0640"
        content: |
          one
          two
  scheduler:
    config:
      percentageOfNodesToScore: 50
      profiles:
        - schedulerName: default-scheduler
          pluginConfig:
            - name: NodeResourcesFit
              args: {scoringStrategy: {type: MostAllocated}}
            - name: Custom
              args: {anything: [1, true, text]}
  kubelet:
    env: {TOKEN: {env: API_TOKEN}}
    config:
      apiVersion: kubelet.config.k8s.io/v1beta1
      kind: KubeletConfiguration
      clusterDNS: [10.64.0.10]
      maxPods: 200
      shutdownGracePeriod: 30s
      kubeReserved: {cpu: 1}
      evictionHard: {memory.available: 500Mi, imagefs.available: 10%}
  kubeProxy:
    args: {v: 2}
    config:
      mode: nftables
      conntrack: {maxPerCore: 0}
