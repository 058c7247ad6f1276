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
{{- with .APIServerFlag.Name}}
apiServer:
  extraArgs:
    - name: {{.}}
      value: "{{$.APIServerFlag.Value}}"
{{- end}}
