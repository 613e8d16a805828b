//! A step: one action, and the keys that may stand beside it.

use std::fmt;

use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        self, DeserializeSeed, IntoDeserializer, MapAccess, Visitor,
        value::{MapAccessDeserializer, MapDeserializer},
    },
};
use serde_json::Value;
use understudy_binding::Refusal;

use crate::{
    Action, Duration, Located, Requires,
    shorthand::{FromWord, Short},
};

pub(crate) const MODIFIERS: [&str; 6] = ["note", "requires", "as", "agent", "refused", "timeout"];

/// One action, with optional keys beside it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// A line of the story, printed before the step.
    pub note: Option<String>,
    #[serde(flatten)]
    pub action: Action,
    pub requires: Option<Requires>,
    /// Whose token the step uses; by default `management`.
    #[serde(rename = "as")]
    #[schemars(with = "Option<Short<Actor>>")]
    pub actor: Option<Actor>,
    /// The Consul agent that the step talks to; by default the first server.
    pub agent: Option<String>,
    /// The step must be refused, in this way. Without it a refusal fails the scenario.
    #[schemars(with = "Option<Short<Refused>>")]
    pub refused: Option<Refused>,
    /// How long a request may take and an expectation may poll, in real time.
    pub timeout: Option<Duration>,
    /// It comes from a set-up section, not from `steps`.
    #[serde(skip)]
    pub is_setup: bool,
}

/// A token by its name, or the one that a workload holds.
#[apply(record)]
pub struct Actor {
    pub token: Option<String>,
    pub service: Option<String>,
    pub task: Option<String>,
    /// Needed only when several jobs have such a service or task.
    pub job: Option<String>,
}

/// How something is refused: a kind, or a map of which every part must hold.
#[apply(record)]
pub struct Refused {
    pub kind: Option<Refusal>,
    pub status: Option<u16>,
    /// A part of the answer's text. Kinds hold across releases; texts may not.
    pub says: Option<String>,
}

impl Step {
    pub fn new(action: Action) -> Self {
        let (note, requires, actor, agent, refused, timeout) = Default::default();
        Self { note, action, requires, actor, agent, refused, timeout, is_setup: false }
    }

    /// Whether the step can fail on what it sees, and so counts as an expectation.
    pub fn expects(&self) -> bool {
        self.refused.is_some() || self.action.expects()
    }
}

impl From<Action> for Located<Step> {
    fn from(action: Action) -> Self {
        Step::new(action).into()
    }
}

/// The step on one line, without its note.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.action.to_string())?;
        let beside = serde_json::json!({ "as": self.actor, "agent": self.agent, "refused": self.refused });
        for (key, value) in beside.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let word = value.as_object().filter(|map| map.len() == 1).and_then(|map| map.values().next());
            write!(f, ", {key} {}", brief(word.unwrap_or(value)))?;
        }
        Ok(())
    }
}

/// A value in YAML's flow style, without quotes or the middle of long texts.
pub(crate) fn brief(value: &Value) -> String {
    match value {
        Value::String(text) if text.len() > 90 || text.contains('\n') => "…".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(brief).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}: {}", brief(value))).collect();
            format!("{{{}}}", members.join(", "))
        }
        other => other.to_string(),
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a refusal")?;
        self.kind.iter().try_for_each(|kind| write!(f, " of kind {kind}"))?;
        self.status.iter().try_for_each(|status| write!(f, " with status {status}"))?;
        self.says.iter().try_for_each(|text| write!(f, " that says {text:?}"))
    }
}

impl FromWord for Actor {
    fn from_word<E>(word: &str) -> Result<Self, E> {
        Ok(Self { token: Some(word.to_owned()), ..Self::default() })
    }
}

impl FromWord for Refused {
    fn from_word<E: de::Error>(word: &str) -> Result<Self, E> {
        Ok(Self { kind: Some(Refusal::deserialize(word.into_deserializer())?), ..Self::default() })
    }
}

// Written out because `flatten` would lose the position of every error inside a step.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `deploy: { job: web }` or `stop: {}`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let (mut note, mut requires, mut actor, mut agent, mut refused, mut timeout) = Default::default();
        let mut action: Option<Action> = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "note" => note = map.next_value()?,
                "requires" => requires = map.next_value()?,
                "as" => actor = Some(map.next_value::<Short<_>>()?.0),
                "agent" => agent = map.next_value()?,
                "refused" => refused = Some(map.next_value::<Short<_>>()?.0),
                "timeout" => timeout = map.next_value()?,
                _ => {
                    let entry = Entry { key: Some(&key), map: &mut map };
                    if let Some(first) = action.replace(Action::deserialize(MapAccessDeserializer::new(entry))?) {
                        let first = first.name();
                        return Err(de::Error::custom(format!("`{first}` and `{key}` each need their own `- `")));
                    }
                }
            }
        }
        let action = action.ok_or_else(|| de::Error::custom("this step has no action, such as `deploy`"))?;
        Ok(Step { note, action, requires, actor, agent, refused, timeout, is_setup: false })
    }
}

/// A key that was already read, and the map that still holds its value.
struct Entry<'a, A> {
    key: Option<&'a str>,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        self.key.take().map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(OrEmpty(seed))
    }
}

/// Reads `stop:` as `stop: {}`.
struct OrEmpty<S>(S);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for OrEmpty<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for OrEmpty<S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step's members")
    }

    fn visit_none<E: de::Error>(self) -> Result<S::Value, E> {
        self.0.deserialize(MapDeserializer::new(std::iter::empty::<(&str, &str)>()))
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(deserializer)
    }
}
