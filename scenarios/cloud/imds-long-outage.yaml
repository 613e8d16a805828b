about: With the waits of Python's azure-identity, 30 s of 404 is fatal and 70 s of 410 is not.
tags: [cloud]
include: [../setup/azure-vm.yaml]
steps:
  - fault: { fake: azure, route: /metadata, status: 404, for: 30s }
  - note: It gives up after 24 s.
    ask_imds: { resource: api://demo, retry_waits: [0s, 1600ms, 3200ms, 6400ms, 12800ms] }
    refused: { status: 404 }
  - expect_requests: { fake: azure, status: 404, count: 6 }
  - advance: { by: 6s }
  - fault: { fake: azure, route: /metadata, status: 410, for: 70s }
  - note: For 410 it waits 75 s in all.
    ask_imds: { resource: api://demo, retry_waits: [0s, 5s, 10s, 20s, 40s] }
  - expect_requests: { fake: azure, status: 410, count: 5 }
