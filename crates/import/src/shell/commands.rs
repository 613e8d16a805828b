//! The commands that matter: `consul acl`, `nomad setup consul`, `nomad job run`, and `curl` to the ACL API.

use std::path::Path;

use serde_json::{Map, Value, json};
use understudy_scenario::{Located, Position, suggest};

use super::follow::Shell;
use crate::{
    Subject,
    acl::{self, GRANTS, Kind, Origin, stock},
    files::file_name,
    nomad,
    reader::Reader,
    terraform, unknown,
    values::{self, member, text},
};

/// Flags that take no value.
const SWITCHES: &str = "y meta local no-merge stale detach verbose json cleanup preserve-counts \
    merge-policies merge-roles merge-service-identities merge-node-identities upgrade-legacy tls-skip-verify";

/// Every other flag that `consul acl … create` and `update` have had.
const ACL_FLAGS: &str = "accessor accessor-id bind-name bind-type bind-vars ca-file ca-path client-cert client-key config \
    datacenter description display-name expires-ttl format from-token http-addr id kubernetes-ca-cert kubernetes-host \
    kubernetes-service-account-jwt max-token-ttl method name namespace namespace-rule-bind-namespace \
    namespace-rule-selector node-identity partition policy-id policy-name role-id role-name rules secret selector \
    service-identity templated-policy templated-policy-file tls-server-name token token-file token-locality \
    token-name-format token-secret type valid-datacenter var";

/// Flags as Go reads them, and the words after them.
fn flags(arguments: &[String]) -> (Vec<(&str, &str)>, Vec<&str>) {
    let (mut flags, mut words, mut rest) = (Vec::new(), Vec::new(), arguments.iter());
    while let Some(argument) = rest.next() {
        match argument.strip_prefix('-').map(|flag| flag.trim_start_matches('-')).filter(|flag| !flag.is_empty()) {
            Some(flag) if SWITCHES.split_whitespace().any(|switch| switch == flag) => flags.push((flag, "true")),
            Some(flag) => flags.push(flag.split_once('=').unwrap_or_else(|| (flag, rest.next().map_or("", |it| it)))),
            None => words.push(argument.as_str()),
        }
    }
    (flags, words)
}

impl Shell<'_, '_> {
    /// What the command prints, if it is one of these. It may stand behind `sudo`, `docker exec` or the like.
    pub fn product(&mut self, all: &[String]) -> Option<String> {
        let name = |word: &String| unknown::within(word).map_or_else(|| file_name(Path::new(word)), str::to_lowercase);
        let names: Vec<_> = all.iter().map(name).collect();
        let word = |index: usize| all.get(index).map_or("", String::as_str);
        for (start, program) in names.iter().enumerate() {
            let is = |wanted: &str| {
                program.contains(wanted) && !word(start).contains(' ')
                    || program.starts_with("the ") && program.contains(wanted)
            };
            match (word(start + 1), word(start + 2)) {
                ("acl", kind) if is("consul") => {
                    return self.consul_acl(Kind::named(kind), word(start + 3), all.get(start + 4..)?);
                }
                ("setup", "consul") if is("nomad") => self.setup(&all[start + 3..]),
                ("job", "run") if is("nomad") => self.run_job(&all[start + 3..]),
                ("run", _) if is("nomad") => self.run_job(&all[start + 2..]),
                ("acl" | "write" | "policy", _) if is("nomad") || is("vault") => self.mark_foreign(&all[start..]),
                _ if program == "curl" => return self.curl(&all[start + 1..]),
                _ => continue,
            }
            return Some(String::new());
        }
        None
    }

    /// A flag's value, which may be `@file` or `-`.
    fn data(&mut self, value: &str) -> String {
        value
            .strip_prefix('@')
            .or((value == "-").then_some("-"))
            .map_or_else(|| value.to_owned(), |it| self.contents(it))
    }

