job "show" {
  group "ring" {
    task "act-one" {
      driver = "exec"

      identity {
        name = "consul_default"
        aud  = ["consul.io"]
        ttl  = "1h"
      }

      template {
        destination = "local/order"
        data        = <<EOF
{{ key "tent/size" }} {{ key "ring/order" }} {{ range ls "animals" }}{{ .Key }}{{ end }}
{{ key (printf "tent/%s" (env "NOMAD_ALLOC_ID")) }}
EOF
      }
    }
  }

  group "band" {
    service {
      name = "${NOMAD_JOB_NAME}-band"
    }

    task "play" {
      driver = "exec"
    }
  }
}
