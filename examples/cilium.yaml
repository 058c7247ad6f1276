# yaml-language-server: $schema=../schema/cluster.schema.json
# Cilium in place of the built-in pod network and of kube-proxy.
apiVersion: slipway/v1
kind: Cluster
name: cilium
kubernetes: v1.34.13
ssh: {user: ops}
network: {cni: none, kubeProxy: none}
addons:
  - name: cilium
    namespace: kube-system
    chart: {repository: "https://helm.cilium.io", name: cilium, version: 1.18.4}
    timeout: 10m
    values:
      ipam: {mode: kubernetes}
      kubeProxyReplacement: true
      # Each host's own balancer in front of the API servers.
      k8sServiceHost: 127.0.0.1
      k8sServicePort: 7445
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane}
  - {name: cp2, address: 192.0.2.12, role: control-plane}
  - {name: cp3, address: 192.0.2.13, role: control-plane}
  - {name: w1, address: 192.0.2.21, role: worker}
  - {name: w2, address: 192.0.2.22, role: worker}
