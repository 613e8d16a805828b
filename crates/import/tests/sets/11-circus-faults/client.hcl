client {
  enabled = true
}

consul {
  token = "3e1d5b7a-2c4f-4a68-9b0d-7f6e5d4c3b2a"

  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
