# yaml-language-server: $schema=../schema/cluster.schema.json
# Any one host, or any one rack, can fail. Clients reach the API at an address that moves.
apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.37.4
ssh: {user: ops}
api: {virtualIP: 192.0.2.10}
rollout: {maxUnavailable: 25%}
groups:
  rack-a: {zone: a}
  rack-b: {zone: b}
  rack-c: {zone: c}
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane, groups: [rack-a]}
  - {name: cp2, address: 192.0.2.12, role: control-plane, groups: [rack-b]}
  - {name: cp3, address: 192.0.2.13, role: control-plane, groups: [rack-c]}
  - {name: w1, address: 192.0.2.21, role: worker, groups: [rack-a]}
  - {name: w2, address: 192.0.2.22, role: worker, groups: [rack-b]}
  - {name: w3, address: 192.0.2.23, role: worker, groups: [rack-c]}
