//! Real servers and clients, configured as the scenario says.

use std::{fs, net::SocketAddr};

use serde_json::{Value, json};
use understudy_consul::{Method, Token};
use understudy_launch::NomadAgent;
use understudy_nomad::SERVER_NAME;
use understudy_scenario::Identity;
use understudy_sim::TestCa;

use super::api::Api;
use crate::{Configuration, Error};

/// A real agent, and where it finds Consul.
pub(super) struct Agent {
    pub process: NomadAgent,
    pub consul: SocketAddr,
}

impl Agent {
    /// Nomad's ACLs are on, or any local user could run commands through its API.
    fn settings(&self, token: Option<&Token>) -> Value {
        let consul = json!({ "address": self.consul, "auto_advertise": true, "token": token.map(Token::expose) });
        json!({ "acl": { "enabled": true }, "consul": consul })
    }

    /// Returns once the server leads and has a key. A client that came earlier would back off for half a minute.
    pub async fn start_server(
        &mut self,
        Configuration { profile, servers, server_token, .. }: &Configuration,
        ca: &TestCa,
        http: &reqwest::Client,
        management: &Token,
    ) -> Result<Api, Error> {
        let mut settings = self.settings(Some(server_token));
        settings["server"] = json!({
            "enabled": true,
            "bootstrap_expect": 1,
            "root_key_rotation_threshold": servers.root_key_rotation_threshold.map(duration),
            "root_key_gc_threshold": servers.root_key_gc_threshold.map(duration),
            "root_key_gc_interval": servers.root_key_gc_interval.map(duration),
        });
        if profile.has_identities {
            let identity = |it: &Identity| json!({ "aud": it.aud, "ttl": it.ttl.map(duration) });
            settings["server"]["oidc_issuer"] = json!(servers.oidc_issuer);
            settings["consul"]["service_identity"] = json!(servers.service_identity.as_ref().map(identity));
            settings["consul"]["task_identity"] = json!(servers.task_identity.as_ref().map(identity));
        }
        let has_tls = servers.has_tls();
        if has_tls {
            let leaf = ca.issue(&[SERVER_NAME]);
            settings["tls"] = json!({
                "http": true,
                "verify_https_client": servers.verifies_clients(),
                "ca_file": self.process.write("ca.pem", &ca.pem())?,
                "cert_file": self.process.write("server.pem", &leaf.certificate_pem)?,
                "key_file": self.process.write("server-key.pem", &leaf.key_pem)?,
            });
        }
        self.process.start(&settings, &[])?;

        let url = format!("{}://{}", if has_tls { "https" } else { "http" }, self.process.http.address());
        let api = Api::new(http, &url, management);
        let bootstrap = api.put("acl/bootstrap").json(&json!({ "BootstrapSecret": management.expose() }));
        let has_key = async || {
            let keys = api.get("operator/keyring/keys").send().await;
            if !keys.is_ok() {
                bootstrap.send().await;
            }
            keys.json::<Vec<Value>>().is_ok_and(|keys| !keys.is_empty())
        };
        self.process.until("elect itself and make a key", has_key).await?;
        Ok(api)
    }

    pub fn start_client(&mut self, configuration: &Configuration, server: &Agent) -> Result<(), Error> {
        let Configuration { profile, clients, client_token, .. } = configuration;
        let in_environment = clients.token_in_environment == Some(true);
        let mut settings = self.settings(Some(client_token).filter(|_| !in_environment));
        settings["plugin \"raw_exec\""] = json!({ "config": { "enabled": true } });
        settings["client"] = json!({
            "enabled": true,
            "servers": [server.process.rpc.address()],
            "cpu_total_compute": 100_000,
            "memory_total_mb": 100_000,
            // On a full disk, an ended allocation would be collected before anybody saw it.
            "gc_disk_usage_threshold": 100,
            "gc_inode_usage_threshold": 100,
            "template": clients.use_client_consul_token.map(|it| json!({ "use_client_consul_token": it })),
        });
        if profile.has_identities {
            settings["consul"]["service_auth_method"] = json!(clients.service_auth_method);
            settings["consul"]["task_auth_method"] = json!(clients.task_auth_method);
        }
        let environment = in_environment.then_some(("CONSUL_HTTP_TOKEN", client_token.expose()));
        self.remove_token_files();
        Ok(self.process.start(&settings, environment.as_slice())?)
    }

    /// Returns once the client has reached the server. Asking through it also wakes its loops from their back-off.
    pub async fn until_connected(&mut self, http: &reqwest::Client, management: &Token) -> Result<(), Error> {
        let api = Api::new(http, &format!("http://{}", self.process.http.address()), management);
        let is_ready = async || {
            let own: Value = api.get("agent/self").send().await.json().unwrap_or_default();
            let Some(id) = own["stats"]["client"]["node_id"].as_str() else { return false };
            let node: Value = api.request(Method::GET, "/v1/node").named(id).send().await.json().unwrap_or_default();
            node["Status"] == "ready" && node["Drivers"]["raw_exec"]["Healthy"] == true
        };
        Ok(self.process.until("join the server", is_ready).await?)
    }

    /// A restarted client writes each task's read-only token file again, which on 1.7 only root can.
    fn remove_token_files(&self) {
        let inside = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for task in inside(self.process.home().join("data/alloc")).flat_map(inside) {
            let _ = fs::remove_file(task.join("secrets/consul_token"));
        }
    }
}

fn duration(duration: understudy_scenario::Duration) -> String {
    format!("{}ms", duration.0.as_millis())
}
