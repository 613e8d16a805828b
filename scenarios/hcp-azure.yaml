about: >
  A workload on an Azure VM signs in to HCP with a credential file that holds no secret.
  Another identity, audience or tenant is refused, and so is an expired token.
tags: [cloud]
steps:
  - note: In Azure, register an app for HCP and give the VM an identity.
    register_app: { name: hcp }
  - attach_identity: { name: web }
  - note: In HCP, let that one identity act as a service principal.
    save_principal: { name: web-runtime, role: viewer }
  - save_provider:
      name: azure
      principal: web-runtime
      issuer: https://sts.windows.net/$(azure.tenant_id)/
      audiences: [$(app.hcp.id)]
      condition: jwt_claims.sub == "$(identity.web.object_id)"
  - write_credential_file: { provider: azure, azure_resource: $(app.hcp.id) }
  - call_hcp: { principal: web-runtime }
  - expect_requests: { fake: hcp, route: exchange-token, status: 200, count: 1 }
  - call_hcp: { path: /2019-12-10/$(provider.azure), json: { /provider/resource_name: $(provider.azure) } }

  - note: Another identity on the same VM fails the condition.
    attach_identity: { name: batch }
  - delete_token_cache: {}
  - write_credential_file:
      { provider: azure, azure_resource: $(app.hcp.id), azure_client_id: $(identity.batch.client_id) }
  - call_hcp: {}
    refused: { kind: permission-denied, says: jwt_claims.sub }
  - detach_identity: { name: batch }

  - note: A token for another app has the wrong audience.
    write_credential_file: { provider: azure, azure_resource: https://management.azure.com/ }
  - call_hcp: {}
    refused: wrong-audience

  - note: A token that was put aside is good until it expires.
    ask_imds: { resource: $(app.hcp.id), name: kept }
  - write_file: { path: kept.jwt, text: $(jwt.kept) }
  - write_credential_file: { provider: azure, source_file: kept.jwt }
  - call_hcp: { principal: web-runtime }
  - advance: { by: 25h }
  - call_hcp: {}
    refused: expired

  - note: All tenants share Entra's keys, so only the issuer tells another tenant's token apart.
    configure_azure: { tenant_id: 99999999-0000-4000-8000-000000000000 }
  - write_credential_file: { provider: azure, azure_resource: $(app.hcp.id) }
  - call_hcp: {}
    refused: wrong-issuer
