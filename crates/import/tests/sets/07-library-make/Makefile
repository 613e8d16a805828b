CONSUL  ?= consul
METHOD  := nomad-services
CONSUL_HTTP_ADDR ?= http://127.0.0.1:8500

.PHONY: rules method tasks clean

rules: method
	@$(CONSUL) acl binding-rule create -method $(METHOD) \
		-bind-type service -bind-name '$${value.nomad_service}'

method:
	$(CONSUL) acl auth-method create -type jwt -name $(METHOD) \
		-config "$$(envsubst < acl/config.json.tpl)"

tasks:
	cd scripts && ./tasks.sh

clean:
	-$(CONSUL) acl auth-method delete -name $(METHOD)
