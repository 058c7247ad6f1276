apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
name: again
podCIDRs: [10.0.0.0/16]
gadgets: []
ssh: {identityfile: key, password: x}
groups:
  gpu: {role: worker, components: {kubeProxy: {args: {v: 2}}}}
nodes:
  - adress: 192.0.2.11
    role: control-plane
    user: ops
    network: {}
    groups: [gpus, gpu, gpu]
  - &worker
    address: 192.0.2.21
    role: worker
    lables: {a: b}
    components: {etcd: {image: etcd}}
  - <<: *worker
    address: 192.0.2.22
components:
  apiserver: {}
  kubelet:
    maxPods: 10
    config:
      maxPod: 10
      args: {v: 2}
      percentageOfNodesToScore: 5
      authentication: {webhok: {}}
      somethingElseEntirely: 1
  scheduler:
    config:
      profiles:
        - pluginConfig:
            - {name: NodeResourcesFit, args: {scoringStrategie: {}}}
  kubeProxy:
    config: {conntrack: {min: 1, min: 2}}
