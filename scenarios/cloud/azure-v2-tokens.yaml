about: Moving the app to v2 tokens changes issuer, audience and claim names, a day later, when Azure's cache runs out.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - ask_imds: { resource: api://demo, claims: { aud: api://demo, appid: $(identity.demo.client_id), azp: null } }
  - register_app: { name: demo, token_version: v2 }
  - call_hcp: { principal: demo }
  - advance: { by: 25h }
  - ask_imds:
      resource: api://demo
      claims: { iss: $(azure.issuer_v2), aud: $(app.demo.id), appid: null, azp: $(identity.demo.client_id) }
  - call_hcp: {}
    refused: wrong-issuer
  - save_provider:
      name: azure
      principal: demo
      issuer: $(azure.issuer_v2)
      audiences: [$(app.demo.id)]
      condition: jwt_claims.azp == "$(identity.demo.client_id)"
  - call_hcp: { principal: demo }
