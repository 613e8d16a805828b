//! The JSON Schema and the step reference, both made from the types.

use std::fmt::Write;

use serde_json::Value;

use crate::{Document, allow_list};

pub fn json_schema() -> Value {
    schemars::schema_for!(Document).into()
}

/// The whole format as a Markdown page.
pub fn step_reference() -> String {
    let schema = json_schema();
    let definitions = &schema["$defs"];
    let mut page = "# Scenario reference\n\nMade from the types by `understudy schema --steps`. \
        [Writing scenarios](scenarios.md) explains how the parts work together.\n\n## The file\n\n"
        .to_owned();
    table(&mut page, &schema);
    page += "## Beside any step\n\n";
    table(&mut page, &definitions["Step"]);

    page += "## Steps\n\n";
    let variants = definitions["Step"]["oneOf"].as_array().into_iter().flatten();
    let all = variants.flat_map(|step| step["properties"].as_object().into_iter().flatten().map(move |it| (step, it)));
    page += &all.clone().map(|(_, (name, _))| format!("[`{name}`](#{name})")).collect::<Vec<_>>().join(", ");
    page += "\n\n";
    let mut bodies = vec!["Step"];
    for (step, (name, body)) in all {
        let _ = write!(page, "### `{name}`\n\n{}\n\n", description(step));
        let named = target(body);
        section(&mut page, named.map_or(body, |name| &definitions[name]));
        bodies.extend(named);
    }

    page += "## Types\n\n";
    let steps = page.clone();
    let elsewhere = definitions.to_string();
    for (name, definition) in definitions.as_object().into_iter().flatten() {
        let is_linked = steps.contains(&link(name)) || elsewhere.matches(&format!("$defs/{name}\"")).count() > 1;
        if !bodies.contains(&name.as_str()) || (is_linked && name != "Nothing") {
            let _ = write!(page, "### {name}\n\n");
            section(&mut page, definition);
        }
    }

    page += "## Allow-lists\n\n| What | Allowed |\n|---|---|\n";
    for (what, entries) in [
        ("Agent `config`", allow_list::AGENT_CONFIG),
        ("`consul` subcommands", allow_list::SUBCOMMANDS),
        ("Their flags", allow_list::FLAGS),
        ("Paths under `/v1/` that a `request` may write", allow_list::WRITABLE),
    ] {
        let _ = writeln!(page, "| {what} | `{}` |", entries.join("`, `"));
    }
    page
}

fn section(page: &mut String, schema: &Value) {
    if !description(schema).is_empty() {
        let _ = write!(page, "{}\n\n", description(schema));
    }
    table(page, schema);
    let choices = schema["oneOf"].as_array().filter(|_| schema["properties"].is_null());
    for choice in choices.map_or(std::slice::from_ref(schema), Vec::as_slice) {
        let words = choice["enum"].as_array().into_iter().flatten().chain(choice.get("const"));
        for word in words.filter_map(Value::as_str) {
            let meaning = if choices.is_some() { description(choice) } else { String::new() };
            let _ = writeln!(page, "{}", format!("- `{word}` {meaning}").trim_end());
        }
    }
    if !page.ends_with("\n\n") {
        page.push('\n');
    }
}

fn table(page: &mut String, schema: &Value) {
    let Some(members) = schema["properties"].as_object().filter(|members| !members.is_empty()) else { return };
    *page += "| Key | Type | Meaning |\n|---|---|---|\n";
    for (key, member) in members {
        let required = schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into()));
        let mark = if required { ", required" } else { "" };
        let _ = writeln!(page, "| `{key}` | {}{mark} | {} |", type_name(member), description(member));
    }
    page.push('\n');
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}

fn target(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn link(name: &str) -> String {
    format!("[{name}](#{})", name.to_lowercase())
}

fn type_name(schema: &Value) -> String {
    if let Some(name) = target(schema) {
        return if name == "Step" { "[step](#steps)".to_owned() } else { link(name) };
    }
    if let Some(choices) = schema["anyOf"].as_array() {
        return choices.iter().filter(|it| it["type"] != "null").map(type_name).collect::<Vec<_>>().join(" or ");
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("array") => format!("list of {}", type_name(&schema["items"])),
        Some("object") => format!("map of {}", type_name(&schema["additionalProperties"])),
        Some("string") => "text".to_owned(),
        Some(other) => other.to_owned(),
        None => "anything".to_owned(),
    }
}
