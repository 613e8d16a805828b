//! A provider's conditional access statement.

use serde_json::{Value, json};
use understudy_selector::{Seen, Trace};

use super::Refusal;
use crate::{Status, directory::Registered};

/// Returns a warning for the journal, or nothing to add.
pub(super) fn check(registered: &Registered, claims: Value) -> Result<&'static str, Status> {
    let (text, data) = (&registered.provider.conditional_access, json!({"jwt_claims": claims}));
    let trace = match registered.condition.trace(&data) {
        Ok(trace) => trace,
        Err(error) if error.is_rejection() => {
            return Err(Refusal::Condition.because(format!("cannot be evaluated {error}")));
        }
        Err(error) => return Err(Status::new(501, format!("the fake cannot evaluate this condition {error}"))),
    };
    if !trace.holds {
        let reasons: Vec<_> = trace.deciding().into_iter().map(|trace| explain(text, trace)).collect();
        return Err(Refusal::Condition.because(reasons.join("; ")));
    }
    Ok(match registered.condition.relies_on_absence(&data) {
        true => "; the condition held only because a claim that it names is absent",
        false => "",
    })
}

fn explain(text: &str, trace: &Trace) -> String {
    let verdict = format!("`{}` is {}", text.get(trace.span.clone()).unwrap_or(text), trace.holds);
    match &trace.seen {
        Some(Seen::Absent) => format!("{verdict}: the token has no such claim"),
        Some(Seen::Value(value)) => format!("{verdict}: the claim is {value}"),
        None => verdict,
    }
}
