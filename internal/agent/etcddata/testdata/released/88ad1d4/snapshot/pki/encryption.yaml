resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - {name: key1, secret: "hLk128bgwmgQRnflEG8FpfGw2bV0Vugw3o9mc7mUOFE="}
