variable "team" {
  type = string
}

variable "vessels" {
  type = list(string)
}

job "mash" {
  namespace = var.team

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "vat" {
    consul {}

    dynamic "service" {
      for_each = var.vessels
      content {
        name = "mash-${service.value}"
      }
    }

    service {}

    task "stir" {
      driver = "docker"
      template {
        destination = "local/mash.conf"
        data        = file("mash.conf.tpl")
      }
    }
  }
}
