about: While Nomad's API is down, logins live on Consul's cache. A Consul restart, or any saved method, ends that.
tags: [keys]
include: [setup/workload-identity.yaml]
consul: { data_folder: true }
steps:
  - login: { with: { name: web, service: web } }
  - fault: { kind: refuse }
  - login: { jwt: web, gets: { service_identities: [web] } }

  - note: The method cannot be saved now, and the old one stays in force.
    update_auth_method: { config: { BoundAudiences: [other] } }
    refused: connection-refused
  - login: { jwt: web, gets: { service_identities: [web] } }

  - restart_agent: {}
  - login: { jwt: web }
    refused: { kind: keys-unavailable, says: could not be initialized }

  - note: It recovers at the first login after Nomad is back.
    lift: {}
  - login: { jwt: web, gets: { service_identities: [web] } }
