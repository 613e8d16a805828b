variable "shelf" {}

job "stacks" {
  group "shelf" {
    task "sort" {
      driver = "exec"
      consul {}

      service {
        name = "${JOB}-${TASK}"
      }

      template {
        left_delimiter  = "[["
        right_delimiter = "]]"
        destination     = "local/order"
        data            = "[[ key \"${var.shelf}/order\" ]] {{ key \"not/read\" }}"
      }
    }
  }

  group "desk" {
    service {
      name     = "desk"
      provider = "nomad"
    }

    task "greet" {
      driver = "exec"
    }
  }
}
