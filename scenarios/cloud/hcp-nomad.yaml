about: A Nomad task signs in to HCP through its identity file, across a rotation of Nomad's root key.
tags: [cloud]
requires: { nomad: ">=1.7" }
nomad:
  servers: { oidc_issuer: https://nomad.example.com }
hcp:
  principals: [{ name: deployer, role: viewer }]
  providers:
    - name: nomad
      principal: deployer
      issuer: https://nomad.example.com
      condition: jwt_claims.nomad_job_id == "deploy"
  credential_file: { provider: nomad, source_file: secrets/nomad_hcp.jwt }
steps:
  - mint: { name: first, job: deploy, task: run, aud: $(provider.nomad) }
  - write_file: { path: secrets/nomad_hcp.jwt, text: $(jwt.first) }
  - call_hcp: { principal: deployer }
  - rotate_key: {}
  - advance: { by: 2h }
  - note: A file that is not renewed goes stale.
    call_hcp: {}
    refused: expired
  - mint: { name: renewed, job: deploy, task: run, aud: $(provider.nomad) }
  - write_file: { path: secrets/nomad_hcp.jwt, text: $(jwt.renewed) }
  - note: HCP meets an unknown key, and fetches Nomad's keys again.
    call_hcp: { principal: deployer }
  - expect_requests: { route: jwks.json, count: 1 }
  - mint: { name: other, job: web, task: run, aud: $(provider.nomad) }
  - write_file: { path: secrets/nomad_hcp.jwt, text: $(jwt.other) }
  - delete_token_cache: {}
  - call_hcp: {}
    refused: { kind: permission-denied, says: nomad_job_id }
