image: slipway.test/workload:1
account: default
