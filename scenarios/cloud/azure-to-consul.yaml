about: A VM's managed identity logs in to Consul through a JWT auth method that trusts Entra's keys.
tags: [cloud]
azure:
  identities: [{ name: web }, { name: batch }]
  apps: [{ name: consul }]
auth_methods:
  - Name: azure
    Type: jwt
    Config:
      JWKSURL: $(azure.jwks_url)
      BoundIssuer: $(azure.issuer)
      BoundAudiences: [api://consul]
      ClaimMappings: { oid: object_id }
binding_rules:
  - AuthMethod: azure
    Selector: value.object_id == "$(identity.web.object_id)"
    BindType: service
    BindName: web
steps:
  - ask_imds: { name: web, resource: api://consul, client_id: $(identity.web.client_id) }
  - login: { method: azure, jwt: web, name: web }
  - expect_access: { token: web, can: { register: web }, cannot: { register: batch } }
  - ask_imds: { name: batch, resource: api://consul, client_id: $(identity.batch.client_id) }
  - login: { method: azure, jwt: batch }
    refused: no-binding
  - ask_imds: { name: vault, resource: https://vault.azure.net, client_id: $(identity.web.client_id) }
  - login: { method: azure, jwt: vault }
    refused: wrong-audience
