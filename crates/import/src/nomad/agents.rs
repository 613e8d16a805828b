//! Agent files. Those of one folder merge, and each counts only for the kind of agent that reads it.

use std::path::PathBuf;

use understudy_scenario::{Located, Position};

use crate::{
    Agents, Object, Subject, document::Document, files::file_name, hcl::Block, reader::Reader, unknown, values,
};

const SERVER: usize = 0;
const CLIENT: usize = 1;

pub(super) struct AgentFile {
    path: PathBuf,
    /// Whether it turns the server on, and the client.
    enables: [bool; 2],
    settings: Agents,
    secret: Option<String>,
}

pub(crate) fn read_agent_file(reader: &mut Reader, document: &Document, body: &Block) {
    let at = |line, word| document.at_word(line, word);
    if let Some((_, line)) =
        body.blocks("acl").filter_map(|acl| acl.attribute("default_policy")).find(|it| it.0 == "allow")
    {
        reader.found.allows_by_default = Some(at(line, "default_policy"));
    }
    let mut tokens = body.blocks("acl").flat_map(|acl| acl.blocks("tokens"));
    reader.found.has_default_token |= tokens.any(|tokens| tokens.text("default").is_some());
    let is_enabled = |block: &Block| block.attribute("enabled").is_some_and(|(it, _)| values::flag(it) != Some(false));
    let enables = ["server", "client"].map(|kind| body.blocks(kind).any(is_enabled));
    let tls: Vec<_> =
        body.blocks("tls").filter(|tls| tls.attribute("http|rpc|verify_https_client").is_some()).collect();
    let consul: Vec<_> =
        body.blocks("consul").filter(|it| it.text("name").is_none_or(|name| name == "default")).collect();
    // consul-template and its relatives have a `consul` block too.
    if enables == [false; 2] && (tls.is_empty() && consul.is_empty() || body.has("template|exec|task|nomad")) {
        return;
    }
    let in_comment = regex!(r"(?im)^\s*(?:#|//)\s*nomad (?:version:? )?v?(\d+\.\d+(?:\.\d+)?)(?:[ ,;:)]|\.?$)");
    if let Some(found) = in_comment.captures(&document.text).filter(|_| reader.found.release.is_none()) {
        let at = document.at(document.line_of(found.get_match().end() - 1));
        reader.found.release = Some(Located { value: found[1].to_owned(), at });
    }
    let mut gaps = Vec::new();
    let mut setting = |blocks: &[&Block], key: &'static str, decides: bool| {
        let (value, line) = blocks.iter().rev().find_map(|block| block.attribute(key))?;
        let gap = unknown::first(value).filter(|_| decides).map(|what| (at(line, key), key, what.to_owned()));
        let is_known = gap.is_none();
        gaps.extend(gap);
        Some(Located { value: values::text(value), at: at(line, key) }).filter(|text| is_known && !text.is_empty())
    };
    let flag = |text: Option<Located<String>>| {
        text.and_then(|it| Some(Located { value: values::flag(&it.value.into())?, at: it.at }))
    };
    let mut settings = Agents {
        at: consul.first().map_or_else(|| document.at(1), |block| at(block.line, "consul")),
        service_auth_method: setting(&consul, "service_auth_method", true),
        task_auth_method: setting(&consul, "task_auth_method", true),
        use_client_consul_token: flag(setting(&consul, "use_client_consul_token", true)),
        oidc_issuer: setting(&body.blocks("server").collect::<Vec<_>>(), "oidc_issuer", false),
        https: flag(setting(&tls, "http", false)),
        verify_https_client: flag(setting(&tls, "verify_https_client", false)),
        ca_file: setting(&tls, "ca_file", false),
        ..Agents::default()
    };
    for (kind, field) in
        [("service_identity", &mut settings.service_identity), ("task_identity", &mut settings.task_identity)]
    {
        if let Some(block) = consul.iter().flat_map(|consul| consul.blocks(kind)).last() {
            match super::identity(block) {
                Ok(value) => *field = Some(Located { value, at: at(block.line, kind) }),
                Err(what) => gaps.push((at(block.line, kind), kind, what)),
            }
        }
    }
    for (block, (_, what)) in consul.iter().flat_map(|block| block.unexpanded.iter().map(move |it| (block, it))) {
        if !regex!("placeholder (if|else|end|range|with)$").is_match(what) {
            gaps.push((at(block.line, "consul"), "consul", what.clone()));
        }
    }
    gaps.iter().for_each(|(at, key, what)| reader.depends(at, Subject::Agents, &format!("`{key}`"), what));
    let secret = consul.iter().rev().find_map(|block| block.text("token"));
    reader.nomad.agent_files.push(AgentFile { path: document.path.clone(), enables, settings, secret });
}

