job "lights" {
  namespace = "stage"

  group "rig" {
    service {
      name = "lights"
    }

    task "dim" {
      driver = "exec"
      template {
        destination = "local/cues"
        data        = "{{ key \"cues/act-1\" }}"
      }
    }
  }
}
