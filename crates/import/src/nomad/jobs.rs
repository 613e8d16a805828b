//! Jobs, in HCL and in JSON.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use understudy_scenario::{ConsulBlock, Group, Identity, Job, JobType, Located, Provider, Service, Task, Template};

use crate::{
    JobFile, Place, Subject,
    document::Document,
    files::file_name,
    hcl::{Block, Dialect, Module, Parsed, Shared, loose},
    json,
    reader::Reader,
    terraform, unknown,
    values::{self, member},
};

const MOST_WORKLOADS: usize = 10_000;

pub(crate) fn is_json_job(value: &Value) -> bool {
    member(value, "TaskGroups").is_array() || member(value, "Job").is_object()
}

pub(crate) fn read_json_job(reader: &mut Reader, document: &Document) {
    match loose::parse(&document.text) {
        Ok(body) if body.has("Job") => read_jobs(reader, document, &body),
        Ok(body) => read_jobs(
            reader,
            document,
            &Block { blocks: vec![Block { kind: "job".to_owned(), line: 1, ..body }], ..Block::default() },
        ),
        Err(error) => reader.unread(&document.at(error.line), Subject::Job, error.reason),
    }
}

/// A job that nothing in the folder submits. A variable file of the same stem beside it is taken to be its own.
pub(crate) fn read_job_file(reader: &mut Reader, document: &Document) {
    if reader.nomad.deployed.contains(&document.path) {
        return;
    }
    let name = file_name(&document.path);
    let stem = name.split('.').next().unwrap_or_default();
    let beside =
        ["vars", "vars.hcl", "nomad.vars", "nomadvars"].map(|it| document.folder().join(format!("{stem}.{it}")));
    let mut variables = Map::new();
    for path in beside.iter().filter(|path| document.text.contains("var.") && path.is_file()) {
        reader.assume(&reader.files.position(path), format!("this is taken for the variable file of {name}"));
        variables.extend(terraform::read_values(reader, path));
    }
    read_hcl_job(reader, document, variables);
}

pub(crate) fn read_deployed_job(reader: &mut Reader, document: &Document, variables: Map<String, Value>) {
    reader.nomad.deployed.insert(document.path.clone());
    match unknown::whole(&(*document.text).into()) {
        Some(what) => reader.depends(&document.at(0), Subject::Job, "this job", what),
        None if document.text.trim_start().starts_with('{') => {
            match json::parse(&document.text).err().filter(json::is_limit) {
                Some(error) => reader.unread(&document.at(0), Subject::Job, error.to_string()),
                None => read_json_job(reader, document),
            }
        }
        None => read_hcl_job(reader, document, variables),
    }
}

