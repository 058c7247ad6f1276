# The manifest's --advertise-address and probes come from this host's endpoint.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: {{.Host.Address}}
nodeRegistration:
  name: {{.Host.Name}}
  criSocket: unix:///run/containerd/containerd.sock
---
{{template "cluster.yaml" . -}}
