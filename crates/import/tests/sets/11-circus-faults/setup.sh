#!/bin/sh
consul acl policy create -name tent -rules 'key_prefix "tent/" { policy = "read" }'
consul acl policy create -name typo -rules 'key_prefix "ring/" { policy = "raed" }'
consul acl policy create -name nomad-client -rules 'node_prefix "" { policy = "read" } service_prefix "" { policy = "read" }'
consul acl token create -description "Nomad clients" -policy-name nomad-client \
  -secret 3e1d5b7a-2c4f-4a68-9b0d-7f6e5d4c3b2a
consul acl role create -name performers -policy-name tent

consul acl binding-rule create -method nomad-workloads -selector '"nomad_service" in value' \
  -bind-type service -bind-name '${value.nomad_service}'
consul acl auth-method create -name nomad-workloads -type jwt -config @method.json
consul acl binding-rule create -method nomad-workloads -selector 'value.nomad_task matches "^act-"' \
  -bind-type role -bind-name performers
consul acl binding-rule create -method nomad-workloads -selector 'value.nomad_task = "clown"' \
  -bind-type role -bind-name performers