fn read_hcl_job(reader: &mut Reader, document: &Document, mut variables: Map<String, Value>) {
    variables.extend(reader.variables.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
    // Levant and Nomad Pack fill `[[ ]]`. An unknown that stands bare must become a string to parse.
    let is_pack = document.text.contains("[[") && !document.text.contains("left_delimiter");
    let marked = regex!(r"\[\[-? .*? -?\]\]|\[\[\..*?\]\]").replace_all(&document.text, |it: &regex::Captures| {
        if is_pack { unknown::mark("a placeholder in [[ ]]") } else { it[0].to_owned() }
    });
    let quoted = regex!(r"(?m)^(\s*(?:\w+\s*=|job)\s*)(⟦[^⟧]*⟧)").replace_all(&marked, "$1\"$2\"");
    match Parsed::new(&document.filled(&quoted)) {
        Ok(parsed) => {
            let (shared, files) = (Shared::new(reader.files), [parsed]);
            let body =
                Module::new(&shared, Dialect::Job, &files, variables).evaluate(&files[0].document, &files[0].body);
            read_jobs(reader, &files[0].document, &body);
        }
        Err(error) => reader.unread(&document.at(error.line), Subject::Job, error.reason),
    }
}

fn read_jobs(reader: &mut Reader, document: &Document, body: &Block) {
    for (id, block) in body.named("job") {
        if reader.nomad.workloads > MOST_WORKLOADS {
            return;
        }
        let mut builder = Builder { document, places: BTreeMap::new(), gaps: Vec::new(), meta: Vec::new() };
        let id = builder.known(block, Some(block.text("id").unwrap_or(id))).unwrap_or_default();
        let job = Located { value: builder.job(block), at: document.at_word(block.line, "ob") };
        let (key, next) = ((job.namespace().to_owned(), id.clone()), reader.found.jobs.len());
        if let Some((line, what)) = builder.gaps.first() {
            let thing = if id.contains('⟦') { "this job".to_owned() } else { format!("job `{id}`") };
            reader.depends(&document.at(*line), Subject::Job, &thing, what);
        } else if let Some(earlier) = reader.found.jobs.get(*reader.nomad.jobs.entry(key).or_insert(next)) {
            if earlier.job != job {
                let reason =
                    format!("job `{id}` is defined otherwise at {}; check one of them at a time", earlier.job.at);
                reader.unread(&job.at, Subject::Job, reason);
            }
        } else {
            keep(reader, JobFile { id, job, places: builder.places });
        }
    }
}

/// Past the limit no job is kept, since a rehearsal of the first ones would only delay the refusal.
fn keep(reader: &mut Reader, file: JobFile) {
    reader.nomad.workloads += file.places.len();
    if reader.nomad.workloads <= MOST_WORKLOADS {
        return reader.found.jobs.push(file);
    }
    let reason = format!(
        "with this job there are more than the limit of {MOST_WORKLOADS} tasks and services; check fewer jobs at a time"
    );
    reader.unread(&file.job.at, Subject::Job, reason);
    reader.found.jobs.clear();
}

struct Builder<'a> {
    document: &'a Document,
    places: BTreeMap<Place, understudy_scenario::Position>,
    /// Lines with something that is not known, and what it is.
    gaps: Vec<(usize, String)>,
    /// The `meta` of the job, group and task that are being read.
    meta: Vec<(String, String)>,
}

