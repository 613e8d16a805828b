//! An evaluated block, whichever syntax it came from.

use serde_json::{Map, Value};

use crate::values::{self, same_key};

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub line: usize,
    /// Each with its line.
    pub attributes: Vec<(String, Value, usize)>,
    pub blocks: Vec<Block>,
    /// Kinds of `dynamic` blocks that could not be expanded, each with what it depends on. A placeholder has no kind.
    pub unexpanded: Vec<(String, String)>,
}

/// `wanted` lists a key's spellings in HCL and in Nomad's JSON, such as `group|TaskGroups`.
fn is_one_of(key: &str, wanted: &str) -> bool {
    wanted.split('|').any(|wanted| same_key(key, wanted))
}

impl Block {
    pub fn attribute(&self, key: &str) -> Option<(&Value, usize)> {
        let found = self.attributes.iter().rfind(|(name, value, _)| is_one_of(name, key) && !value.is_null());
        found.map(|(_, value, line)| (value, *line))
    }

    pub fn get(&self, key: &str) -> &Value {
        self.attribute(key).map_or(&Value::Null, |(value, _)| value)
    }

    /// `None` if absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        Some(values::text(self.get(key))).filter(|text| !text.is_empty())
    }

    pub fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Self> {
        self.blocks.iter().filter(move |block| is_one_of(&block.kind, kind))
    }

    pub fn has(&self, kind: &str) -> bool {
        self.blocks(kind).next().is_some()
    }

    /// The blocks of a kind that takes a name, which is a label, a `Name`, or in HCL's JSON syntax a key.
    pub fn named<'a>(&'a self, kind: &'a str) -> Vec<(String, &'a Self)> {
        let name = |block: &Self| block.labels.first().cloned().or(block.text("ID")).or(block.text("Name"));
        let each = self.blocks(kind).flat_map(|block| match name(block) {
            Some(name) => vec![(name, block)],
            None => block.blocks.iter().map(|inner| (inner.kind.clone(), inner)).collect(),
        });
        each.collect()
    }

    /// The attributes, and a list for each kind of inner block, as Terraform shows a resource.
    pub fn to_value(&self) -> Value {
        let mut members: Map<_, _> = self.attributes.iter().map(|(key, it, _)| (key.clone(), it.clone())).collect();
        for block in &self.blocks {
            if let Value::Array(list) = members.entry(&block.kind).or_insert(Value::Array(Vec::new())) {
                list.push(block.to_value());
            }
        }
        members.extend(self.unexpanded.iter().map(|(kind, what)| (kind.clone(), crate::unknown::value(what))));
        members.into()
    }
}
