range6: fd00:1::/64
namespaces:
  - {name: shop, labels: {team: shop}}
  - {name: ops, labels: {team: ops}}
pods:
  - {namespace: ops, name: scraper, uid: a, labels: {app: scraper}, addresses: [10.244.2.9, "fd00:2::9"]}
  - {namespace: shop, name: db-0, uid: b, labels: {app: db}, addresses: [10.244.2.2, "fd00:2::2"], ports: [{name: sql, protocol: TCP, containerPort: 5432}]}
  - {namespace: shop, name: db-1, uid: c, labels: {app: db}, addresses: [10.244.2.3, "fd00:2::3"], ports: [{name: sql, protocol: TCP, containerPort: 3306}]}
  - {namespace: shop, name: web, uid: d, labels: {app: web}, addresses: [10.244.1.2, "fd00:1::2"], ports: [{name: metrics, protocol: TCP, containerPort: 9100}]}
policies:
  - namespace: shop
    name: web
    spec:
      podSelector: {matchLabels: {app: web}}
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [{namespaceSelector: {matchLabels: {team: ops}}, podSelector: {matchExpressions: [{key: app, operator: Exists}]}}]
          ports: [{protocol: TCP, port: metrics}, {protocol: UDP, port: metrics}]
        - from:
            - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 192.168.000.0/16]}
            - ipBlock: {cidr: 10.1.0.0/16}
            - ipBlock: {cidr: "2001:db8::/32", except: ["2001:db8:1::/48"]}
          ports: [{protocol: TCP, port: 8000, endPort: 8080}, {protocol: SCTP}]
        # A selector that matches no pod allows nothing.
        - from: [{podSelector: {matchLabels: {app: gone}}}]
      egress:
        - to: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [db]}]}}]
          ports: [{protocol: TCP, port: sql}]
        - ports: [{protocol: UDP, port: 53}]
