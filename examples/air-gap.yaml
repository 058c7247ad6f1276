# yaml-language-server: $schema=../schema/cluster.schema.json
# No download at all. Where there is internet access, make the bundle:
#   slipway bundle create -f air-gap.yaml --to offline.bundle
apiVersion: slipway/v1
kind: Cluster
name: offline
kubernetes: v1.37.4
bundles: [./offline.bundle]
ssh: {user: ops}
dns:
  upstreams: [192.0.2.53]
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane}
  - {name: cp2, address: 192.0.2.12, role: control-plane}
  - {name: cp3, address: 192.0.2.13, role: control-plane}
  - {name: w1, address: 192.0.2.21, role: worker}
  - {name: w2, address: 192.0.2.22, role: worker}
