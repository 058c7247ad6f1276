kube_version: 1.34.2
cluster_name: racks.local
dns_domain: "{{ cluster_name }}"
kube_network_plugin: cilium
kube_network_node_prefix: 24
supplementary_addresses_in_ssl_keys: [198.51.100.5]
kube_feature_gates: [InPlacePodVerticalScaling=true]
kube_kubeadm_apiserver_extra_args:
  profiling: no
  secure-port: 8443
  audit-log-path: "{{ log_dir }}/audit.log"
apiserver_extra_volumes:
  - {name: hooks, hostPath: /srv/hooks, mountPath: /hooks}
kubelet_max_pods: "150"
system_memory_reserved: 512Mi
kubelet_custom_flags: ["--v=3 --node-ip=192.0.2.1"]
node_labels: {site: ams}
