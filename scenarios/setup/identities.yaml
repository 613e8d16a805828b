# Nomad servers that give services and tasks an identity for Consul.
nomad:
  servers:
    service_identity: { aud: [consul.io], ttl: 1h }
    task_identity: { aud: [consul.io], ttl: 1h }
