# yaml-language-server: $schema=../schema/cluster.schema.json
# kubectl top. Kubelets have certificates from the cluster CA, so it needs no --kubelet-insecure-tls.
apiVersion: slipway/v1
kind: Cluster
name: measured
kubernetes: v1.37.4
ssh: {user: ops}
addons:
  - name: metrics-server
    namespace: kube-system
    chart: {repository: "https://kubernetes-sigs.github.io/metrics-server", name: metrics-server, version: 3.13.0}
    values: {replicas: 2}
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane}
  - {name: cp2, address: 192.0.2.12, role: control-plane}
  - {name: cp3, address: 192.0.2.13, role: control-plane}
  - {name: w1, address: 192.0.2.21, role: worker}
  - {name: w2, address: 192.0.2.22, role: worker}
