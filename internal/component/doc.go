// Package component says what each host and the API should have. Everything in
// it is a pure function of the cluster file and of observed facts, and renders
// the same bytes every time.
//
// Each component of a host has a file with its Definition and its render function, and a line in definition.go.
// What needs no component is in sub-packages: encode makes the bytes, apiobject builds objects for the API,
// kubeletconf says what a kubelet makes of its settings, and mask hides the secrets in a host's files.
//
// The scheduler and the controller manager use only their own host's API server. The API holds kube-proxy,
// CoreDNS, kubeadm's ConfigMaps kubeadm-config, kubelet-config and cluster-info, and their RBAC. kubeadm-config
// has each flag, variable and mount that all control-plane nodes share, except secrets, and kubelet-config has
// the cluster-wide components.kubelet.config. Fields that others put there are kept. The ClusterRole
// slipway:pod-network lets nodes list Nodes, and slipway:network-policy lets them list Pods, Namespaces and
// NetworkPolicies.
//
// kube-proxy's ConfigMap has an extra key, revision-DIGEST, without which its pods do not start. That keeps a
// kubelet from giving a new pod the old settings from its cache.
//
// Slipway replaces kube-proxy's pods itself, with the DaemonSet held at OnDelete. Its controller would go on past
// a node whose Services are broken.
//
// Static pods have no fixed UID, although that would spare them a restart under a kubelet of a new minor. The
// kubelet would then ignore a hand edit of their flags, which operators count on in an emergency.
//
// Images that Slipway delivers are pinned against garbage collection. One that an adopted host already has is
// left as it is.
package component
