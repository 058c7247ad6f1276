# It comes before its kind and its namespace.
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: tools}
spec: {size: 1}
---
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: first-s3cret, revoked: old}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red}
