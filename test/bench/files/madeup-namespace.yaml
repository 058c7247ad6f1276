apiVersion: v1
kind: Namespace
metadata:
  name: {{.Is.Name}}
  resourceVersion: "{{.Version}}"
  labels:
    kubernetes.io/metadata.name: {{.Is.Name}}
    team: {{.Is.Team}}
    stage: {{.Is.Stage}}
