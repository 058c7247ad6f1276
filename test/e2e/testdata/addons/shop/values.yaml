image: slipway.test/workload:1
replicas: 1
order: true
