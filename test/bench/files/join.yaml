apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  file:
    kubeConfigPath: {{.DiscoveryFile}}
  tlsBootstrapToken: "{{.Token}}"
nodeRegistration:
  name: {{.Host.Name}}
  criSocket: unix:///run/containerd/containerd.sock
skipPhases: [preflight]
{{- if .ControlPlane}}
controlPlane:
  certificateKey: "{{.CertificateKey}}"
  localAPIEndpoint:
    advertiseAddress: {{.Host.Address}}
{{- end}}
