# yaml-language-server: $schema=../schema/cluster.schema.json
# One host, which runs workloads too. A restart of its control plane needs --allow outage.
apiVersion: slipway/v1
kind: Cluster
name: single
kubernetes: v1.37.4
ssh: {user: ops}
nodes:
  - {address: 192.0.2.11, role: control-plane}
