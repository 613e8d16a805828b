about: Switching on a system-assigned identity silently changes whose token an unchanged credential file gets.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - call_hcp: { principal: demo }
  - attach_identity: { name: vm, system: true }
  - ask_imds: { resource: api://demo, claims: { sub: $(identity.vm.object_id) } }
  - note: Nothing shows until the cached HCP token runs out.
    call_hcp: { principal: demo }
  - advance: { by: 1h }
  - call_hcp: {}
    refused: { kind: permission-denied, says: jwt_claims.sub }
  - write_credential_file: { provider: azure, azure_resource: api://demo, azure_client_id: $(identity.demo.client_id) }
  - call_hcp: { principal: demo }
