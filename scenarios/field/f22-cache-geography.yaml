about: >
  Before 0.154.0 HCP's Go SDK sent a cached token to whichever geography it was pointed at.
  The symptom is inferred from the fix; no error text was published.
links: [https://github.com/hashicorp/hcp-sdk-go/commit/ba4c95ec]
tags: [field, cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - note: SDK 0.151.0.
    configure_sdk: { cache_knows_geography: false }
  - call_hcp: { principal: demo }
  - configure_sdk: { env: { HCP_GEOGRAPHY: eu } }
  - call_hcp: {}
    refused: { kind: token-not-found, says: another geography }
  - expect_requests: { fake: hcp, route: exchange-token, count: 0 }
  - note: SDK 0.154.0 takes another geography for a miss.
    configure_sdk: { cache_knows_geography: true }
  - call_hcp: { principal: demo }
  - expect_requests: { fake: hcp, route: exchange-token, count: 1 }
