about: The SDK caches by provider name alone, so a broken IMDS, another identity or a wrong secret goes unnoticed.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - call_hcp: { principal: demo }
  - fault: { fake: azure, status: 500 }
  - write_credential_file: { provider: azure, azure_resource: api://demo, azure_client_id: nobody }
  - call_hcp: { principal: demo }
  - expect_requests: { fake: azure, count: 0 }
  - lift: { fake: azure }
  - note: A corrupt cache counts as empty.
    write_file: { path: .config/hcp/creds-cache.json, text: "{" }
  - call_hcp: {}
    refused: { says: Identity not found }

  - note: Keys are cached by client id alone.
    write_credential_file: { key_of: demo }
  - call_hcp: { principal: demo }
  - write_credential_file: { key_of: demo, wrong_secret: true }
  - call_hcp: { principal: demo }
  - delete_token_cache: {}
  - call_hcp: {}
    refused: { says: invalid_client }
  - expect_requests: { fake: hcp, route: /oauth2/token, status: 401, count: 2 }
