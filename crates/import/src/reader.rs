//! Decides what each file is, and gathers what the readers of each form find.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::bytes;
use understudy_scenario::{Located, Position};

use crate::{
    Configuration, Encoding, Listing, Subject, Unread, acl, ansible,
    document::Document,
    files::{self, Files, file_name},
    hcl::loose,
    json, nomad, shell, terraform, unknown, values,
};

pub(crate) struct Reader<'a> {
    pub files: &'a Files,
    pub variables: &'a BTreeMap<String, String>,
    pub found: Configuration,
    pub drafts: acl::Drafts,
    pub nomad: nomad::Drafts,
    /// Texts that scripts and tasks write to files.
    pub written: Vec<Document>,
    /// What Ansible puts on hosts, by its path there.
    pub installed: HashMap<String, Document>,
    /// Files that belong to Vault or to Nomad's own ACLs, whose objects look like Consul's.
    pub foreign: HashSet<PathBuf>,
    /// Scripts that another has called.
    pub followed: HashSet<PathBuf>,
    said: HashSet<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Terraform,
    Script,
    Makefile,
    Yaml,
    /// HCL or JSON, perhaps as a template.
    Data,
    /// Read only to see whether it is a script, or manages ACLs in a language that is not read.
    Other,
}

fn form(path: &Path) -> Option<Form> {
    let name = file_name(path).to_lowercase();
    let bare = regex!(r"\.(j2|jinja2?|tpl|tmpl|tftpl|template|in|erb)$").replace(&name, "");
    let extension = bare.rsplit_once('.').map_or("", |(_, extension)| extension);
    Some(match extension {
        _ if name.starts_with("._") || name == ".terraform.lock.hcl" => return None,
        _ if matches!(&*bare, "makefile" | "gnumakefile") => Form::Makefile,
        _ if name.ends_with(".tfvars.json") || name.ends_with(".pkr.hcl") => return None,
        "tf" | "tofu" => Form::Terraform,
        "sh" | "bash" | "zsh" | "ksh" => Form::Script,
        "mk" => Form::Makefile,
        "yml" | "yaml" => Form::Yaml,
        "hcl" | "nomad" | "json" | "jsonl" | "policy" => Form::Data,
        "" | "conf" if bare != name => Form::Data,
        "" | "service" | "env" | "conf" | "py" | "rb" | "go" | "ts" | "js" | "ps1" | "bat" | "nix" | "sls" | "pp" => {
            Form::Other
        }
        _ if bare != name => Form::Data,
        _ => return None,
    })
}

