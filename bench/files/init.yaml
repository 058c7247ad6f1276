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
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{.Kubernetes}}
# The first host itself, so there is no balancer to set up.
controlPlaneEndpoint: {{.Endpoint}}
# With this gate a joining kubelet waits for its own API server, and backs off
# meanwhile, which slows the control-plane joins. From 1.35 it cannot be off.
featureGates:
  ControlPlaneKubeletLocalMode: false
encryptionAlgorithm: ECDSA-P256
networking:
  podSubnet: {{.PodCIDR}}
dns:
  imageTag: v{{.CoreDNS.Version}}
etcd:
  local:
    imageTag: {{.Etcd.Version}}-0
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
