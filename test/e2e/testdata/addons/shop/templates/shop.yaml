apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, annotations: {encoded: {{ b64enc .Values.login.password | quote }}}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: shop, image: {{ .Values.image | quote }}, imagePullPolicy: Never}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec: {clusterIP: 10.96.0.80, selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData:
  password: {{ .Values.login.password | quote }}
  salt: {{ randAlphaNum 8 | quote }}
{{- if .Values.order }}
---
apiVersion: example.com/v1
kind: Order
metadata: {name: sample}
{{- end }}
