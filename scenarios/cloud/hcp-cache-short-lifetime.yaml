about: A token with 15 s or less to live is never reused, so every API call costs an IMDS call and an exchange.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
hcp:
  settings: { token_lifetime: 10s }
steps:
  - repeat: { times: 3, steps: [{ call_hcp: { principal: demo } }] }
  - expect_requests: { fake: hcp, route: exchange-token, count: 3, ever: true }
  - note: So the first throttled request is a failed call.
    fault: { fake: azure, route: /metadata, status: 429, count: 1 }
  - call_hcp: {}
    refused: { status: 429 }
  - configure_hcp: { token_lifetime: 1h }
  - repeat: { times: 3, steps: [{ call_hcp: { principal: demo } }] }
  - expect_requests: { fake: hcp, route: exchange-token, count: 4, ever: true }
