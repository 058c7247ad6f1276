apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
dns:
  upstreams: [dns.example.com, "192.0.2.53:0"]
  stubZones: [{name: cluster.local, servers: [192.0.2.53]}, {name: "a b", servers: []}]
addons:
  - {name: nothing}
  - {name: both, manifests: ./a, kustomize: ./b, values: {a: 1}}
  - {name: both, manifests: "https://example.com/a.yaml", namespace: Upper}
  - {name: floating, chart: {repository: "https://charts.example.com", name: a, version: "^1"}}
  - {name: untagged, chart: "oci://registry.example.com/a", secretValues: {password: hunter2}}
  - {name: login, chart: {repository: "https://me:hunter2@charts.example.com", name: a, version: 1.0.0}, timeout: 5}
nodes:
  - {name: cp1, role: control-plane, address: 192.0.2.11}
