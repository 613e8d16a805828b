job "tickets" {
  namespace = "south"

  group "booth" {
    service {
      name = "tickets"
    }

    task "sell" {
      driver = "exec"
    }
  }
}
