apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
nodes: [{address: 192.0.2.11, role: control-plane}]
components:
  etcd:
    args: {data-dir: /x, --name: null, snapshot_count: 1, --v=2: x, force-new-cluster: true, wal-dir: /w}
    env: {ETCD_DATA_DIR: /x, 1A: b, A: {env: hunter2!}, B: {env: B, file: b}, C: {}}
    image: Not An Image
    mounts: [{name: ssd, hostPath: /mnt/ssd, mountPath: /var/lib/etcd}]
  apiServer:
    args: {v: 1, --v: 2, anonymous-auth: false}
    mounts:
      - {name: a, hostPath: /a, selinuxLabel: z}
      - {name: a, hostPath: /b, mountPath: /a/, propagation: shared}
      - {name: B, hostPath: relative}
      - {name: root, hostPath: /}
    files:
      - {name: a, path: /a, content: x}
      - {name: both, path: /both, content: x, source: y}
      - {name: neither, path: /neither}
      - {name: twice, path: /both, content: ""}
      - {name: pod, path: /etc/kubernetes/manifests/x.yaml, content: x}
      - {name: ca, path: /etc/kubernetes/pki/ca.key, content: x}
      - {name: above, path: /etc/kubernetes, content: x}
      - {name: dots, path: /etc/x/../kubernetes/admin.conf, content: x}
      - {name: decimal, path: /decimal, content: x, mode: 420}
      - {name: symbolic, path: /symbolic, content: x, mode: u+rw}
      - {name: shared, path: /shared, content: x}
  scheduler:
    files:
      - {name: shared, path: /shared, content: y}
      - {name: below, path: /decimal/below, content: y}
    config: {kind: KubeletConfiguration, leaderElection: {leaderElect: false}}
  kubelet:
    args: {node-ip: 192.0.2.1}
    waitFor: [run/x.sock]
    config:
      clusterDomain: other.local
      clusterDNS: [192.0.2.53]
      cgroupDriver: cgroupfs
      authentication: {x509: {clientCAFile: /x}}
      tlsCertFile: /x
      serverTLSBootstrap: true
      registerNode: false
      registerWithTaints: [{key: a, effect: NoSchedule}]
  kubeProxy:
    config: {mode: ipvs, clusterCIDR: 10.0.0.0/8}
