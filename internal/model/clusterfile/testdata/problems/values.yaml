apiVersion: slipway/v2
name: My_Cluster
kubernetes: 1.20.0
bundles: ./one
ssh: {port: 70000, user: -x, passphrase: hunter2, jump: "a:b:c"}
api: {endpoint: "https://lb", externalURL: "http://k8s", extraNames: [a b, 1.2.3, ""]}
network: {dnsDomain: Cluster.Local, cni: none, kubeProxy: iptables}
zone: a/b
labels: {bad key: x, ok: a b, list: [1]}
annotations: {/x: y, tagged: !vault secret}
taints:
  - {key: a, effect: NoSchedul}
  - {key: b, effect: NoExecute}
  - {key: b, effect: NoExecute}
  - gpu=true:NoSchedule
  - {key: "a b"}
nodes:
  - {address: 192.0.2.11, role: master, ssh: {host: ops@host, jump: [{port: 22}, {host: a, jump: b}]}}
  - {name: "-", address: 192.0.2.12}
  - 192.0.2.13
components:
  kubelet:
    args: [--v=2]
    config:
      maxPods: "200"
      podPidsLimit: 010
      port: 99999999999
      failSwapOn: maybe
      syncFrequency: 10
      memoryThrottlingFactor: .nan
      featureGates: {A: 1}
      reservedMemory: [{limits: {memory: 1GB}}]
