about: Each way in which a JWKS endpoint can break, as Consul reports it. Only an empty set costs the keys that it had.
tags: [keys]
include: [setup/workload-identity.yaml]
nomad: { servers: { jwks_max_age: 0s } }
steps:
  - login: { with: { name: old, service: web } }
  - rotate_key: {}
  - mint: { name: new, service: web }

  - fault: { status: 503, count: 1 }
  - { login: { jwt: new }, refused: { kind: keys-unavailable, says: 503 Service Unavailable } }
  - fault: { kind: malformed, count: 1 }
  - { login: { jwt: new }, refused: { says: failed to decode keys } }
  - fault: { kind: empty, count: 1 }
  - { login: { jwt: new }, refused: { says: failed to decode keys } }
  - fault: { kind: reset, route: jwks.json, for: 1m }
  - { login: { jwt: new }, refused: { says: connection reset } }
  - advance: { by: 1m }
  - fault: { to: /.well-known/jwks.json }
  - { login: { jwt: new }, refused: { says: stopped after 10 redirects } }
  - expect_requests: { status: 307, count: 10 }
  - lift: {}
  - login: { jwt: old, gets: { service_identities: [web] } }
  - expect_requests: { count: 0 }

  - note: An empty set is an answer, and replaces the cache.
    fault: { status: 200, body: '{"keys": []}' }
  - { login: { jwt: new }, refused: bad-signature }
  - { login: { jwt: old }, refused: bad-signature }
  - lift: {}

  - note: A slow answer is only slow.
    fault: { delay: 20ms, count: 1 }
  - login: { jwt: new, gets: { service_identities: [web] } }
