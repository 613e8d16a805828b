//! The output of `terraform show -json`, for a state or a plan.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    acl::{self, Kind, Origin},
    document::Document,
    nomad,
    reader::Reader,
    unknown,
    values::{self, items, text},
};

pub(crate) fn read_shown(reader: &mut Reader, document: &Document, shown: &Value) {
    let mut resources = Vec::new();
    gather(&shown.get("planned_values").unwrap_or(&shown["values"])["root_module"], &mut resources);
    let by_address: HashMap<_, _> = resources.iter().map(|it| (text(&it["address"]), *it)).collect();
    let changes = items(&shown["resource_changes"]).iter();
    let unknowns: HashMap<_, _> = changes.map(|it| (text(&it["address"]), &it["change"]["after_unknown"])).collect();
    let mut expressions = HashMap::new();
    gather_expressions(&shown["configuration"]["root_module"], "", &mut expressions);
    let mut lines = HashMap::new();
    for found in regex!(r#""address":\s*("(?:[^"\\]|\\.)*")"#).captures_iter(&document.text) {
        lines.entry(found[1].to_owned()).or_insert_with(|| document.line_of(found.get_match().start()));
    }
    for resource in resources.iter().filter(|resource| resource["mode"] != "data") {
        let (kind, address) = (text(&resource["type"]), text(&resource["address"]));
        let at = document.at(lines.get(&resource["address"].to_string()).copied().unwrap_or(0));
        let mut value = Value::from(values::members(&resource["values"]));
        let written = expressions.get(&without_keys(&address)).copied().unwrap_or_default();
        for (key, is_unknown) in unknowns.get(&address).and_then(|it| it.as_object()).into_iter().flatten() {
            let references = &written[key]["references"];
            // The provider computes attributes that the files never set, and those decide nothing.
            if !references.is_null() && (*is_unknown == true || items(is_unknown).contains(&true.into())) {
                let known = items(&value[key]).iter().filter(|item| !item.is_null()).cloned();
                let links =
                    referenced(&by_address, &address, references).filter(|_| ["policies", "roles"].contains(&&**key));
                let links = links.map(|links| known.chain(links).collect());
                value[key] = links.unwrap_or_else(|| unknown::value(&format!("{key}, known only after apply")));
            }
        }
        if kind == "nomad_job" {
            let variables = values::members(&value["hcl2"][0]["vars"]);
            nomad::read_deployed_job(
                reader,
                &Document::within(&at, &document.path, &text(&value["jobspec"])),
                variables,
            );
        } else if kind == "consul_acl_token" {
            value["name"] = resource["name"].clone();
        }
        super::resources::define(reader, &kind, &value, &at, Origin::Standalone);
    }
}

fn gather<'a>(module: &'a Value, resources: &mut Vec<&'a Value>) {
    resources.extend(items(&module["resources"]));
    items(&module["child_modules"]).iter().for_each(|child| gather(child, resources));
}

fn without_keys(address: &str) -> String {
    regex!(r#"\[("[^"]*"|\d+)\]"#).replace_all(address, "").into_owned()
}

/// How the files wrote each resource's attributes, by its address without keys.
fn gather_expressions<'a>(module: &'a Value, prefix: &str, all: &mut HashMap<String, &'a Value>) {
    let resources = items(&module["resources"]).iter();
    all.extend(resources.map(|it| (format!("{prefix}{}", text(&it["address"])), &it["expressions"])));
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        gather_expressions(&call["module"], &format!("{prefix}module.{name}."), all);
    }
}

/// The policies or roles behind ids that a plan does not know yet. Of several instances, the one with the same key.
fn referenced(resources: &HashMap<String, &Value>, address: &str, references: &Value) -> Option<Vec<Value>> {
    let module = address.rfind("consul_acl_").map_or("", |end| &address[..end]);
    let key = address.strip_suffix(']').and_then(|it| it.rfind('[')).map_or("", |start| &address[start..]);
    let references: Vec<_> = items(references).iter().map(text).collect();
    let mut links = Vec::new();
    for reference in &references {
        let is_refined = references.iter().any(|other| other.starts_with(&format!("{reference}[")));
        let wanted = [format!("{module}{reference}"), format!("{module}{reference}{key}")];
        let found = wanted.iter().find_map(|address| resources.get(address)).filter(|_| !is_refined);
        links.extend(found.and_then(|found| {
            let kind = Kind::named(text(&found["type"]).strip_prefix("consul_acl_")?)?;
            Some(Value::from(acl::id_of(kind, &text(&found["values"]["name"]))))
        }));
    }
    Some(links).filter(|links| !links.is_empty())
}
