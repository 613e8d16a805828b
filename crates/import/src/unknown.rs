//! A value that cannot be known offline travels inside text as `⟦what it is⟧`.
//!
//! So it passes through Terraform, shell, Jinja and JSON alike, and a URL with an unknown host keeps its scheme.

use regex::Captures;
use serde_json::Value;

use crate::json;

const LONGEST_NAME: usize = 160;

pub(crate) fn mark(what: &str) -> String {
    let plain = what.chars().filter(|c| !c.is_control() && !"\"'\\⟦⟧$%{}".contains(*c));
    format!("⟦{}⟧", plain.take(LONGEST_NAME).collect::<String>())
}

pub(crate) fn value(what: &str) -> Value {
    mark(what).into()
}

/// What the first unknown part of `text` stands for.
pub fn within(text: &str) -> Option<&str> {
    Some(text.split_once('⟦')?.1.split_once('⟧')?.0)
}

/// Whether `what` is unknown only because working it out passed a limit.
pub(crate) fn is_limit(what: &str) -> bool {
    what.contains("past the limit")
}

/// What `value` stands for, if nothing at all is known of it.
pub(crate) fn whole(value: &Value) -> Option<&str> {
    value.as_str()?.trim().strip_prefix('⟦')?.strip_suffix('⟧').filter(|what| !what.contains('⟧'))
}

/// What the first unknown part of `value` stands for.
pub fn first(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => within(text),
        Value::Array(items) => items.iter().find_map(first),
        Value::Object(members) => members.iter().find_map(|(key, member)| within(key).or_else(|| first(member))),
        _ => None,
    }
}

/// Marks the gaps of a template that some other tool fills: `${x}`, `$X`, `{{ x }}`, `[[ x ]]`, `<%= x %>`, `__X__`,
/// `_X`, `@X@` and `<X>`. Consul's own `${value.x}` stays.
pub(crate) fn mark_placeholders(text: &str) -> String {
    let pattern = regex!(concat!(
        r#"\$?\$\{([^{}\n]*)\}|\{\{(.*?)\}\}|\[\[( .*? )\]\]|<%=(.*?)%>|__([A-Z][A-Z0-9_]*)__"#,
        r"|(?-u:\b)_([A-Z][A-Z0-9_]+)|@([A-Z][A-Z0-9_]+)@|\$([A-Z][A-Z0-9_]+)|<([A-Za-z][A-Za-z0-9_ -]+)>"
    ));
    let replace = |found: &Captures| {
        let inner = found.iter().skip(1).flatten().next().map_or("", |inner| inner.as_str().trim());
        if inner.starts_with("value.") || inner.starts_with("list.") {
            return found[0].replace("$$", "$");
        }
        // Only the name: a default or an argument may be a secret.
        let name = regex!(r"[A-Za-z_][A-Za-z0-9_.]*").find(inner).map_or("", |name| name.as_str());
        mark(&format!("the placeholder {name}"))
    };
    pattern.replace_all(text, replace).into_owned()
}

/// Parses JSON in which an unknown part may stand where a value should.
pub(crate) fn parse_json(text: &str) -> serde_json::Result<Value> {
    json::parse(text).or_else(|error| {
        let quoted = regex!(r#"("\s*:\s*\[?\s*)(⟦[^⟧]*⟧)"#).replace_all(text, "$1\"$2\"");
        json::parse(&quoted).map_err(|_| error)
    })
}
