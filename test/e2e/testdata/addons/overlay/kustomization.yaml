resources: [names.yaml]
configMapGenerator:
  - {name: names, files: [Corefile]}
