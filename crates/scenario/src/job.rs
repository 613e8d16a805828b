//! A Nomad job, as far as Consul can tell one from another.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;

use crate::{
    Duration, Read, Template,
    shorthand::{self, FromWord, Short},
};

/// A job. One with a single group may give that group's `count`, `consul`, `services` and `tasks` directly.
#[apply(record)]
pub struct Job {
    /// Nomad's id for the job; by default its name in the file.
    pub id: Option<String>,
    /// The Nomad namespace; by default `default`.
    pub namespace: Option<String>,
    /// By default `service`.
    #[serde(rename = "type")]
    pub kind: Option<JobType>,
    pub groups: BTreeMap<String, Group>,
    pub count: Option<u32>,
    pub consul: Option<ConsulBlock>,
    #[serde(deserialize_with = "shorthand::list")]
    #[schemars(with = "Vec<Short<Service>>")]
    pub services: Vec<Service>,
    pub tasks: BTreeMap<String, Task>,
}

#[apply(choice)]
pub enum JobType {
    Service,
    Batch,
    /// Runs as a child job, `<id>/periodic-<time>`.
    Periodic,
    /// Runs as a child job, `<id>/dispatch-<time>-<hex>`.
    Dispatched,
}

/// A task group. One without tasks gets an idle task named `main`.
#[apply(record)]
pub struct Group {
    /// How many allocations run; by default 1.
    pub count: Option<u32>,
    pub consul: Option<ConsulBlock>,
    #[serde(deserialize_with = "shorthand::list")]
    #[schemars(with = "Vec<Short<Service>>")]
    pub services: Vec<Service>,
    pub tasks: BTreeMap<String, Task>,
}

#[apply(record)]
pub struct Task {
    pub consul: Option<ConsulBlock>,
    /// `identity` blocks. The one named `consul_default` logs in to Consul.
    pub identities: Vec<Identity>,
    /// Template texts, such as `'{{ key "app/config" }}'`. Their `key`, `ls`, `service` and `services` reads are made.
    pub templates: Vec<Template>,
    #[serde(deserialize_with = "shorthand::list")]
    #[schemars(with = "Vec<Short<Service>>")]
    pub services: Vec<Service>,
}

/// A `consul` block. From Nomad 1.10 a task gets the servers' default identity only with one, even an empty one.
#[apply(record)]
pub struct ConsulBlock {
    /// Becomes the claim `consul_namespace`.
    pub namespace: Option<String>,
}

/// A `service` block, or just its name.
#[apply(record)]
pub struct Service {
    pub name: String,
    /// The port's label.
    pub port: Option<String>,
    /// By default `consul`.
    pub provider: Option<Provider>,
    pub tags: Vec<String>,
    /// Overrides the servers' `service_identity`.
    pub identity: Option<Identity>,
}

#[apply(choice)]
pub enum Provider {
    Consul,
    Nomad,
}

/// An `identity` block, or a server's default for one.
#[apply(record)]
pub struct Identity {
    /// Only a task's identities have a name of their own.
    pub name: Option<String>,
    pub aud: Vec<String>,
    /// Without it the JWT has no `exp` and is never renewed.
    pub ttl: Option<Duration>,
}

impl Job {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub(crate) fn has_inline_group(&self) -> bool {
        self.count.is_some() || self.consul.is_some() || !self.services.is_empty() || !self.tasks.is_empty()
    }

    /// The job's groups with the shorthands written out. A single inline group is named `app`.
    pub fn all_groups(&self) -> BTreeMap<String, Group> {
        let Self { mut groups, count, consul, services, tasks, .. } = self.clone();
        if groups.is_empty() {
            groups.insert("app".to_owned(), Group { count, consul, services, tasks });
        }
        for group in groups.values_mut().filter(|group| group.tasks.is_empty()) {
            group.tasks.insert("main".to_owned(), Task::default());
        }
        groups
    }
}

impl Group {
    /// The group's own services, then those of each task, with that task's name.
    pub fn all_services(&self) -> impl Iterator<Item = (Option<&str>, &Service)> {
        let of_tasks = self.tasks.iter().flat_map(|(name, task)| task.services.iter().map(|it| (Some(&**name), it)));
        self.services.iter().map(|service| (None, service)).chain(of_tasks)
    }
}

impl Task {
    /// The name of the identity with which a task logs in to Consul.
    pub const CONSUL_IDENTITY: &str = "consul_default";

    pub fn consul_identity(&self) -> Option<&Identity> {
        self.identities.iter().find(|identity| identity.name.as_deref() == Some(Self::CONSUL_IDENTITY))
    }

    /// What the templates read, each once.
    pub fn reads(&self) -> Vec<Read> {
        let reads: std::collections::BTreeSet<_> = self.templates.iter().flat_map(Template::reads).collect();
        reads.into_iter().collect()
    }
}

impl Service {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn uses_consul(&self) -> bool {
        self.provider != Some(Provider::Nomad)
    }
}

impl FromWord for Service {
    fn from_word<E>(word: &str) -> Result<Self, E> {
        Ok(Self::named(word))
    }
}
