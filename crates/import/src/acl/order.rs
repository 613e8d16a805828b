//! The order in which objects are created.

use std::collections::{BTreeMap, HashMap, VecDeque};

use understudy_scenario::Located;

use super::{Kind, Origin};
use crate::Object;

type Name = (Kind, String);

fn name(kind: Kind, name: &str) -> Name {
    (kind, name.to_lowercase())
}

impl Object {
    fn provides(&self) -> Name {
        match self {
            Self::Policy(policy) => name(Kind::Policy, &policy.name),
            Self::Role(role) => name(Kind::Role, &role.name),
            Self::Token(_) => name(Kind::Token, ""),
            Self::Method(method) => name(Kind::Method, &method.name),
            Self::Rule(_) => name(Kind::Rule, ""),
        }
    }

    pub(super) fn needs(&self) -> Vec<Name> {
        match self {
            Self::Role(role) => role.policies.iter().map(|link| name(Kind::Policy, &link.name)).collect(),
            Self::Token(token) => {
                let policies = token.grants.policies.iter().map(|policy| name(Kind::Policy, policy));
                policies.chain(token.grants.roles.iter().map(|role| name(Kind::Role, role))).collect()
            }
            Self::Rule(rule) => vec![name(Kind::Method, &rule.auth_method)],
            Self::Policy(_) | Self::Method(_) => Vec::new(),
        }
    }
}

/// A script keeps its own order, right or wrong. Nothing says which of two runs first, so each waits for what another
/// will create.
pub(super) fn of_creation(objects: Vec<(Origin, Located<Object>)>) -> Vec<Located<Object>> {
    let (mut queues, mut pending) = (BTreeMap::<_, VecDeque<_>>::new(), HashMap::new());
    for (origin, object) in objects {
        let queue = (origin, Some(object.provides().0).filter(|_| !matches!(origin, Origin::Sequence(_))));
        pending.insert(object.provides(), queue);
        queues.entry(queue).or_default().push_back(object);
    }
    let mut ordered = Vec::new();
    let mut is_stuck = false;
    while !queues.is_empty() {
        let before = ordered.len();
        for (own, queue) in &mut queues {
            while let Some(object) = queue.pop_front_if(|next: &mut Located<Object>| {
                let waits = next.needs().iter().any(|need| pending.get(need).is_some_and(|other| other != own));
                std::mem::take(&mut is_stuck) || !waits
            }) {
                pending.remove(&object.provides());
                ordered.push(object);
            }
        }
        queues.retain(|_, queue| !queue.is_empty());
        is_stuck = ordered.len() == before;
    }
    ordered
}
