# Only cluster DNS answers the probes, and the family that the cluster does not use is closed.
probes: [10.244.1.254, 10.244.2.254]
pods:
  - {namespace: kube-system, name: coredns, uid: a, labels: {k8s-app: kube-dns}, addresses: [10.244.1.2]}
  - {namespace: kube-system, name: other, uid: b, addresses: [10.244.1.3]}
policies:
  - {namespace: kube-system, name: deny-all, spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}
