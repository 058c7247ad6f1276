apiVersion: v1
kind: Node
metadata:
  name: {{.Is.Name}}
  resourceVersion: "{{.Version}}"
spec:
  podCIDRs: [{{.Is.Pods}}]
status:
  addresses:
    - {type: InternalIP, address: {{.Is.Address}}}
  conditions:
    - {type: Ready, status: "True"}
