apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets, configmaps]
    providers:
      - aescbc:
          keys: [{name: key2, secret: "{{.EncryptionKey}}"}]
      - identity: {}
