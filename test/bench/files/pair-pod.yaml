apiVersion: v1
kind: Pod
metadata:
  name: {{.Name}}
  labels: {app: pair}
spec:
  nodeName: {{.Node}}
  containers:
    - name: workload
      image: slipway.test/workload:1
      imagePullPolicy: Never
      command: [/workload{{range .Args}}, "{{.}}"{{end}}]
