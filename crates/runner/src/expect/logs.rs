//! Expectations on the log of calls, the fakes' journals and the keyring.

use understudy_nomad::KeyState;
use understudy_orchestrator::Caller;
use understudy_scenario::action::{ExpectCalls, ExpectKeys, ExpectRequests};

use super::summarise;
use crate::{Session, Stop, session::is_refused_as, stop::ensure};

impl Session {
    pub(super) fn expect_calls(&self, expect: &ExpectCalls) -> Result<String, Stop> {
        let calls = self.record.calls.iter().filter(|call| call.caller != Caller::Scenario);
        let on_path: Vec<_> =
            calls.filter(|call| expect.path.as_ref().is_none_or(|it| call.path.contains(it))).collect();
        let matching = on_path.iter().filter(|call| {
            expect.with.is_none_or(|with| with == self.holding(&call.token, call.workload.as_deref()))
                && expect.refused.as_ref().is_none_or(|it| call.is_refused() && is_refused_as(&call.answer, it))
        });
        let describe = |call: &&std::sync::Arc<understudy_orchestrator::Call>| {
            let endpoint = call.path.split("/_nomad").next().unwrap_or_default();
            format!("{} {endpoint} with {}: {}", call.method, self.label(&call.token), call.answer)
        };
        check_count("calls", expect.count, matching.map(describe).collect(), on_path.iter().map(describe).collect())
    }

    pub(super) fn expect_requests(&self, expect: &ExpectRequests) -> Result<String, Stop> {
        let fake = expect.fake.as_deref().unwrap_or("nomad");
        let mut entries = match expect.ever {
            true => self.fake(fake)?.journal().entries(),
            false => self.record.requests.iter().filter(|(name, _)| name == fake).map(|(_, it)| it.clone()).collect(),
        };
        entries
            .retain(|it| expect.route.as_ref().is_none_or(|route| format!("{}?{}", it.path, it.query).contains(route)));
        let matching = entries.iter().filter(|entry| {
            expect.status.is_none_or(|status| entry.status == Some(status))
                && expect.because.as_ref().is_none_or(|text| entry.note.as_ref().is_some_and(|it| it.contains(text)))
        });
        let describe = |entry: &understudy_sim::Entry| {
            let outcome = entry.status.map(|status| status.to_string()).or(entry.fault.map(str::to_owned));
            let note = entry.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            format!("{} {}: {}{note}", entry.method, entry.path, outcome.unwrap_or_default())
        };
        check_count("requests", expect.count, matching.map(describe).collect(), entries.iter().map(describe).collect())
    }

    pub(super) async fn expect_keys(&self, expect: &ExpectKeys) -> Result<String, Stop> {
        let keys = self.keys();
        let in_state = |state| keys.iter().filter(|(_, it)| *it == state).map(|(name, _)| name.to_string()).collect();
        let served = match expect.served {
            Some(_) => self.key_names(&self.jwks(None).await?),
            None => Vec::new(),
        };
        let observed =
            keys.iter().map(|(name, state)| format!("{name} {}", state.name())).collect::<Vec<_>>().join(", ");
        for (kind, wanted, mut found) in [
            ("active", expect.active.clone().map(|key| vec![key]), in_state(KeyState::Active)),
            ("prepublished", expect.prepublished.clone(), in_state(KeyState::Prepublished)),
            ("served", expect.served.clone(), served),
        ] {
            let Some(wanted) = wanted else { continue };
            let mut wanted: Vec<_> = wanted.iter().map(|key| key.to_uppercase()).collect();
            [&mut wanted, &mut found].into_iter().for_each(|keys| keys.sort());
            ensure(wanted == found, format!("{wanted:?} to be {kind}"), &observed)?;
        }
        Ok(observed)
    }
}

/// With no `count`, at least one. A failure also shows the near misses.
fn check_count(noun: &str, count: Option<usize>, matching: Vec<String>, near: Vec<String>) -> Result<String, Stop> {
    let holds = count.map_or(!matching.is_empty(), |count| count == matching.len());
    let expected = count.map_or_else(|| format!("some such {noun}"), |count| format!("{count} such {noun}"));
    let (found, shown) = (matching.len(), if matching.is_empty() && !holds { near } else { matching });
    let examples = if shown.is_empty() { String::new() } else { format!(" (seen: {})", summarise(shown)) };
    ensure(holds, expected, format!("{found} such {noun}{examples}"))
}
