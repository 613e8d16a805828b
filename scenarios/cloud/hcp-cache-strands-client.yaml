about: A 401 does not evict the SDK's cached token, so a revoked one strands the workload until it expires.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - call_hcp: { principal: demo }
  - revoke_hcp_tokens: {}
  - advance: { by: 59m }
  - call_hcp: {}
    refused: token-not-found
  - expect_requests: { fake: hcp, route: exchange-token, count: 0 }
  - advance: { by: 1m }
  - call_hcp: { principal: demo }
