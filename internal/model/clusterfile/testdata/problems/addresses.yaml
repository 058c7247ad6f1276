apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
network: {podCIDRs: [10.96.0.0/23]}
nodes:
  - {name: a, address: 192.0.2.11, role: control-plane}
  - {name: a, address: 192.0.2.12, role: worker}
  - {address: 192.0.2.11, role: worker}
  - {address: 192.0.2.14, role: worker, ssh: {host: 192.0.2.11}}
  - {address: 192.0.2.15, role: worker, ssh: {host: 192.0.2.11, jump: elsewhere}}
  - {address: 192.0.2.256, role: worker}
  - {address: 192.0.2.17/24, role: worker}
  - {address: "host.example.com:22", role: worker}
  - {address: 127.0.0.1, role: worker}
  - {address: [192.0.2.18, "2001:db8::1"], role: worker}
  - {address: [192.0.2.19, 192.0.2.20], role: worker}
  - {address: [], role: worker}
  - {address: 10.96.0.5, role: worker}
  - {address: 10.100.0.5, role: worker}
  - {address: host.example.com, role: worker}
  - {address: HOST.example.com., role: worker}
  - {address: [other.example.com], role: worker}
  - {address: 192.0.2.1l, role: worker}
  - {address: 192.O.2.1, role: worker}
  - {address: localhost, role: worker}
