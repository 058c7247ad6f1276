apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
certificateKey: "{{.CertificateKey}}"
localAPIEndpoint: {advertiseAddress: {{.Host.Address}}}
nodeRegistration: {criSocket: "unix://{{.Socket}}"}
skipPhases: [preflight]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: inherited
kubernetesVersion: {{.Kubernetes}}
controlPlaneEndpoint: {{.Endpoint}}
featureGates: {ControlPlaneKubeletLocalMode: false}
networking: {podSubnet: 10.200.0.0/16}
dns: {imageTag: v{{.CoreDNS}}}
etcd:
  local: {imageTag: {{.Etcd}}-0}
apiServer:
  certSANs: [k8s.slipway.test]
  extraArgs:
    - {name: encryption-provider-config, value: /etc/kubernetes/enc/keys.yaml}
  extraVolumes:
    - {name: enc, hostPath: /etc/kubernetes/enc, mountPath: /etc/kubernetes/enc, readOnly: true}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
{{.Kubelet -}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
{{.KubeProxy -}}