    fn consul_acl(&mut self, kind: Option<Kind>, verb: &str, arguments: &[String]) -> Option<String> {
        let (flags, words) = flags(arguments);
        let (kind, mut body) = (kind?, json!({}));
        let known = || ACL_FLAGS.split_whitespace().chain(SWITCHES.split_whitespace());
        let is_refused = |flag: &&str| {
            unknown::within(flag).is_none() && !known().any(|it| it == flag.trim_start_matches("append-"))
        };
        if let Some(flag) =
            flags.iter().map(|(flag, _)| *flag).find(is_refused).filter(|_| ["create", "update"].contains(&verb))
        {
            let reason = format!("`consul` has no flag -{flag}, and would do nothing; {}", suggest(flag, known()));
            self.reader.unread(&self.at, Subject::Acl, reason);
            return None;
        }
        for &(flag, value) in &flags {
            let mut add = |key: &str, item: Value| body[key] = [values::items(&body[key]), &[item]].concat().into();
            let (first, second) = value.split_once(':').unwrap_or((value, ""));
            match flag.trim_start_matches("append-") {
                "policy-name" | "policy-id" => add("policies", value.into()),
                "role-name" | "role-id" => add("roles", value.into()),
                "service-identity" => add("service_identities", first.into()),
                "node-identity" => add("node_identities", first.into()),
                "templated-policy" => add("templated_policies", json!({ "template_name": value })),
                "var" => {
                    let last = body["templated_policies"].as_array_mut().and_then(|list| list.last_mut());
                    last.into_iter().for_each(|last| last["template_variables"] = json!({ first: second }));
                }
                "rules" | "config" => body[flag] = self.data(value).into(),
                "method" => body["auth_method"] = value.into(),
                "secret" => body["secret_id"] = value.into(),
                "accessor" | "accessor-id" => body["id"] = value.into(),
                "bind-vars" => body["bind_vars"] = json!({ "name": value.split_once('=').unwrap_or_default().1 }),
                _ => body[flag] = value.into(),
            }
        }
        if verb == "create" && body["bind-type"].is_null() {
            body["bind-type"] = "service".into();
        }
        body["namespace_rules"] = namespace_rules(&body);
        let name = if kind == Kind::Token {
            format!("made at {}", self.at.line) + &text(&body["description"])
        } else {
            text(&body["name"])
        };
        let mut body = acl::from_settings(kind, &body);
        // A token or an address in a variable changes nothing, but other unknown flags might.
        let is_connection = |what: &&str| regex!("(?i)token|addr|opt|arg|flag|auth|tls|cert").is_match(what);
        if let Some(what) = words.iter().filter_map(|word| unknown::within(word)).find(|what| !is_connection(what)) {
            body["name"] = unknown::value(what);
        }
        match verb {
            "create" => {
                if kind == Kind::Token {
                    body["name"] = name.as_str().into();
                }
                self.reader.drafts.create(kind, &body, &self.at, self.origin);
            }
            "update" => self.reader.drafts.update(kind, &body, &overwritten(kind, &flags), &self.at, self.origin),
            "delete" => {
                self.reader.assume(&self.at, "this deletion is taken to be clean-up, and is not rehearsed");
                return None;
            }
            "read" if !name.is_empty() => {}
            _ => return None,
        }
        Some(acl::id_of(kind, &name))
    }

    fn setup(&mut self, arguments: &[String]) {
        let (flags, _) = flags(arguments);
        let get = |wanted| flags.iter().find(|(flag, _)| *flag == wanted).map(|(_, value)| *value);
        if get("cleanup").is_none() {
            let url = get("jwks-url").unwrap_or("http://localhost:4646/.well-known/jwks.json");
            let ca = get("jwks-ca-file").map(|_| unknown::mark("a CA file"));
            stock::define_setup(self.reader, url, ca.as_deref(), &self.at, self.origin);
        }
    }

    fn run_job(&mut self, arguments: &[String]) {
        let (flags, words) = flags(arguments);
        let from_environment =
            self.variables.iter().filter_map(|(name, it)| Some((name.strip_prefix("NOMAD_VAR_")?, it.first()?)));
        let mut variables: Map<_, _> =
            from_environment.map(|(name, (_, value))| (name.to_owned(), json!(value))).collect();
        for (flag, value) in flags {
            match (flag, self.reader.files.find(&self.folder, value)) {
                ("var", _) => {
                    variables.extend(value.split_once('=').map(|(name, value)| (name.to_owned(), value.into())))
                }
                ("var-file", Some(path)) => variables.extend(terraform::read_values(self.reader, &path)),
                _ => {}
            }
        }
        if let Some(job) = words.last().and_then(|file| self.open(file).ok()).filter(|_| !variables.is_empty()) {
            nomad::read_deployed_job(self.reader, &job, variables);
        }
    }

