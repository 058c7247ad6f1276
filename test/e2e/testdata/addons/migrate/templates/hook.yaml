# The program fails, and quotes what the chart has made of the secret value.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: "before-hook-creation,hook-failed"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Values.account }}
      containers:
        - name: job
          image: {{ .Values.image | quote }}
          imagePullPolicy: Never
          args: [cat, {{ b64enc .Values.password | quote }}]
          terminationMessagePolicy: FallbackToLogsOnError
