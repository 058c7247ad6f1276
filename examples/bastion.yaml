# yaml-language-server: $schema=../schema/cluster.schema.json
# Hosts behind a jump host. For kubectl: slipway tunnel
apiVersion: slipway/v1
kind: Cluster
name: private
kubernetes: v1.37.4
ssh: {user: ops, jump: gate@bastion.example.com}
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane}
  - {name: cp2, address: 192.0.2.12, role: control-plane}
  - {name: cp3, address: 192.0.2.13, role: control-plane}
  - {name: w1, address: 192.0.2.21, role: worker}
  - {name: w2, address: 192.0.2.22, role: worker}
