//! A play's calls to Consul, without what two plays on one Nomad would not share: ids, times, polling and retries.

use std::collections::{BTreeMap, BTreeSet};

use understudy_events::{Kind, Played};

const DEREGISTER: &str = "PUT /v1/agent/service/deregister";
const LOGOUT: &str = "POST /v1/acl/logout";

/// For each subject, the calls made for it in each of its allocations. The allocations are in no order.
pub type Stories = BTreeMap<String, Vec<Vec<String>>>;

/// Something that real Nomad leaves to chance.
pub struct Race {
    pub reason: &'static str,
    /// Brings a story into one of its possible forms.
    settle: fn(&mut Vec<String>),
}

pub const RACES: &[Race] = &[
    Race {
        reason: "a service is deregistered by the agent's sync loop, which runs beside the hook that logs out",
        settle: |story| {
            let end = story.iter().rposition(|call| !call.starts_with(DEREGISTER) && !call.starts_with(LOGOUT));
            story[end.map_or(0, |last| last + 1)..].sort();
        },
    },
    Race {
        reason: "a full rotation leaves old keys `rekeying` until a background job has run, which a look may or may not catch",
        settle: |story| {
            if story.iter().any(|state| state == "inactive") {
                story.retain(|state| state != "rekeying");
            }
        },
    },
];

pub fn stories(played: &Played) -> Stories {
    let mut sequences: BTreeMap<(String, &str), Vec<String>> = BTreeMap::new();
    let mut of_agents: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    let mut add = |subject, allocation, line: String| {
        let story = sequences.entry((subject, allocation)).or_default();
        // A second login or logout is never a retry.
        let is_retry = story.last() == Some(&line) || (line.starts_with(DEREGISTER) && story.contains(&line));
        if !is_retry || line.starts_with("POST") {
            story.push(line);
        }
    };
    for event in &played.events {
        match &event.kind {
            Kind::Call { from, request, token, workload, allocation, status, .. } if from != "scenario" => {
                let endpoint = request.split('?').next().and_then(|it| it.split("/_nomad-").next()).unwrap_or_default();
                let line = format!("{endpoint} with {token}: {status}");
                let Some((workload, allocation)) = workload.as_ref().zip(allocation.as_deref()) else {
                    of_agents.entry(from.trim_end_matches(char::is_numeric)).or_default().insert(line);
                    continue;
                };
                if endpoint.ends_with("/acl/login") {
                    add("the order of logins".to_owned(), allocation, workload.clone());
                }
                // A template's queries run side by side.
                let is_read = !endpoint.contains("/v1/acl/") && !endpoint.contains("/v1/agent/");
                add(if is_read { format!("{workload}, {endpoint}") } else { workload.clone() }, allocation, line);
            }
            Kind::Key { issuer, key, state } => add(format!("key {key} of {issuer}"), "", state.clone()),
            _ => {}
        }
    }
    // Simulated servers announce themselves only with the first job, so that a story about keys needs no Consul.
    if !of_agents.contains_key("nomad-client-") {
        of_agents.clear();
    }
    let mut stories = Stories::new();
    for ((subject, _), story) in sequences {
        stories.entry(subject).or_default().push(story);
    }
    stories.values_mut().for_each(|all| all.sort());
    let agents = of_agents
        .into_iter()
        .map(|(agent, calls)| (agent.trim_end_matches('-').to_owned(), vec![Vec::from_iter(calls)]));
    stories.into_iter().chain(agents).collect()
}

/// How the stories of one subject differ.
pub struct Difference {
    pub subject: String,
    pub fake: String,
    pub real: String,
    pub race: Option<&'static Race>,
}

pub fn differences(fake: &Stories, real: &Stories) -> Vec<Difference> {
    let subjects: BTreeSet<_> = fake.keys().chain(real.keys()).collect();
    let difference = |subject: &String| {
        let [fake, real] = [fake, real].map(|stories| stories.get(subject).cloned().unwrap_or_default());
        let settled = |race: &Race, stories: &[Vec<String>]| {
            let mut stories = stories.to_vec();
            stories.iter_mut().for_each(race.settle);
            stories.sort();
            stories
        };
        let race = RACES.iter().find(|race| settled(race, &fake) == settled(race, &real));
        let text = |stories: &[Vec<String>]| stories.iter().map(|it| it.join("\n")).collect::<Vec<_>>().join("\n--\n");
        (fake != real).then(|| Difference { subject: subject.clone(), fake: text(&fake), real: text(&real), race })
    };
    subjects.into_iter().filter_map(difference).collect()
}

#[cfg(test)]
mod tests {
    use understudy_events::Event;

    use super::*;

    /// Calls for one service, each as its request and token.
    fn play(allocation: &str, calls: &[(&str, &str)]) -> Stories {
        let event = |(request, token): &(&str, &str)| Event {
            at: 0.0,
            kind: Kind::Call {
                from: "nomad-client-1".to_owned(),
                request: request.replace("ID", &format!("_nomad-task-{allocation}")),
                token: (*token).to_owned(),
                workload: Some("service web/web".to_owned()),
                allocation: Some(allocation.to_owned()),
                status: 200,
                refusal: None,
            },
        };
        stories(&Played { events: calls.iter().map(event).collect(), ..Played::default() })
    }

    #[test]
    fn ids_and_retries_do_not_count_but_tokens_order_and_logins_do() {
        let (login, register) = (("POST /v1/acl/login", "agent"), ("PUT /v1/agent/service/register", "own"));
        let (leave, logout) = (("PUT /v1/agent/service/deregister/ID", "agent"), (LOGOUT, "own"));
        let fake = play("a", &[login, register, leave, logout]);
        let races =
            |calls| differences(&fake, &play("b", calls)).iter().map(|it| it.race.is_some()).collect::<Vec<_>>();
        let cases = [
            (vec![login, register, register, leave, logout, leave], vec![]),
            (vec![login, register, logout, leave], vec![true]),
            (vec![login, register, (leave.0, "own"), logout], vec![false]),
            (vec![register, login, leave, logout], vec![false]),
            (vec![login, login, register, leave, logout], vec![false]),
            (vec![login, register, leave], vec![false]),
        ];
        for (calls, expected) in &cases {
            assert_eq!(&races(calls), expected, "{calls:?}");
        }
    }
}
