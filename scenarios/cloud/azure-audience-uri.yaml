about: A v1 token's audience is the resource as it was asked for, so api://GUID does not match GUID.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [$(app.demo.id)]
      condition: jwt_claims.sub == "$(identity.demo.object_id)"
  - write_credential_file: { provider: azure, azure_resource: api://$(app.demo.id) }
  - call_hcp: {}
    refused: wrong-audience
  - write_credential_file: { provider: azure, azure_resource: $(app.demo.id) }
  - call_hcp: { principal: demo }
