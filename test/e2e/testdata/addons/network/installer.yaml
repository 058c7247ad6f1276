apiVersion: apps/v1
kind: DaemonSet
metadata: {name: bridge}
spec:
  selector: {matchLabels: {app: bridge}}
  template:
    metadata: {labels: {app: bridge}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      securityContext: {runAsUser: 0}
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: install
          image: slipway.test/workload:1
          volumeMounts: [{name: cni, mountPath: /cni}]
          args:
            - install
            - /cni/10-bridge.conflist
            - >-
              {"cniVersion": "1.0.0", "name": "theirs", "plugins": [{"type": "bridge", "bridge": "theirs0", "isDefaultGateway": true,
              "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
