# A node none of whose pods is selected has no rules.
pods:
  - {namespace: shop, name: far, uid: a, addresses: [10.244.2.2]}
  - {namespace: other, name: near, uid: b, addresses: [10.244.1.2]}
policies:
  - {namespace: shop, name: deny-all, spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}
