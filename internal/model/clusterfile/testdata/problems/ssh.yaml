apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
ssh:
  password: hunter2
  hostKeyChecking: no
  hostKeys:
    - SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYH
    - ssh-rsa AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
  jump:
    - {host: gate, sudoPassword: {env: SUDO}}
nodes:
  - {address: 192.0.2.11, role: control-plane}
