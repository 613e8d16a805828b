{
  "JWKSURL": "${NOMAD_ADDR}/.well-known/jwks.json",
  "BoundAudiences": [
    "consul.io"
  ],
  "ClaimMappings": {
    "nomad_namespace": "nomad_namespace",
    "nomad_job_id": "nomad_job_id",
    "nomad_task": "nomad_task",
    "nomad_service": "nomad_service"
  }
}
