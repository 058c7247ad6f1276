apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
reboot: {command: [bmc, "{{adress}}"], failureBudget: 0, timeout: 10}
repair:
  after: 5s
  maxUnhealthy: 0%
  steps:
    - {name: none}
    - {name: both, action: reboot, command: "true"}
    - {name: both, action: restart}
backup: {to: ~/backups, recipients: [AGE-SECRET-KEY-1HUNTER2], every: 1m}
maintenanceWindows:
  - {name: a, days: [saturday], start: "24:00", duration: 200h, timeZone: Mars/Olympus}
  - {name: b, days: [], start: 02:00}
nodes:
  - {name: cp1, role: control-plane, address: 192.0.2.11}
