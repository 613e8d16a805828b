# The VM signs in to HCP as the service principal `demo`. `exec` and `serve` use this unless given `--config`.
include: [azure-vm.yaml]
hcp:
  principals: [{ name: demo, role: admin }]
  providers:
    - name: azure
      principal: demo
      issuer: $(azure.issuer)
      audiences: [api://demo]
      condition: jwt_claims.sub == "$(identity.demo.object_id)"
  channels: [{ bucket: demo, channel: latest }]
  credential_file: { provider: azure, azure_resource: api://demo }
