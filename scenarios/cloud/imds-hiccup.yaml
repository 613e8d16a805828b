about: HCP's SDK gives IMDS one attempt of one second, so it fails on a hiccup that Azure's own SDKs ride out.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - fault: { fake: azure, route: /metadata, delay: 1200ms, count: 1 }
  - call_hcp: {}
    refused: timeout

  - fault: { fake: azure, route: /metadata, status: 404, count: 2 }
  - call_hcp: {}
    refused: { status: 404 }
  - expect_requests: { fake: azure, count: 1 }
  - ask_imds: { resource: api://demo, retry_waits: [0s] }
  - expect_requests: { fake: azure, count: 2 }

  - fault: { fake: azure, route: /metadata, status: 410, count: 2 }
  - call_hcp: {}
    refused: { status: 410 }
  - expect_requests: { fake: azure, count: 1 }
  - ask_imds: { resource: api://demo, retry_waits: [0s] }
  - expect_requests: { fake: azure, count: 2 }

  - fault: { fake: azure, route: /metadata, status: 429, count: 2 }
  - call_hcp: {}
    refused: { status: 429 }
  - expect_requests: { fake: azure, count: 1 }
  - ask_imds: { resource: api://demo, retry_waits: [0s] }
  - expect_requests: { fake: azure, count: 2 }

  - call_hcp: { principal: demo }