/// Scripts, YAML and JSON hold all sorts of things, so one that cannot be read matters only if it names ours.
fn is_unrelated(path: &Path) -> bool {
    // Where there are zero bytes, the words may be spelt in a way that this cannot see.
    static OURS: LazyLock<bytes::Regex> = LazyLock::new(|| {
        let words = r#"(?i-u)\x00|consul|nomad|bind_?type|claimmappings|taskgroups|"(rules|policies)"\s*:"#;
        bytes::Regex::new(words).expect("the pattern is valid")
    });
    let is_general =
        matches!(form(path), Some(Form::Script | Form::Yaml)) || path.extension().is_some_and(|it| it == "json");
    is_general && files::skim(path).is_some_and(|bytes| !OURS.is_match(&bytes))
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a Files, variables: &'a BTreeMap<String, String>) -> Self {
        let (found, drafts, nomad, written, installed, foreign, followed, said) = Default::default();
        Self { files, variables, found, drafts, nomad, written, installed, foreign, followed, said }
    }

    pub fn read(mut self, listing: Option<&Listing>) -> Configuration {
        let documents = self.open_all();
        let of = |wanted| documents.iter().filter(|(form, _)| *form == wanted).map(|(_, it)| it).collect::<Vec<_>>();
        // These name other files, and so say what those mean.
        terraform::read(&mut self, &of(Form::Terraform));
        ansible::read(&mut self, &of(Form::Yaml), &[of(Form::Data), of(Form::Script)].concat());
        shell::read(&mut self, &of(Form::Script), &of(Form::Makefile));
        for document in of(Form::Data) {
            match self.files.renderings(&document.path).as_slice() {
                [] => self.read_data(document),
                texts => texts.iter().for_each(|text| self.read_data(&document.filled(text))),
            }
        }
        for document in std::mem::take(&mut self.written) {
            nomad::read_environment(&mut self, &document);
            if form(&document.path) == Some(Form::Data) {
                self.read_data(&document);
            }
        }
        of(Form::Other).into_iter().for_each(|document| self.read_other_language(document));
        for (_, document) in &documents {
            nomad::read_environment(&mut self, document);
        }
        listing.inspect(|listing| acl::read_listing(&mut self, listing));
        acl::finish(&mut self);
        nomad::finish(&mut self);
        self.found.unused_variables = self.variables.keys().filter(|it| !self.files.mention(it)).cloned().collect();
        self.found
    }

    fn open_all(&mut self) -> Vec<(Form, Document)> {
        let mut documents = Vec::new();
        for path in &self.files.paths {
            // A single file was chosen by the user, whatever its name.
            let Some(form) = form(path).or((self.files.paths.len() == 1).then_some(Form::Data)) else { continue };
            match self.files.open(path) {
                Ok(document) if form == Form::Other && regex!(r"^#!.*sh\b").is_match(&document.text) => {
                    documents.push((Form::Script, document));
                }
                Ok(document) => documents.push((form, document)),
                Err(_) if form == Form::Other => {}
                Err(_) if self.files.paths.len() > 1 && is_unrelated(path) => {}
                Err(reason) => self.unread(&self.files.position(path), Subject::Anything, reason),
            }
        }
        documents
    }

    fn read_data(&mut self, document: &Document) {
        let text = &*document.text;
        if self.foreign.contains(&document.path) || text.trim().is_empty() {
            return;
        }
        if regex!(r#"(?m)^\s*job\s+("|[\w\[{$])"#).is_match(text) {
            return nomad::read_job_file(self, document);
        }
        if file_name(&document.path).contains(".json") || regex!(r#"^\s*(\{\s*"|\[\s*[{\[])"#).is_match(text) {
            return self.read_json(document);
        }
        match loose::parse(&unknown::mark_placeholders(text)) {
            Ok(body) if acl::is_policy(&body) => acl::read_bare_policy(self, document),
            Ok(body) => nomad::read_agent_file(self, document, &body),
            Err(_) if acl::mentions_policy_rule(text) => acl::read_bare_policy(self, document),
            Err(error) => self.unparsed(document, error.line, &format!("it is not valid HCL: {}", error.reason)),
        }
    }

    fn read_json(&mut self, document: &Document) {
        let marked = document.filled(&unknown::mark_placeholders(&document.text));
        let as_template = |error| match json::is_limit(&error) {
            true => Err(error),
            false => unknown::parse_json(&marked.text).map(|it| vec![it]).or(Err(error)),
        };
        let values = match json::parse_stream(&document.text).or_else(as_template) {
            Ok(values) => values,
            Err(error) if json::is_limit(&error) => return self.unparsed(document, 0, &error.to_string()),
            Err(error) => {
                let reason = format!("it is not valid JSON, so Consul and Nomad would refuse it too: {error}");
                return self.unparsed(document, error.line(), &reason);
            }
        };
        let Some(value) = values.first() else { return };
        let has = |key| !values::member(value, key).is_null();
        if has("format_version") && (has("values") || has("planned_values")) {
            terraform::read_shown(self, document, value);
        } else if has("resource") && document.text.contains("consul_acl_") {
            let reason = "Terraform's JSON syntax is not read; check the output of `terraform show -json` instead";
            self.unread(&document.at(0), Subject::Acl, reason);
        } else if nomad::is_json_job(value) {
            nomad::read_json_job(self, document);
        } else if acl::read_bodies(self, document, &values) {
            if self.files.with_mark.borrow().contains(&document.path) {
                self.misencoded(document, Encoding::JsonWithMark);
            }
        } else {
            match loose::parse(&marked.text) {
                Ok(body) if acl::is_policy(&body) => acl::read_bare_policy(self, document),
                Ok(body) => nomad::read_agent_file(self, document, &body),
                Err(_) => {}
            }
        }
    }

    /// Reports a file that does not parse, unless nothing in it speaks of Consul's ACLs or of Nomad.
    pub fn unparsed(&mut self, document: &Document, line: usize, reason: &str) {
        let acl = regex!(
            r#"(?i)consul_acl_|consul_(auth_method|binding_rule|policy|role)|nomad-setup/consul|"(bind_?(type|name)|claimmappings|jwksurl|boundaudiences|authmethod)"\s*:|"rules"\s*:\s*"|"policies"\s*:\s*\[\s*\{\s*"(name|id)""#
        );
        let nomad = regex!(
            r#"(?mi)(service|task)_(identity|auth_method)|^\s*"?consul"?\s*[:=]?\s*\{|^\s*"?(server|client)"?\s*[:=]?\s*\{[^}]*\benabled"?\s*[:=]|"TaskGroups"|"Job"\s*:"#
        );
        let text = &*document.text;
        let subject = match (acl.is_match(text) || shell::manages_acls(text), nomad.is_match(text)) {
            (true, false) => Subject::Acl,
            (_, true) => Subject::Anything,
            _ if regex!(r"[\[{(]{32}").is_match(text) => Subject::Anything,
            _ if regex!("nest|limit").is_match(reason) && !is_unrelated(&document.path) => Subject::Anything,
            _ if self.files.paths.len() == 1 || file_name(&document.path).contains(".nomad") => Subject::Anything,
            _ => return,
        };
        self.unread(&document.at(line), subject, reason);
    }

    fn read_other_language(&mut self, document: &Document) {
        let library = regex!(r"consul\.(New)?Acl(AuthMethod|BindingRule)|consul_acl_(auth_method|binding_rule)");
        if shell::manages_acls(&document.text) || library.is_match(&document.text) {
            let reason = "it manages Consul's ACLs in a language that is not read; use --from-consul";
            self.unread(&document.at(0), Subject::Acl, reason);
        }
    }

    pub fn unread(&mut self, at: &Position, subject: Subject, reason: impl Into<String>) {
        let reason = reason.into();
        if self.said.insert((at.to_string(), reason.clone())) {
            self.found.unread.push(Unread { at: at.clone(), subject, reason });
        }
    }

    /// Reports that `thing` cannot be read, since `what` is not known.
    pub fn depends(&mut self, at: &Position, subject: Subject, thing: &str, what: &str) {
        let reason = if unknown::is_limit(what) {
            format!("{thing} depends on {what}")
        } else if what.starts_with("value.") {
            format!("Terraform takes `${{{what}}}` in {thing} for a reference of its own; write `$${{{what}}}`")
        } else {
            format!("{thing} depends on {what}, which the files do not settle")
        };
        self.unread(at, subject, reason);
    }

    pub fn misencoded(&mut self, document: &Document, value: Encoding) {
        self.found.misencoded.push(Located { value, at: document.at(1) });
    }

    pub fn assume(&mut self, at: &Position, assumption: impl Into<String>) {
        let value = assumption.into();
        if self.said.insert((at.to_string(), value.clone())) {
            self.found.assumptions.push(Located { value, at: at.clone() });
        }
    }
}
