kubelet_config_extra_args:
  serializeImagePulls: false
