about: Consul cannot show a client certificate, so Nomad's verify_https_client shuts it out of the JWKS.
tags: [keys]
include: [setup/identities.yaml]
requires: { nomad: ">=1.7" }
consul: { data_folder: true }
nomad: { servers: { verify_https_client: true } }
jobs:
  web: { services: [web] }
steps:
  - note: Without Nomad's CA, Consul does not get as far as being asked for a certificate.
    save_auth_method: { Name: nomad-workloads, Config: { JWKSURL: $(nomad.jwks_url) } }
    refused: unknown-ca
  - save_auth_method: &method
      Name: nomad-workloads
      Config:
        JWKSURL: $(nomad.jwks_url)
        JWKSCACert: $(ca.pem)
        BoundAudiences: [consul.io]
    refused: certificate-required

  - note: One way round is to stop asking for client certificates.
    configure_servers: { tls: true, verify_https_client: false }
  - save_auth_method: *method
  - save_binding_rule: { AuthMethod: nomad-workloads, BindType: service, BindName: web }
  - deploy: { job: web }
  - expect_login: { service: web }

  - note: Turned on again later, it seems harmless. Logins live on Consul's cache until Consul restarts.
    configure_servers: { verify_https_client: true }
  - replace: { job: web }
  - expect_login: { service: web }
  - expect_requests: { count: 0 }
  - restart_agent: {}
  - replace: { job: web }
  - expect_login: { service: web, refused: certificate-required }

  - note: The other way round is a relay that holds a certificate.
    start_jwks_sync: { client_certificate: true }
  - update_auth_method: { config: { JWKSURL: $(relay.jwks_url) } }
  - deploy: { job: web }
  - expect_login: { service: web }

  - note: It sends no caching header, so even a rotation by hand only costs one poll.
    rotate_key: {}
  - advance: { by: 1m }
  - replace: { job: web }
  - expect_login: { service: web, key: K2 }