/// A file that turns neither on belongs to the kind in its name, or else to the nearest files that do.
fn kinds(file: &AgentFile, all: &[AgentFile]) -> [bool; 2] {
    let named = ["server", "client"].map(|kind| file_name(&file.path).contains(kind));
    let of_folder =
        |folder| [SERVER, CLIENT].map(|kind| all.iter().any(|it| it.enables[kind] && it.path.starts_with(folder)));
    let nearest = file.path.ancestors().map(of_folder);
    let runs_both = all.iter().any(|other| other.enables == [true; 2]);
    let own = [file.enables, if runs_both { [false; 2] } else { named }];
    own.into_iter().chain(nearest).find(|kinds| *kinds != [false; 2]).unwrap_or([true; 2])
}

pub(super) fn merge(reader: &mut Reader) {
    let files = std::mem::take(&mut reader.nomad.agent_files);
    let kinds: Vec<_> = files.iter().map(|file| kinds(file, &files)).collect();
    let [servers, clients] = [SERVER, CLIENT].map(|kind| {
        let own: Vec<_> = files.iter().zip(&kinds).filter(|(_, kinds)| kinds[kind]).map(|(file, _)| file).collect();
        let main = own.iter().find(|file| file.enables[kind]).or(own.first())?;
        let mut merged = Agents { at: main.settings.at.clone(), ..Agents::default() };
        own.iter().for_each(|file| merged.absorb(&file.settings, reader));
        let secret = own.iter().rev().find_map(|file| file.secret.as_deref());
        merged.token = token_of(reader, kind, secret);
        merged.token_in_environment = reader.nomad.token_in_environment;
        Some(merged)
    });
    reader.found.client_token = clients.as_ref().map_or_else(|| token_of(reader, CLIENT, None), |it| it.token.clone());
    (reader.found.servers, reader.found.clients) = (servers, clients);
}

impl Agents {
    fn absorb(&mut self, later: &Self, reader: &mut Reader) {
        fn take<T: Clone + PartialEq>(
            own: &mut Option<Located<T>>,
            later: &Option<Located<T>>,
        ) -> Option<[Position; 2]> {
            let later = later.as_ref()?;
            own.replace(later.clone()).filter(|earlier| earlier != later).map(|earlier| [earlier.at, later.at.clone()])
        }
        let overridden = [
            take(&mut self.service_identity, &later.service_identity),
            take(&mut self.task_identity, &later.task_identity),
            take(&mut self.service_auth_method, &later.service_auth_method),
            take(&mut self.task_auth_method, &later.task_auth_method),
        ];
        for [earlier, later] in overridden.into_iter().flatten() {
            reader.assume(&later, format!("this setting is taken to override the one at {earlier}"));
        }
        take(&mut self.use_client_consul_token, &later.use_client_consul_token);
        take(&mut self.oidc_issuer, &later.oidc_issuer);
        take(&mut self.https, &later.https);
        take(&mut self.verify_https_client, &later.verify_https_client);
        take(&mut self.ca_file, &later.ca_file);
    }
}

/// The token with the agents' secret, or else the only one whose description or policies say that it is theirs.
fn token_of(reader: &Reader, kind: usize, secret: Option<&str>) -> Option<String> {
    if let Some((_, name)) = reader.drafts.token_names.iter().find(|(known, _)| Some(known.as_str()) == secret) {
        return Some(name.clone());
    }
    let tokens = reader.found.objects.iter().filter_map(|object| match &object.value {
        Object::Token(token) if !token.grants.policies.is_empty() || !token.grants.roles.is_empty() => Some(token),
        _ => None,
    });
    let (own, other) = if kind == SERVER { ("server", "client") } else { ("client", "server") };
    let ranked = tokens.filter(|token| token.grants.name != "anonymous").filter_map(|token| {
        let words = [std::slice::from_ref(&token.label), &token.grants.policies, &token.grants.roles]
            .concat()
            .join(" ")
            .to_lowercase();
        let is_theirs = regex!(r"nomad[ _-]?(agent|client|server|node|token|$)|for nomad").is_match(&words)
            && !regex!("consul[ _-](agent|client|server)|task|workload|autoscal").is_match(&words);
        let is_for_both = token.label.to_lowercase().contains("agent") || !words.contains(other);
        (is_theirs && (words.contains(own) || is_for_both)).then(|| (words.contains(own), token))
    });
    ranked.max_by_key(|(is_exact, _)| *is_exact).map(|(_, token)| token.grants.name.clone())
}
