about: >
  Entra finds an app with or without a final slash, but copies the slash into the audience, which verifiers compare
  exactly. Reported against Vault, and replayed here against HCP.
links: [https://github.com/hashicorp/vault-plugin-auth-azure/issues/9]
tags: [field, cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - ask_imds: { resource: api://demo/, claims: { aud: api://demo/ } }
  - write_credential_file: { provider: azure, azure_resource: api://demo/ }
  - call_hcp: {}
    refused: { kind: wrong-audience, says: differ only by a final slash }
  - note: Ask for the very string that the provider allows.
    write_credential_file: { provider: azure, azure_resource: api://demo }
  - call_hcp: { principal: demo }
