about: A condition on the client id instead of the object id, or on xms_mirid, is never true for your own app.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.sub == "$(identity.demo.client_id)"
  - call_hcp: {}
    refused: { kind: permission-denied, says: the claim is }
  - save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.xms_mirid matches "userAssignedIdentities/demo$"
  - call_hcp: {}
    refused: { kind: permission-denied, says: no such claim }
  - note: The client id is in appid.
    save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.appid == "$(identity.demo.client_id)"
  - call_hcp: { principal: demo }
