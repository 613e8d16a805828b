about: A test with != is true of an absent claim, so a misspelt deny condition admits the identity that it names.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.appId != "$(identity.demo.client_id)"
  - call_hcp: { principal: demo }
  - expect_requests: { fake: hcp, because: a claim that it names is absent }
  - note: The claim is appid.
    save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.appid != "$(identity.demo.client_id)"
  - delete_token_cache: {}
  - call_hcp: {}
    refused: permission-denied
