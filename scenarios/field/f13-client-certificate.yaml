about: Nomad demands client certificates. The method has the right CA, but no setting for a certificate of its own.
links: [https://github.com/hashicorp/consul/issues/22782, https://github.com/hashicorp/nomad/issues/23877]
tags: [field]
requires: { nomad: ">=1.7" }
nomad: { servers: { verify_https_client: true } }
steps:
  - save_auth_method: &method { Name: nomad, Config: { JWKSURL: $(nomad.jwks_url), JWKSCACert: $(ca.pem) } }
    refused: { kind: certificate-required, status: 500, says: error checking JWKSURL }

  - note: Static keys need no connection.
    save_auth_method: { Name: nomad, Config: { JWTValidationPubKeys: $(nomad.public_keys) } }

  - note: A relay can hold the certificate.
    start_jwks_sync: { client_certificate: true }
  - save_auth_method: { Name: nomad, Config: { JWKSURL: $(relay.jwks_url), JWKSCACert: $(ca.pem) } }
  - expect_requests: { fake: relay, status: 200 }

  - note: Or Nomad stops asking.
    configure_servers: { tls: true, verify_https_client: false }
  - save_auth_method: *method
  - expect_requests: { route: jwks.json, status: 200 }