    fn mark_foreign(&mut self, arguments: &[String]) {
        let names =
            arguments.iter().map(|argument| argument.rsplit_once('@').map_or(argument.as_str(), |(_, name)| name));
        for name in names {
            self.written.remove(name.trim_start_matches("./"));
            self.reader.foreign.extend(self.reader.files.find(&self.folder, name).filter(|_| name.contains('.')));
        }
    }

    fn curl(&mut self, arguments: &[String]) -> Option<String> {
        let url = arguments.iter().find(|argument| argument.contains("/v1/acl/"))?;
        if arguments
            .iter()
            .any(|it| regex!("(?i)^x-nomad-token|^[^ {]*(:4646|nomad_addr)|^⟦the variable nomad_addr").is_match(it))
        {
            self.mark_foreign(arguments);
            return None;
        }
        let sends = regex!("^(?:-d|--data(?:-binary|-raw|-ascii)?|--json|(-T|--upload-file))(?:=|$)|^-d");
        let (index, flag) = arguments.iter().enumerate().find_map(|(index, it)| Some((index, sends.captures(it)?)))?;
        let attached = Some(&arguments[index][flag[0].len()..]).filter(|it| !it.is_empty());
        let value = attached.or(arguments.get(index + 1).map(String::as_str))?;
        let body = if flag.get(1).is_some() { self.contents(value) } else { self.data(value) };
        define_request(self.reader, url, &body, &self.at, self.origin)
    }
}

/// The grants that `update` overwrites: all of a role's under `-no-merge`, and those of a token that it sets unmerged.
fn overwritten(kind: Kind, flags: &[(&str, &str)]) -> Vec<&'static str> {
    let is_on = |switch: &str| flags.iter().any(|(flag, value)| values::same_key(flag, switch) && *value != "false");
    let setters = ["policy-", "role-", "service-identity", "node-identity", "templated-policy"];
    let overwrites = |(list, setter): &(&str, &str)| match kind {
        Kind::Token => flags.iter().any(|(flag, _)| flag.starts_with(setter)) && !is_on(&format!("merge-{list}")),
        _ => is_on("no-merge"),
    };
    GRANTS.into_iter().zip(setters).filter(overwrites).map(|(list, _)| list).collect()
}

fn namespace_rules(flags: &Value) -> Value {
    let namespace = &flags["namespace-rule-bind-namespace"];
    let rule = json!([{ "selector": flags["namespace-rule-selector"], "bind_namespace": namespace }]);
    if namespace.is_null() { Value::Null } else { rule }
}

/// Defines what a request with this body to this URL creates, and gives its id.
pub(crate) fn define_request(
    reader: &mut Reader,
    url: &str,
    body: &str,
    at: &Position,
    origin: Origin,
) -> Option<String> {
    let path = url.split_once("/v1/acl/")?.1.split('?').next()?;
    let (resource, id) = path.split_once('/').unwrap_or((path, ""));
    let named = Kind::named(resource);
    named.map(drop).or(unknown::within(resource).map(drop))?;
    let parsed = unknown::parse_json(body);
    let kind = named.or_else(|| Kind::of_body(parsed.as_ref().ok()?));
    let (Ok(mut body @ Value::Object(_)), Some(kind)) = (parsed, kind) else {
        let what = unknown::within(body).unwrap_or("a body that is not one JSON object").to_owned();
        if named != Some(Kind::Token) {
            reader.drafts.unfollowed.push((named, Located { value: what, at: at.clone() }));
        }
        return None;
    };
    if id.is_empty() || kind == Kind::Method {
        reader.drafts.create(kind, &body, at, origin);
    } else {
        body["id"] = id.into();
        reader.drafts.update(kind, &body, &GRANTS, at, origin);
    }
    Some(acl::id_of(kind, &text(member(&body, "name"))))
}
