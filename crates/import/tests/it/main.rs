mod bad_input;
mod forms;
mod sets;

use std::{fmt::Write, fs, path::Path};

use tempfile::TempDir;
use understudy_import::{Configuration, Object};

fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("café set ").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn read<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Configuration {
    understudy_import::read(folder(files).path()).unwrap()
}

/// One line for each thing that was read, with the name and line of its file.
fn summary(configuration: &Configuration) -> String {
    let mut lines = String::new();
    let mut line = |at: &understudy_scenario::Position, text: String| {
        let file = Path::new(at.file()).file_name().unwrap_or_default().display();
        writeln!(lines, "{file}:{} {}", at.line, text.split_whitespace().collect::<Vec<_>>().join(" ")).unwrap();
    };
    for object in &configuration.objects {
        let text = match &object.value {
            Object::Policy(policy) => format!("policy {}: {}", policy.name, policy.rules),
            Object::Role(role) => {
                format!("role {} {:?}", role.name, role.policies.iter().map(|it| &it.name).collect::<Vec<_>>())
            }
            Object::Token(token) => format!("{} {:?}", token.grants.name, token.grants.policies),
            Object::Method(method) => {
                format!("method {} {} {}", method.name, method.max_token_ttl, serde_json::json!(method.config))
            }
            Object::Rule(rule) => {
                format!("rule {} [{}] {} {}", rule.auth_method, rule.selector, rule.bind_type, rule.bind_name)
            }
        };
        line(&object.at, text);
    }
    for (kind, agents) in [("servers", &configuration.servers), ("clients", &configuration.clients)] {
        let Some(agents) = agents else { continue };
        line(&agents.at, format!("{kind} {}", agents.token.as_deref().unwrap_or_default()));
        for (name, identity) in [("services", &agents.service_identity), ("tasks", &agents.task_identity)] {
            identity.iter().for_each(|it| line(&it.at, format!("{name} {}", serde_json::json!(it.value))));
        }
        for method in [&agents.service_auth_method, &agents.task_auth_method].into_iter().flatten() {
            line(&method.at, format!("logs in to {}", method.value));
        }
        agents.verify_https_client.iter().for_each(|it| line(&it.at, format!("verify_https_client {}", it.value)));
    }
    for file in &configuration.jobs {
        line(&file.job.at, format!("job {} {}", file.id, serde_json::json!(file.job.value)));
    }
    configuration.release.iter().for_each(|it| line(&it.at, format!("release {}", it.value)));
    configuration.assumptions.iter().for_each(|it| line(&it.at, format!("assumed: {}", it.value)));
    configuration.unread.iter().for_each(|it| line(&it.at, format!("unread: {}", it.reason)));
    lines
}
