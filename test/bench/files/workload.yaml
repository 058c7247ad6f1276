apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  selector: {app: server}
  ports:
    - port: 8080
{{- range $name, $node := .}}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{$name}}
  labels: {app: {{$name}}}
spec:
  nodeName: {{$node}}
  containers:
    - name: workload
      image: slipway.test/workload:1
      imagePullPolicy: Never
      command: [/workload, serve]
{{- end}}
