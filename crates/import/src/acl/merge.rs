//! Joins what the forms found: updates with their objects, bare files with the names that lack one, copies with
//! their originals.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};
use understudy_binding::ANONYMOUS_ACCESSOR;
use understudy_scenario::Located;

use super::{Draft, GRANTS, Kind, Origin, id_of, objects, order, stock};
use crate::{
    Object, Subject,
    reader::Reader,
    unknown,
    values::{self, items, text},
};

const ANONYMOUS: [&str; 2] = ["anonymous", ANONYMOUS_ACCESSOR];

impl Draft {
    pub(super) fn name(&self) -> String {
        text(&self.body["name"])
    }

    pub(super) fn is_anonymous(&self) -> bool {
        self.kind == Kind::Token && self.ids().iter().any(|id| ANONYMOUS.contains(&id.as_str()))
    }

    /// Everything by which another object may refer to this one.
    fn ids(&self) -> Vec<String> {
        let given = ["id", "accessorid"].into_iter().filter_map(|key| self.body.get(key)).map(text);
        given.chain(self.body.get("name").map(|_| id_of(self.kind, &self.name()))).collect()
    }

    /// Two drafts with one identity are the same object.
    fn identity(&self) -> (Kind, Vec<String>) {
        let fields: &[&str] = match self.kind {
            Kind::Rule => &["authmethod", "selector", "bindtype", "bindname", "bindvars"],
            Kind::Token => &["description", "policies", "roles", "id"],
            _ => &["name", "namespace"],
        };
        let part = |field: &&str| match (*field, text(&self.body[field]).trim()) {
            ("namespace", "default") => String::new(),
            ("id", "") => text(&self.body["accessorid"]),
            (_, part) => part.to_owned(),
        };
        (self.kind, fields.iter().map(part).collect())
    }
}

pub(crate) fn finish(reader: &mut Reader) {
    let (updates, mut drafts): (Vec<_>, Vec<_>) =
        std::mem::take(&mut reader.drafts.all).into_iter().partition(|draft| draft.is_update);
    let foreign = &reader.drafts.foreign_methods;
    drafts.retain(|draft| draft.body.is_object() && !foreign.contains(&text(&draft.body["authmethod"])));
    report_unfollowed(reader, &drafts);
    apply_updates(reader, &mut drafts, updates);
    adopt_bare_configs(reader, &mut drafts);
    adopt_bare_policies(reader, &mut drafts);
    drop_idle_policies(&mut drafts);
    let linkable = drafts.iter().filter(|draft| matches!(draft.kind, Kind::Policy | Kind::Role));
    let names = linkable.flat_map(|draft| draft.ids().into_iter().map(|id| (id, draft.name()))).collect();
    drafts.sort_by_key(|draft| draft.origin == Origin::Standalone);
    let (mut made, mut first) = (Vec::<(Origin, Located<Object>)>::new(), HashMap::new());
    for (index, draft) in drafts.iter().enumerate() {
        let earlier = first.get(&draft.identity()).map(|index: &usize| &made[*index]);
        if draft.origin == Origin::Standalone && earlier.is_some_and(|(origin, _)| *origin != Origin::Standalone) {
            continue;
        }
        let Some(value) = objects::convert(reader, draft, &names, index) else { continue };
        match earlier {
            Some((_, earlier)) if objects::agree(earlier, &value) => {}
            Some((_, earlier)) if earlier.at.file() != draft.at.file() || draft.origin == Origin::Declared => {
                let reason = format!("{value} is defined otherwise at {}; check one environment at a time", earlier.at);
                reader.unread(&draft.at, Subject::Acl, reason);
            }
            _ => {
                first.insert(draft.identity(), made.len());
                made.push((draft.origin, Located { value, at: draft.at.clone() }));
            }
        }
    }
    stock::add_built_in_policies(&mut made);
    reader.found.objects = order::of_creation(made);
}

/// A request whose file is not known is taken to send the bodies that stand beside it.
fn report_unfollowed(reader: &mut Reader, drafts: &[Draft]) {
    let standalone: HashSet<_> = drafts.iter().filter(|it| it.origin == Origin::Standalone).map(|it| it.kind).collect();
    for (kind, Located { value: what, at }) in std::mem::take(&mut reader.drafts.unfollowed) {
        if what.contains("a file named by") && kind.map_or(!standalone.is_empty(), |kind| standalone.contains(&kind)) {
            reader.assume(&at, "this request cannot be followed; it is taken to send the JSON bodies in the folder");
        } else {
            reader.depends(&at, Subject::Acl, "this request", &what);
        }
    }
}

