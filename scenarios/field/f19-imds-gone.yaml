about: IMDS answers 410 for up to 70 s while its host is updated, which outlasts clients that retry for less.
links:
  - https://github.com/Azure/azure-sdk-for-net/issues/28568
  - https://github.com/Azure/azure-sdk-for-net/issues/50724
tags: [field, cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - fault: { fake: azure, route: /metadata, status: 410, for: 70s }
  - note: HCP's SDK takes 410 as final.
    call_hcp: {}
    refused: { status: 410 }
  - expect_requests: { fake: azure, count: 1 }
  - note: Retrying for half a minute is not enough.
    ask_imds: { resource: api://demo, retry_waits: [1s, 2s, 4s, 8s, 15s] }
    refused: { status: 410 }
  - advance: { by: 40s }
  - note: At the next update, a client that keeps trying for 70 s gets through.
    fault: { fake: azure, route: /metadata, status: 410, for: 70s }
  - ask_imds: { resource: api://demo, retry_waits: [10s, 20s, 40s] }
  - expect_requests: { fake: azure, status: 410, count: 3 }
  - call_hcp: { principal: demo }
