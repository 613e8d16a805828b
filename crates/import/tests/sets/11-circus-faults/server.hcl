# Nomad 1.10.5
server {
  enabled = true
}

consul {
  task_auth_method = "nomad-tasks"

  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
