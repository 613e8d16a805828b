about: A program that names no identity works until something attaches a second user-assigned one to its VM.
links: [https://github.com/Hexadite/acs-keyvault-agent/pull/43]
tags: [field, cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - call_hcp: { principal: demo }
  - attach_identity: { name: monitoring }
  - advance: { by: 1h }
  - note: IMDS will not choose between the two.
    call_hcp: {}
    refused: { status: 400, says: Multiple user assigned identities exist }
  - note: Name the identity in the credential file.
    write_credential_file: { provider: azure, azure_resource: api://demo, azure_client_id: $(identity.demo.client_id) }
  - call_hcp: { principal: demo }
