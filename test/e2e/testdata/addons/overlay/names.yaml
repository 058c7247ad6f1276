apiVersion: apps/v1
kind: Deployment
metadata: {name: names}
spec:
  selector: {matchLabels: {app: names}}
  template:
    metadata: {labels: {app: names}}
    spec:
      volumes: [{name: config, configMap: {name: names}}]
      containers:
        - {name: names, image: coredns, args: [-conf, /config/Corefile], volumeMounts: [{name: config, mountPath: /config}]}
---
apiVersion: v1
kind: Service
metadata: {name: names}
spec:
  clusterIP: 10.96.0.53
  selector: {app: names}
  ports: [{name: corp, port: 53, targetPort: 5301, protocol: UDP}, {name: outside, port: 5302, protocol: UDP}]
