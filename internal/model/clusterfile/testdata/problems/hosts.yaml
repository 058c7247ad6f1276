apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
api: {virtualIP: 192.0.2.11}
network:
  podCIDRs: [10.244.0.0/16, "fd00:1::/40"]
  serviceCIDRs: [10.96.0.0/12, "fd00:2::/112"]
paths: {etcd: /etc/ssh, kubelet: /data, containerd: /data/images}
runtime:
  registries:
    - {name: "https://docker.io", mirrors: [mirror.example.com, "https://me:hunter2@mirror.example.com"]}
    - {name: _default, username: me, password: hunter2}
    - {name: quay.io, username: me}
  patches: ["root = '/x'", "[unclosed"]
services:
  - {name: idle}
  - {name: loose, command: ./run, privileged: true, nodes: [wroker], health: {url: "127.0.0.1:80"}}
  - {name: boxed, image: "a b", run: twice, mounts: [{name: m, hostPath: "/a,b"}], files: [{name: f, path: /etc/motd, content: a}]}
staticPods:
  - {name: etcd, manifest: {kind: Deployment, spec: {containers: [{name: c, imge: x}], volumes: [{name: v, secret: {secretName: s}}]}}}
  - {name: none}
files:
  - {name: motd, path: /etc/motd, content: b}
  - {name: inside, path: /data/x, content: b}
nodes:
  - {name: cp1, role: control-plane, address: [192.0.2.11, "2001:db8::11"]}
  - {name: w1, role: worker, address: 192.0.2.21, components: {kubelet: {image: "kubelet:v1.20.0"}}}
  - {name: w2, role: worker, address: ["2001:db8::11", 192.0.2.22], runtime: {endpoint: "tcp://x:1", patches: ["a = 1"]}}
  - {name: w3, role: worker, address: [192.0.2.23, "fe80::1"], components: {kubelet: {mounts: [{name: m, hostPath: /m}]}}}
