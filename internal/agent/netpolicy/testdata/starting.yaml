# The node's own word on an address outranks the API's.
attachments:
  # The API has no address for this pod yet.
  - {address: 10.244.1.2, port: veth2, namespace: shop, name: new, uid: a}
  # It has this address under "rebooted", and knows the name only of an earlier pod.
  - {address: 10.244.1.3, port: veth3, namespace: shop, name: again, uid: b2}
  # No policy is in this one's namespace.
  - {address: 10.244.1.4, port: veth4, namespace: free, name: unheard-of, uid: d}
pods:
  - {namespace: shop, name: again, uid: b1, labels: {trusted: "yes"}}
  - {namespace: shop, name: new, uid: a, labels: {trusted: "yes"}}
  - {namespace: shop, name: rebooted, uid: c, labels: {trusted: "yes"}, addresses: [10.244.1.3]}
policies:
  - namespace: shop
    name: trusted
    spec: {podSelector: {matchLabels: {trusted: "yes"}}, policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}]}]}