impl Builder<'_> {
    fn known(&mut self, block: &Block, text: Option<String>) -> Option<String> {
        let what = text
            .as_deref()
            .and_then(|it| unknown::within(it).or(it.contains("{{").then_some("a template's placeholder")));
        self.gaps.extend(what.map(|what| (block.line, what.to_owned())));
        text
    }

    fn enter(&mut self, block: &Block) {
        let meta = block.blocks("meta").map(Block::to_value).chain([block.get("meta").clone()]);
        self.meta.extend(meta.flat_map(|meta| values::members(&meta)).map(|(key, value)| (key, values::text(&value))));
        let matters = |kind: &str| ["group", "task", "service", "identity", "consul", "template"].contains(&kind);
        self.gaps.extend(block.unexpanded.iter().filter(|it| matters(&it.0)).map(|it| (block.line, it.1.clone())));
    }

    fn job(&mut self, block: &Block) -> Job {
        self.enter(block);
        let kind = if block.has("periodic") {
            Some(JobType::Periodic)
        } else if block.has("parameterized|ParameterizedJob") {
            Some(JobType::Dispatched)
        } else {
            block.text("type").is_some_and(|kind| kind.ends_with("batch")).then_some(JobType::Batch)
        };
        let mut groups: BTreeMap<_, _> = block
            .named("group|TaskGroups")
            .into_iter()
            .map(|(name, group)| {
                let tasks = group.named("task|Tasks");
                (name.clone(), self.group(&name, group, tasks))
            })
            .collect();
        // A task outside any group gets a group of its own name.
        for (name, task) in block.named("task") {
            groups.insert(name.clone(), self.group(&name, &Block::default(), vec![(name.clone(), task)]));
        }
        // A gateway is a group with a service and no task.
        if groups.values().any(|group| group.tasks.is_empty() && group.services.is_empty()) || groups.is_empty() {
            self.gaps.push((block.line, "a group or task that it lacks".to_owned()));
        }
        let namespace = self.known(block, block.text("namespace")).filter(|namespace| namespace != "default");
        Job { namespace, kind, groups, ..Job::default() }
    }

    fn group(&mut self, name: &str, block: &Block, tasks: Vec<(String, &Block)>) -> Group {
        self.enter(block);
        let place = Place { group: name.to_owned(), ..Place::default() };
        let tasks = tasks.into_iter().map(|(name, task)| {
            let place = Place { task: self.known(task, Some(name.clone())), ..place.clone() };
            self.places.insert(place.clone(), self.document.at_word(task.line, &name));
            let (outer, task) = (self.meta.len(), self.task(task, &place));
            self.meta.truncate(outer);
            (name, task)
        });
        Group {
            tasks: tasks.collect(),
            consul: self.consul(block),
            services: self.services(block, &place),
            count: None,
        }
    }

    fn consul(&mut self, block: &Block) -> Option<ConsulBlock> {
        let consul = block.blocks("consul").last()?;
        Some(ConsulBlock { namespace: self.known(consul, consul.text("namespace")) })
    }

    fn identity(&mut self, block: &Block) -> Option<Identity> {
        super::identity(block).map_err(|what| self.gaps.push((block.line, what))).ok()
    }

    fn task(&mut self, block: &Block, place: &Place) -> Task {
        self.enter(block);
        let for_consul = block.blocks("identity|Identities").filter(|it| it.get("name") == Task::CONSUL_IDENTITY);
        Task {
            identities: for_consul.filter_map(|identity| self.identity(identity)).collect(),
            templates: block.blocks("template|Templates").map(|template| self.template(template)).collect(),
            consul: self.consul(block),
            services: self.services(block, place),
        }
    }

    fn template(&mut self, block: &Block) -> Template {
        let data = block.get("data|EmbeddedTmpl");
        self.gaps.extend(unknown::whole(data).map(|what| (block.line, what.to_owned())));
        // One that comes from an artifact reads what only the task will know.
        let mut text = block.text("data|EmbeddedTmpl").unwrap_or_else(|| "{{ key .source }}".to_owned());
        for (key, usual) in [("left_delimiter|LeftDelim", "{{"), ("right_delimiter|RightDelim", "}}")] {
            if let Some(own) = block.text(key).filter(|own| own != usual && !values::text(data).is_empty()) {
                text = text.replace(usual, " ").replace(&own, usual);
            }
        }
        Template(text)
    }

    /// The variables that are left in it are those that follow from the job and its allocation.
    fn service_name(&mut self, block: &Block, place: &Place) -> String {
        let unnamed = if place.task.is_some() { "${JOB}-${TASKGROUP}-${TASK}" } else { "${JOB}-${TASKGROUP}" };
        let name = block.text("name").map_or(unnamed.to_owned(), |name| name.replace("${BASE}", unnamed));
        let follows = regex!(
            "^(JOB|TASK|TASKGROUP|NOMAD_((JOB|GROUP|TASK)_NAME|JOB_ID|NAMESPACE|(SHORT_)?ALLOC_ID|ALLOC_INDEX|DC|REGION))$"
        );
        let name = regex!(r"\$\{([^}]*)\}").replace_all(&name, |found: &regex::Captures| {
            let of_meta = |key: &str| self.meta.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
            match found[1].strip_prefix("NOMAD_META_").and_then(of_meta) {
                Some((_, value)) => value.clone(),
                None if follows.is_match(&found[1]) => found[0].to_owned(),
                None => unknown::mark(&format!("the run-time variable {}", &found[1])),
            }
        });
        self.known(block, Some(name.into_owned())).unwrap_or_default()
    }

    fn services(&mut self, owner: &Block, place: &Place) -> Vec<Service> {
        let service = |(index, block): (usize, &Block)| {
            self.places
                .insert(Place { service: Some(index), ..place.clone() }, self.document.at_word(block.line, "ervice"));
            let name = self.service_name(block, place);
            Service {
                name,
                port: block.text("port|PortLabel").filter(|port| unknown::within(port).is_none()),
                provider: self.known(block, block.text("provider")).filter(|it| it == "nomad").map(|_| Provider::Nomad),
                tags: Vec::new(),
                identity: block
                    .blocks("identity")
                    .last()
                    .and_then(|it| self.identity(it))
                    .map(|it| Identity { name: None, ..it }),
            }
        };
        owner.blocks("service|Services").enumerate().map(service).collect()
    }
}
