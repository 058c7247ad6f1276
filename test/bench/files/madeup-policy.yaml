apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  resourceVersion: "{{.Version}}"
{{- with .Is}}
  namespace: {{.Namespace}}
  name: {{.Name}}
spec:
{{- if eq .Name "default-deny"}}
  podSelector: {}
  policyTypes: [Ingress, Egress]
{{- else if eq .Name "allow-dns"}}
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {}
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
{{- else if eq .Name "allow-monitoring"}}
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: project-00}
      ports:
        - {protocol: TCP, port: metrics}
{{- else if eq .Name "witness"}}
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: witness}
      ports:
        - {protocol: TCP, port: {{.Port}}}
{{- else}}
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{.Name}}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: {{.Caller}}}
        - namespaceSelector:
            matchLabels: {team: {{.Team}}}
          podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [gateway, {{.Caller}}]}
        - namespaceSelector:
            matchLabels: {stage: production}
          podSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
      ports:
        - {protocol: TCP, port: http}
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{.Partner}}}
          podSelector:
            matchLabels: {app.kubernetes.io/name: {{.Callee}}}
      ports:
        - {protocol: TCP, port: http}
    - to:
        - ipBlock: {cidr: {{.Block}}.0/24, except: [{{.Block}}.{{.Offset}}/28]}
      ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 9092, endPort: 9094}
{{- end}}
{{- end}}
