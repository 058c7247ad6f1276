---
apiVersion: batch/v1
kind: Job
metadata: {name: lasting}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "slipway.test/workload:1", args: [cat, /etc/passwd]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: fleeting}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "slipway.test/workload:1", args: [cat, /etc/hosts]}]
