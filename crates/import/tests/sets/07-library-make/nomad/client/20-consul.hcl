consul = {
  address             = _CONSUL_ADDRESS,
  token               = "0b9c8d7e-6f5a-4b3c-9d2e-1f0a9b8c7d6e",
  "service_auth_method" = "nomad-services",
  task_auth_method    = "nomad-tasks",
}
