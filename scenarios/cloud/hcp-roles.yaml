about: Signing in grants nothing. Reading takes a role in the project, and managing providers takes Admin.
tags: [cloud]
include: [../setup/azure-to-hcp.yaml]
steps:
  - save_principal: { name: demo }
  - call_hcp: { principal: demo }
  - call_hcp: { path: /2019-12-10/$(provider.azure) }
    refused: { kind: permission-denied, says: has no role }
  - save_principal: { name: demo, role: contributor }
  - call_hcp: { path: /2019-12-10/$(provider.azure) }
  - call_hcp: { method: DELETE, path: /2019-12-10/$(provider.azure) }
    refused: { kind: permission-denied, says: needs Admin }
  - save_principal: { name: demo, role: admin }
  - call_hcp: { method: DELETE, path: /2019-12-10/$(provider.azure) }
  - note: The token outlives its provider, but cannot be renewed.
    call_hcp: { principal: demo }
  - advance: { by: 1h }
  - call_hcp: {}
    refused: { status: 404 }
