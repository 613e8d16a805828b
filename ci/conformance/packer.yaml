about: Real packer, and so HCP's Go SDK, signs in with an unmodified credential file, and fails as it was recorded to.
include: [setup/azure-to-hcp.yaml]
steps:
  - write_file:
      path: demo.pkr.hcl
      text: |
        data "hcp-packer-version" "demo" {
          bucket_name  = "demo"
          channel_name = "latest"
        }
        source "null" "demo" { communicator = "none" }
        build { sources = ["source.null.demo"] }
  - exec: { command: &packer [packer, validate, -evaluate-datasources, demo.pkr.hcl], prints: configuration is valid }
  - expect_requests: { fake: azure, route: /oauth2/token, status: 200, count: 1 }
  - expect_requests: { fake: hcp, route: exchange-token, status: 200, count: 1 }
  - expect_requests: { fake: hcp, route: /channels/latest, because: called by demo, count: 1 }

  - note: Without ids it looks its organization and project up.
    exec: { command: [env, -u, HCP_ORGANIZATION_ID, -u, HCP_PROJECT_ID, packer, build, demo.pkr.hcl] }
  - expect_requests: { fake: hcp, route: /resource-manager/, status: 200, count: 2 }
  - exec: { command: [env, -u, HCP_ORGANIZATION_ID, packer, build, demo.pkr.hcl] }
  - expect_requests: { fake: hcp, route: /registry, status: 200, count: 1 }

  - note: It retries neither IMDS nor the exchange, and waits one second for IMDS.
    fault: { fake: azure, route: /metadata, status: 410, count: 1 }
  - exec: { command: *packer, exits: 1, prints: subject token response failed with status code 410 }
  - expect_requests: { fake: azure, count: 1 }
  - fault: { fake: azure, route: /metadata, delay: 1200ms, count: 1 }
  - exec: { command: *packer, exits: 1, prints: context deadline exceeded }
  - fault: { fake: hcp, route: exchange-token, status: 503, count: 1 }
  - exec: { command: *packer, exits: 1, prints: exchange token status code 503 }
  - expect_requests: { fake: hcp, count: 1 }
  - write_credential_file: { provider: azure, azure_resource: api://demo/ }
  - exec: { command: *packer, exits: 1, prints: exchange token status code 401 }

  - note: It reads the other sources as they are written.
    ask_imds: { resource: api://demo, name: vm }
  - write_file: { path: vm.jwt, text: "$(jwt.vm)\n" }
  - write_credential_file: { provider: azure, source_env: TOKEN }
  - exec: { command: *packer, env: { TOKEN: $(jwt.vm) } }
  - write_credential_file: { provider: azure, source_file: vm.jwt }
  - exec: { command: *packer, keep_home: true }

  - note: It and the simulated client read each other's cache, and a 401 evicts nothing.
    call_hcp: { principal: demo }
  - expect_requests: { fake: hcp, route: exchange-token, count: 0 }
  - delete_token_cache: {}
  - call_hcp: { principal: demo }
  - revoke_hcp_tokens: {}
  - exec: { command: *packer, keep_home: true, exits: 1, prints: "[401]" }
  - expect_requests: { fake: hcp, route: exchange-token, count: 0 }

  - note: A key signs in too, and a wrong secret costs two requests.
    write_credential_file: { key_of: demo }
  - exec: { command: *packer }
  - expect_requests: { fake: hcp, route: /oauth2/token, status: 200, count: 1 }
  - write_credential_file: { key_of: demo, wrong_secret: true }
  - exec: { command: *packer, exits: 1, prints: invalid_client }
  - expect_requests: { fake: hcp, route: /oauth2/token, status: 401, count: 2 }