fn apply_updates(reader: &mut Reader, drafts: &mut Vec<Draft>, updates: Vec<Draft>) {
    let mut by_id: HashMap<_, _> =
        drafts.iter().enumerate().flat_map(|(index, it)| it.ids().into_iter().map(move |id| (id, index))).collect();
    for mut update in updates {
        if update.is_anonymous() {
            update.body["id"] = ANONYMOUS[0].into();
        }
        let same_rule = |it: &Draft| ["bindtype", "bindname"].iter().all(|key| it.body[key] == update.body[key]);
        let target = match update.kind {
            Kind::Rule => drafts.iter().position(|draft| draft.kind == Kind::Rule && same_rule(draft)),
            _ => update.ids().iter().find_map(|id| by_id.get(id).copied()),
        };
        match target {
            Some(index) => {
                update.overwrites.iter().for_each(|list| drafts[index].body[list] = Value::Null);
                for (key, value) in values::members(&update.body).into_iter().filter(|(key, _)| key != "id") {
                    let field = &mut drafts[index].body[&key];
                    let adds = GRANTS.contains(&key.as_str());
                    *field = if adds { [items(field), items(&value)].concat().into() } else { value };
                }
            }
            None if update.is_anonymous() || update.body.get("name").is_some() => {
                by_id.extend(update.ids().into_iter().map(|id| (id, drafts.len())));
                drafts.push(update);
            }
            None if update.kind == Kind::Token => {}
            None => {
                let reason = format!("it changes a {} by an id that the files do not give", update.kind.word());
                reader.unread(&update.at, Subject::Acl, reason);
            }
        }
    }
}

/// A policy that no workload or Nomad agent can come to hold decides nothing, so a gap in it is not worth a report.
/// Those of Consul's own agents often name hosts that only an apply knows.
fn drop_idle_policies(drafts: &mut Vec<Draft>) {
    let matters = |it: &&Draft| {
        it.kind == Kind::Role || it.is_anonymous() || it.body.to_string().to_lowercase().contains("nomad")
    };
    let links = drafts.iter().filter(matters).flat_map(|draft| items(&draft.body["policies"]));
    let links: HashSet<_> = links.map(|link| text(link.get("name").or(link.get("id")).unwrap_or(link))).collect();
    let known: HashSet<_> = drafts.iter().flat_map(|draft| draft.ids().into_iter().chain([draft.name()])).collect();
    let dangles = links.iter().any(|link| !known.contains(link) && !stock::is_built_in(link));
    if !dangles && !drafts.iter().any(|draft| draft.body["bindtype"] == "policy") {
        drafts.retain(|draft| {
            let gap = unknown::first(&draft.body["rules"]).or(unknown::first(&draft.body["name"]));
            let is_linked = || draft.ids().into_iter().chain([draft.name()]).any(|id| links.contains(&id));
            draft.kind != Kind::Policy
                || gap.is_none_or(|what| what.contains("missing file") || unknown::is_limit(what))
                || is_linked()
        });
    }
}

fn names_of(drafts: &[Draft], kind: Kind) -> HashSet<String> {
    drafts.iter().filter(|draft| draft.kind == kind).map(|draft| draft.name().to_lowercase()).collect()
}

/// The name among `wanted` that a file's stem suggests, or else the only one for the only file.
fn name_for(stem: &str, files: usize, wanted: &BTreeSet<String>) -> Option<String> {
    let suggested = wanted.iter().filter(|name| stem.replace('_', "-").contains(&name.replace('_', "-")));
    let only = wanted.first().filter(|_| files == 1 && wanted.len() == 1);
    suggested.max_by_key(|name| name.len()).or(only).cloned()
}

fn adopt_bare_configs(reader: &mut Reader, drafts: &mut Vec<Draft>) {
    let defined = names_of(drafts, Kind::Method);
    let of_rules =
        drafts.iter().filter_map(|draft| draft.body["authmethod"].as_str().filter(|_| draft.kind == Kind::Rule));
    let mut wanted: BTreeSet<_> =
        of_rules.map(str::to_owned).filter(|it| !defined.contains(&it.to_lowercase())).collect();
    if wanted.is_empty() && defined.is_empty() {
        wanted.insert(stock::METHOD.to_owned());
    }
    let bare = std::mem::take(&mut reader.drafts.bare_configs);
    for (stem, Located { value, at }) in &bare {
        match name_for(stem, bare.len(), &wanted) {
            Some(name) => {
                reader.assume(at, format!("no command names these settings; they are taken for auth method `{name}`"));
                let body = json!({ "name": name, "type": "jwt", "config": value });
                drafts.push(Draft::new(Kind::Method, &body, at, Origin::Standalone));
            }
            None if wanted.is_empty() => reader.assume(at, "no command names these settings, so they are left out"),
            None => reader.unread(at, Subject::Acl, "no command says which auth method these settings belong to"),
        }
    }
}

fn adopt_bare_policies(reader: &mut Reader, drafts: &mut Vec<Draft>) {
    let defined = names_of(drafts, Kind::Policy);
    let links = drafts.iter().flat_map(|draft| items(&draft.body["policies"]));
    let wanted =
        links.map(|link| text(link.get("name").unwrap_or(link))).filter(|name| unknown::within(name).is_none());
    let wanted = wanted.filter(|name| !defined.contains(&name.to_lowercase()) && !stock::is_built_in(name)).collect();
    let bare = std::mem::take(&mut reader.drafts.bare_policies);
    for (stem, Located { value, at }) in &bare {
        let name = name_for(stem, bare.len(), &wanted);
        name.iter()
            .for_each(|name| reader.assume(at, format!("no command names this file; it is taken for policy `{name}`")));
        if name.is_some() || !defined.contains(&stem.to_lowercase()) {
            let name =
                name.unwrap_or_else(|| format!("{}-{}", regex!("[^A-Za-z0-9]").replace_all(stem, "-"), drafts.len()));
            let body: Value = json!({ "name": name, "rules": value });
            drafts.push(Draft::new(Kind::Policy, &body, at, Origin::Standalone));
        }
    }
}
