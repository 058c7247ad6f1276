# A node that tunnels sends from its gateway, which a block of ingress takes for the node.
gateways: {10.244.2.1: 192.0.2.2, 10.244.3.1: 192.0.2.3}
pods:
  - {namespace: shop, name: webhook, uid: a, addresses: [10.244.1.2]}
policies:
  - namespace: shop
    name: webhook
    spec:
      podSelector: {}
      policyTypes: [Ingress, Egress]
      ingress: [{from: [{ipBlock: {cidr: 192.0.2.2/32}}, {ipBlock: {cidr: 10.244.3.0/24}}]}]
      egress: [{to: [{ipBlock: {cidr: 192.0.2.2/32}}, {ipBlock: {cidr: 10.244.3.0/24}}]}]
