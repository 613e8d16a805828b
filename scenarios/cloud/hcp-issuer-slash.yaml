about: Azure's v1 issuer ends in a slash. Whether HCP overlooks its absence is not known, so write it.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_provider:
      name: azure
      principal: demo
      issuer: https://sts.windows.net/$(azure.tenant_id)
      audiences: [api://demo]
      condition: jwt_claims.sub == "$(identity.demo.object_id)"
  - call_hcp: {}
    refused: { kind: wrong-issuer, says: differ only by a final slash }
  - note: If HCP is lenient, the provider works as it is.
    configure_hcp: { lenient_issuer_slash: true }
  - call_hcp: { principal: demo }
  - note: With the slash it works either way.
    configure_hcp: { lenient_issuer_slash: false }
  - delete_token_cache: {}
  - save_provider:
      name: azure
      principal: demo
      issuer: https://sts.windows.net/$(azure.tenant_id)/
      audiences: [api://demo]
      condition: jwt_claims.sub == "$(identity.demo.object_id)"
  - call_hcp: { principal: demo }
