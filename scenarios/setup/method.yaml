# The auth method of Nomad's integration guide.
auth_methods:
  - Name: nomad-workloads
    Type: jwt
    Config:
      JWKSURL: $(nomad.jwks_url)
      JWTSupportedAlgs: [RS256]
      BoundAudiences: [consul.io]
      ClaimMappings:
        nomad_namespace: nomad_namespace
        nomad_job_id: nomad_job_id
        nomad_task: nomad_task
        nomad_service: nomad_service
