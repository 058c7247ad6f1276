apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens:
  - token: "{{.Token}}"
certificateKey: "{{.CertificateKey}}"
localAPIEndpoint:
  advertiseAddress: {{.Host.Address}}
nodeRegistration:
  name: {{.Host.Name}}
  criSocket: unix:///run/containerd/containerd.sock
patches:
  directory: {{.PatchDir}}
# The script has just prepared the host, and every image is there.
skipPhases: [preflight]
---
{{template "cluster.yaml" . -}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
failCgroupV1: false
{{.Kubelet -}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
{{.KubeProxy -}}
