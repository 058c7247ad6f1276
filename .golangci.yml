version: "2"

run:
  build-tags: [e2e, long, bench]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.Sleep$
          msg: wait for a condition, and stop when the context ends
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Close, Flush, Remove and printing.
      - std-error-handling
    rules:
      - path: _test\.go$
        linters: [forbidigo]
      # The interface Action describes the methods that each of its many types has.
      - path: internal/plan/action/
        text: exported method \w+\.(Predict|Deeds) should have comment
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-k8s/slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
