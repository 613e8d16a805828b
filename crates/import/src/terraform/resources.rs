//! What each resource means, and what references to it see.

use serde_json::{Value, json};
use understudy_scenario::Position;

use crate::{
    Subject,
    acl::{self, Kind, Origin, stock},
    document::Document,
    hcl::{Block, Instance, Module, Shared, SyntaxError},
    nomad,
    reader::Reader,
    shell, unknown,
    values::{self, text},
};

const SETUP_MODULE: [&str; 2] = ["nomad-setup/consul", "terraform-consul-nomad-setup"];

fn is_setup_module(block: &Block) -> bool {
    block.kind == "module" && SETUP_MODULE.iter().any(|name| text(block.get("source")).contains(name))
}

fn kind_of(resource: &str) -> Option<Kind> {
    Kind::named(resource.strip_prefix("consul_acl_")?)
}

pub(super) fn attributes(module: &Module, address: &str, instance: &Instance) -> Value {
    let block = &instance.block;
    let (resource, source) = (block.labels.first().map_or("", String::as_str), text(block.get("source")));
    let mut value = block.to_value();
    if instance.undecided.is_some() {
        return Value::Null;
    } else if is_setup_module(block) {
        return stock::module_outputs(&value);
    } else if block.kind == "module" && source.starts_with(['.', '⟦']) {
        return super::call(module, &source, values::members(&value)).unwrap_or_else(|| {
            let reason =
                format!("{address} cannot be followed: its folder is missing or unreadable, or nests too deep");
            let error = SyntaxError { line: block.line, reason };
            module.shared.failures.borrow_mut().push((instance.document.clone(), error));
            unknown::value(address)
        });
    }
    let name = text(&value["name"]);
    value["id"] = match kind_of(resource) {
        Some(Kind::Method) => name.into(),
        Some(Kind::Token) => acl::id_of(Kind::Token, &token_name(block)).into(),
        Some(kind) => acl::id_of(kind, &name).into(),
        None if resource == "nomad_namespace" => name.into(),
        None if resource == "local_file" && block.kind == "data" => {
            let file = module.shared.files.follow(&module.folder, &text(&value["filename"]));
            return json!({ "content": file.map_or_else(|what| unknown::mark(&what), |file| file.text.to_string()) });
        }
        None => return unknown::value(address),
    };
    value["accessor_id"] = if value["accessor_id"].is_null() { &value["id"] } else { &value["accessor_id"] }.clone();
    value
}

fn token_name(block: &Block) -> String {
    format!("{} {}", block.labels.last().map_or("", String::as_str), text(block.get("description")))
}

pub(super) fn read(reader: &mut Reader, shared: &Shared, Instance { document, block, undecided }: &Instance) {
    let at = document.at(block.line);
    let (resource, source) = (block.labels.first().map_or("", String::as_str), text(block.get("source")));
    let is_module = block.kind == "module";
    let may_bind = regex!(r"(?i)consul.*(acl|auth|identit|workload|binding)|(acl|auth|identit|workload).*consul")
        .is_match(&format!("{resource} {source}"));
    if block.kind == "data" {
    } else if let Some(what) = undecided {
        let thing = format!("the number of `{}`", block.labels.join("."));
        if resource == "nomad_job" {
            reader.depends(&at, Subject::Job, &thing, what);
        } else if kind_of(resource).is_some() && unknown::is_limit(what) {
            reader.depends(&at, Subject::Acl, &thing, what);
        } else if kind_of(resource) == Some(Kind::Policy) {
            reader.drafts.create(Kind::Policy, &json!({ "name": unknown::mark(what) }), &at, Origin::Declared);
        } else if kind_of(resource).is_some_and(|kind| kind != Kind::Token)
            || is_module && (may_bind || source.starts_with('.') || is_setup_module(block))
        {
            reader.depends(&at, Subject::Acl, &thing, what);
        }
    } else if is_setup_module(block) {
        if regex!(r"^(~>|=|v)?\s*1\.").is_match(&text(block.get("version"))) || source.contains("ref=v1.") {
            return reader.unread(&at, Subject::Acl, "only version 2 of this module is known; use --from-consul");
        }
        stock::define_module(reader, &block.to_value(), &at);
    } else if is_module && may_bind && !source.starts_with('.') {
        let reason = format!("module `{resource}` is not fetched; use `terraform show -json` or --from-consul");
        reader.unread(&at, Subject::Acl, reason);
    } else if resource == "nomad_job" {
        let jobspec = text(block.get("jobspec"));
        let origin = shared.origins.borrow().get(&jobspec).map(|file| file.filled(&jobspec));
        let variables = block.blocks("hcl2").flat_map(|hcl2| values::members(hcl2.get("vars"))).collect();
        let inline = || Document::within(&at, &document.path, &jobspec);
        nomad::read_deployed_job(reader, &origin.unwrap_or_else(inline), variables);
    } else {
        let mut value = block.to_value();
        if kind_of(resource) == Some(Kind::Token) {
            value["name"] = token_name(block).into();
        }
        define(reader, resource, &value, &at, Origin::Declared);
        for provisioner in block.blocks("provisioner") {
            let commands: Vec<_> = values::items(provisioner.get("command|inline")).iter().map(text).collect();
            shell::read_inline(
                reader,
                &Document::within(&document.at(provisioner.line), &document.path, &commands.join("\n")),
            );
        }
    }
}

/// Defines what a `consul_acl_*` resource with these attributes makes. Any other resource is passed over.
pub(super) fn define(reader: &mut Reader, resource: &str, value: &Value, at: &Position, origin: Origin) {
    let (kind, body) = match resource {
        "consul_acl_token_policy_attachment" => {
            (Kind::Token, json!({ "id": value["token_id"], "policies": value["policy"] }))
        }
        "consul_acl_token_role_attachment" => (Kind::Token, json!({ "id": value["token_id"], "roles": value["role"] })),
        "consul_acl_role_policy_attachment" => {
            (Kind::Role, json!({ "id": value["role_id"], "policies": value["policy"] }))
        }
        _ => {
            let Some(kind) = kind_of(resource) else { return };
            let mut body = acl::from_settings(kind, value);
            if let Some(config) = value.get("config_json").filter(|config| !text(config).is_empty()) {
                body["config"] = config.clone();
            }
            return reader.drafts.create(kind, &body, at, origin);
        }
    };
    reader.drafts.update(kind, &body, &[], at, origin);
}
