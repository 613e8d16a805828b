job "press" {
  group "press" {
    service {
      name = "press"
    }

    task "crush" {
      driver = "exec"
      consul {}
      template {
        destination = "local/barrels"
        data        = "{{ keyOrDefault \"barrels/count\" \"0\" }}"
      }
    }
  }
}
