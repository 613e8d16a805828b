client {
  enabled = true
  servers = [__SERVERS__]
}
