# Written by "slipway lab up" and removed by "slipway lab down".
# The hosts share this machine's disk and kernel. So the kubelet does not act
# on a full disk, and kube-proxy leaves the conntrack settings alone.
apiVersion: slipway/v1
kind: Cluster
name: lab
kubernetes: v1.34.3
bundles:
  - /cache/bundles/k8s-1.33.4
  - /cache/bundles/k8s-1.34.3
ssh:
  user: ops
  identityFile: /labs/my "lab" 100%/id_ed25519
  knownHostsFile: /labs/my "lab" 100%/known_hosts
api:
  externalURL: https://127.0.0.1:40000
components:
  kubelet:
    config:
      evictionHard:
        imagefs.available: 0%
        imagefs.inodesFree: 0%
        memory.available: 100Mi
        nodefs.available: 0%
        nodefs.inodesFree: 0%
      imageGCHighThresholdPercent: 100
  kubeProxy:
    config:
      conntrack:
        maxPerCore: 0
        tcpEstablishedTimeout: 0s
        tcpCloseWaitTimeout: 0s
nodes:
  - name: cp1
    address: 172.30.0.11
    role: control-plane
    ssh:
      host: 127.0.0.1
      port: 40001
  - name: w1
    address: 172.30.0.12
    role: worker
    ssh:
      host: 127.0.0.1
      port: 40002
