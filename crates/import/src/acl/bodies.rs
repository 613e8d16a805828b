//! JSON bodies and policy files that stand by themselves.

use serde_json::Value;
use understudy_scenario::{Located, Position, Source};

use super::{Kind, Origin};
use crate::{
    Listing, Subject,
    document::Document,
    files::file_name,
    hcl::Block,
    reader::Reader,
    unknown,
    values::{items, member, text},
};

impl Kind {
    /// What a body of the API describes. Nomad's and Vault's look-alikes are told apart where their fields allow.
    pub(crate) fn of_body(body: &Value) -> Option<Self> {
        let has = |key| !member(body, key).is_null();
        let grants = ["Policies", "Roles", "ServiceIdentities", "NodeIdentities", "TemplatedPolicies"];
        let links = |key| items(member(body, key)).iter().any(Value::is_object);
        let only_known = |known: &str| {
            body.as_object().into_iter().flatten().all(|(key, _)| known.contains(&key.to_ascii_lowercase()))
        };
        let known = "id name description policies roles serviceidentities nodeidentities templatedpolicies hash \
            createindex modifyindex namespace partition accessorid secretid local createtime authmethod expirationttl \
            expirationtime legacy";
        if has("BindType") || has("BindName") {
            Some(Self::Rule).filter(|_| member(body, "BindType") != "management")
        } else if has("Name")
            && has("Config")
            && regex!("^(?i:jwt|oidc|kubernetes|aws-iam)$").is_match(&text(member(body, "Type")))
        {
            Some(Self::Method)
        } else if has("Name")
            && member(body, "Rules")
                .as_str()
                .is_some_and(|it| it.is_empty() || mentions_policy_rule(it) || it.contains('⟦'))
        {
            Some(Self::Policy)
        } else if only_known(known) && (grants.into_iter().any(links) || has("Name") && has("ID") && has("Hash")) {
            let is_token = has("Description") || has("AccessorID") || has("SecretID");
            if has("Name") { Some(Self::Role) } else { is_token.then_some(Self::Token) }
        } else {
            None
        }
    }
}

fn is_bare_config(body: &Value) -> bool {
    let keys = || body.as_object().into_iter().flatten().map(|(key, _)| key.to_ascii_lowercase());
    let is_for_people = keys().any(|key| ["oidcclientid", "allowedredirecturis"].contains(&key.as_str()));
    !is_for_people && keys().any(|key| ["jwksurl", "jwtvalidationpubkeys", "claimmappings"].contains(&key.as_str()))
}

/// Reads bodies, lists of them, and objects that hold such lists. Whether there were any.
pub(crate) fn read_bodies(reader: &mut Reader, document: &Document, values: &[Value]) -> bool {
    fn gather<'a>(value: &'a Value, depth: usize, found: &mut Vec<&'a Value>) {
        match value {
            _ if Kind::of_body(value).is_some() || (depth == 0 && is_bare_config(value)) => found.push(value),
            Value::Array(list) if depth < 2 => list.iter().for_each(|item| gather(item, depth + 1, found)),
            Value::Object(members) if depth == 0 => members.values().for_each(|it| gather(it, 1, found)),
            _ => {}
        }
    }
    let mut bodies = Vec::new();
    values.iter().for_each(|value| gather(value, 0, &mut bodies));
    let is_claimed = reader.files.is_claimed(&document.path);
    let mut offset = 0;
    for body in &bodies {
        let kind = Kind::of_body(body);
        let name = ["BindName", "Name", "Description"].iter().map(|key| member(body, key)).find(|it| !it.is_null());
        // Bodies come in the file's order, except those of one object, whose keys are sorted.
        let find = |from: usize| Some(from + document.text.get(from..)?.find(&name?.to_string())? + 1);
        offset = find(offset).or_else(|| find(0)).unwrap_or(offset);
        let at = document.at(document.line_of(offset));
        let marked = mark_placeholders(body);
        match kind {
            Some(Kind::Method) if !member(body, "Default").is_null() || member(body, "Type") == "OIDC" => {
                reader.drafts.foreign_methods.push(text(member(body, "Name")));
            }
            // Whatever names a template has filled it.
            _ if is_claimed && (kind.is_none() || unknown::first(&marked).is_some()) => {}
            Some(kind) => reader.drafts.create(kind, &marked, &at, Origin::Standalone),
            None => reader.drafts.bare_configs.push((stem(document), Located { value: marked, at })),
        }
    }
    !bodies.is_empty()
}

/// Replaces what the files say of Consul, except their tokens, by what it holds.
pub(crate) fn read_listing(reader: &mut Reader, listing: &Listing) {
    let tokens =
        std::mem::take(&mut reader.drafts).all.into_iter().filter(|it| it.kind == Kind::Token && !it.is_anonymous());
    reader.drafts.all = tokens.collect();
    reader.found.unread.retain(|unread| unread.subject != Subject::Acl);
    let at = Position::new(&Source::new(&listing.address, ""), 0);
    for (endpoint, body) in &listing.bodies {
        Kind::named(endpoint).into_iter().for_each(|kind| reader.drafts.create(kind, body, &at, Origin::Declared));
    }
}

fn mark_placeholders(value: &Value) -> Value {
    match value {
        Value::String(text) => unknown::mark_placeholders(text).into(),
        Value::Array(items) => items.iter().map(mark_placeholders).collect(),
        Value::Object(members) => {
            // `${x}` in a bind name is Consul's to judge, unless it looks like a variable of the environment.
            let keeps = |key: &str, it: &Value| {
                key.eq_ignore_ascii_case("BindName") && !regex!(r"\$\{?[A-Z]|\{\{|__[A-Z]").is_match(&text(it))
            };
            members
                .iter()
                .map(|(key, it)| (key, if keeps(key, it) { it.clone() } else { mark_placeholders(it) }))
                .collect()
        }
        other => other.clone(),
    }
}

fn stem(document: &Document) -> String {
    file_name(&document.path).split('.').next().unwrap_or_default().to_owned()
}

pub(crate) fn mentions_policy_rule(text: &str) -> bool {
    regex!(concat!(
        r#"\b(key|service|node|agent|session|event|query)(_prefix"?\s*[":{]|\s+"[^"]*"\s*\{\s*policy)"#,
        r#"|(?m)^\s*(acl|operator|mesh|keyring|peering)\s*=\s*"(read|write|deny)""#
    ))
    .is_match(text)
}

/// Nomad's policies have `namespace` blocks and unlabelled `node` and `agent` ones; Vault's have `path`.
pub(crate) fn is_policy(body: &Block) -> bool {
    let is_rule = |block: &Block| {
        let grants = |block: &Block| block.text("policy").is_some();
        let is_labelled = !block.labels.is_empty() && grants(block) || block.blocks.iter().any(grants);
        block.kind.ends_with("_prefix")
            || is_labelled && regex!("^(key|service|node|agent|session|event|query)$").is_match(&block.kind)
    };
    body.blocks.iter().any(is_rule)
        || matches!(body.get("acl|operator|mesh|keyring").as_str(), Some("read" | "write" | "deny"))
}

pub(crate) fn read_bare_policy(reader: &mut Reader, document: &Document) {
    if !reader.files.is_claimed(&document.path) {
        let rules = Located { value: unknown::mark_placeholders(&document.text), at: document.at(1) };
        reader.drafts.bare_policies.push((stem(document), rules));
    }
}
