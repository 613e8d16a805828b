about: >
  A verifier trusts Entra's v2 issuer, but the app's registration decides the version, and by default that is v1.
  Reported against a custom API, and replayed here against HCP.
links: [https://github.com/AzureAD/microsoft-authentication-library-for-js/issues/560]
tags: [field, cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_provider:
      name: azure
      principal: demo
      issuer: https://login.microsoftonline.com/$(azure.tenant_id)/v2.0
      audiences: [$(app.demo.id)]
      condition: jwt_claims.sub == "$(identity.demo.object_id)"
  - write_credential_file: { provider: azure, azure_resource: $(app.demo.id) }
  - call_hcp: {}
    refused: { kind: wrong-issuer, says: sts.windows.net }
  - note: Register the app for v2 tokens. IMDS serves the cached v1 token for up to a day more.
    register_app: { name: demo, token_version: v2 }
  - call_hcp: {}
    refused: wrong-issuer
  - advance: { by: 24h }
  - call_hcp: { principal: demo }
