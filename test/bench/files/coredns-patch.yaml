# Probed as often as Slipway's. kubeadm's default of ten seconds would count against it.
spec:
  template:
    spec:
      containers:
        - name: coredns
          readinessProbe:
            periodSeconds: 1
            failureThreshold: 10
