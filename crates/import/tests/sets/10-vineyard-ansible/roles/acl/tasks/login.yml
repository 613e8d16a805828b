- block:
    - name: Method
      community.general.consul_auth_method:
        name: "{{ method_name }}"
        type: jwt
        config:
          jwks_url: "http://{{ hostvars[groups['nomad_servers'][0]].ansible_host }}:4646/.well-known/jwks.json"
          bound_audiences: ["{{ audience }}"]
          claim_mappings:
            nomad_namespace: nomad_namespace
            nomad_service: nomad_service

    - name: Services
      ansible.builtin.shell: >
        consul acl binding-rule create -token {{ consul_token }} -method {{ method_name }}
        -selector '"nomad_service" in value' -bind-type service -bind-name '${value.nomad_service}'

    - name: Tasks
      ansible.builtin.uri:
        url: http://localhost:8500/v1/acl/binding-rule
        method: PUT
        body_format: json
        body:
          AuthMethod: "{{ method_name }}"
          Selector: '"nomad_service" not in value'
          BindType: role
          BindName: tasks-${value.nomad_namespace}

    - name: Guests
      community.general.consul_binding_rule:
        name: guests
        auth_method: "{{ method_name }}"
        bind_type: role
        bind_name: guests
      when: with_guests | bool
