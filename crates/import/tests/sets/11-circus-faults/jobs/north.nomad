job "tickets" {
  namespace = "north"

  group "booth" {
    service {
      name = "tickets"
    }

    task "sell" {
      driver = "exec"
    }
  }
}
