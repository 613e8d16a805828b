about: Any process on a VM can have the token of any identity attached to it, just by naming its client id.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
azure:
  identities: [{ name: untrusted }]
steps:
  - write_credential_file:
      { provider: azure, azure_resource: api://demo, azure_client_id: $(identity.untrusted.client_id) }
  - call_hcp: {}
    refused: permission-denied
  - note: The same process names its neighbour's identity.
    write_credential_file: { provider: azure, azure_resource: api://demo, azure_client_id: $(identity.demo.client_id) }
  - call_hcp: { principal: demo }
  - note: Only taking the identity off the VM stops it.
    detach_identity: { name: demo }
  - advance: { by: 1h }
  - call_hcp: {}
    refused: { status: 400, says: Identity not found }
