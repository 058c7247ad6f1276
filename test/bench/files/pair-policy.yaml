apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{.Name}}
spec:
  podSelector:
    matchLabels: {app: pair}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: &peers
        - podSelector:
            matchLabels: {app: pair}
        - ipBlock: {cidr: {{.Block}}.0/24, except: [{{.Block}}.64/28]}
      ports:
        {{- range .Ingress}}
        - port: {{.}}
        {{- end}}
  egress:
    - to: *peers
      ports:
        {{- range .Egress}}
        - port: {{.}}
        {{- end}}
