//! Rules that would crash or stall a real Consul.

use understudy_selector::{Dialect, ErrorKind, Selector};

use crate::{
    BindingRule,
    template::{self, Template, TemplateError},
};

/// Consul spends about 3 µs on each unit of [`parse_cost`], so this is between two and three seconds.
const MAX_COST: u64 = 900_000;

/// Why a rule must not be sent to a real Consul.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Hazard {
    #[error("its bind name computes, and a division by zero crashes Consul 1.8; use only text and `${{value.NAME}}`")]
    Arithmetic,
    #[error(
        "Consul would take many seconds to parse its selector, since each level of parentheses multiplies the time; \
        balance and flatten them, or split the rule"
    )]
    SlowParse,
}

/// Whether sending `rule` could crash or stall Consul, whether or not Consul would accept it.
pub fn hazard(rule: &BindingRule) -> Option<Hazard> {
    let computes =
        |text: &str| template::may_divide(text) || Template::parse(text).err() == Some(TemplateError::Unsupported);
    if computes(&rule.bind_name) || rule.bind_vars.as_ref().is_some_and(|vars| computes(&vars.name)) {
        return Some(Hazard::Arithmetic);
    }
    // A level costs four times the last when the text parses, and nine times when it does not.
    let is_slow = |growth| parse_cost(&rule.selector, growth) > MAX_COST;
    let is_malformed =
        || Selector::parse(&rule.selector, Dialect::Consul).is_err_and(|error| error.kind == ErrorKind::Syntax);
    (is_slow(4) || (is_slow(9) && is_malformed())).then_some(Hazard::SlowParse)
}

/// Roughly how many bytes go-bexpr's backtracking reads.
fn parse_cost(selector: &str, growth: u64) -> u64 {
    let (mut cost, mut depth, mut quote) = (0_u64, 0_u32, None);
    for byte in selector.bytes() {
        let mut weight = 1;
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'`') => quote = Some(byte),
            // Even an empty group is searched for a test.
            (None, b'(') => (depth, weight) = (depth + 1, 16),
            (None, b')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        cost = cost.saturating_add(growth.saturating_pow(depth).saturating_mul(weight));
    }
    cost
}
