about: Provisioning sets Consul up before Nomad runs, but Consul fetches the keys as soon as the method is saved.
links: [https://github.com/hashicorp/consul/issues/22283]
tags: [field]
requires: { nomad: ">=1.7" }
steps:
  - note: Nothing listens at Nomad's address yet.
    fault: { kind: refuse }
  - save_auth_method: &method { Name: nomad-workloads, Config: { JWKSURL: $(nomad.jwks_url) } }
    refused: { kind: connection-refused, status: 500, says: error checking JWKSURL }
  - request: { path: /v1/acl/auth-methods, expect: { length: { "": 0 } } }

  - note: Start Nomad first.
    lift: {}
  - save_auth_method: *method
  - request: { path: /v1/acl/auth-methods, expect: { json: { /0/Name: nomad-workloads } } }
