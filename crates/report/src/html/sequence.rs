//! Who called whom in each step. It is laid out as text, so that it wraps, and can be searched and read aloud.

use maud::{Markup, html};
use understudy_events::Kind;

use super::chapter::{Chapter, Place, elapsed};
use crate::console::counted;

const SCENARIO: &str = "Scenario";
const NOMAD: &str = "Nomad";
const CONSUL: &str = "Consul";
const SAVES: [&str; 3] = ["save_auth_method", "update_auth_method", "save_binding_rule"];
/// Of a longer scenario, the first and the last this many steps are drawn.
const STEPS_AT_EACH_END: usize = 100;
/// A step with more lines keeps this many, the refusals first.
const MOST_LINES_A_STEP: usize = 30;

struct Line<'a> {
    from: &'a str,
    /// A remark has no arrow, and stands at its lane.
    to: Option<&'a str>,
    text: String,
    answer: String,
    tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tone {
    Plain,
    Good,
    Odd,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "passed",
            Self::Odd => "skipped",
            Self::Bad => "failed",
        }
    }
}

pub fn draw(chapters: &[Chapter], failed_step: &str) -> Markup {
    let hidden = STEPS_AT_EACH_END..chapters.len().saturating_sub(STEPS_AT_EACH_END);
    let shown = chapters.iter().enumerate().filter(|(index, it)| !hidden.contains(index) && !it.events.is_empty());
    let shown: Vec<_> = shown.map(|(index, chapter)| (index, chapter, lines(chapter))).collect();
    let lanes = lanes(shown.iter().flat_map(|(_, _, (lines, _))| lines));
    let lane = |name: &str| lanes.iter().position(|lane| *lane == name).unwrap_or_default();
    html! {
        @if !shown.is_empty() {
            h3 { "Sequence" }
            div.sequence style={ "--lanes:" (lanes.len()) } {
                div.lanes { @for name in &lanes { span { b { (name) } } } }
                @for (index, chapter, (lines, left_out)) in &shown {
                    @if !hidden.is_empty() && *index == hidden.end {
                        p.step.faint { (counted(hidden.len(), "step")) " left out; the JSON report has them" }
                    }
                    div.step.failed[chapter.has_failed] id=[chapter.has_failed.then_some(failed_step)] {
                        @if let Some(note) = chapter.note { p { (note) } }
                        b { (chapter.title()) @if chapter.has_failed { " failed" } } " " code { (chapter.text) }
                        @if chapter.start >= 1.0 { " " span.faint { (elapsed(chapter.start)) } }
                    }
                    @for line in lines { (message(line, lane(line.from), line.to.map(lane))) }
                    @if *left_out > 0 { p.remark.faint style="--from:0" { "and " (left_out) " more" } }
                }
            }
        }
    }
}

/// The usual three, as far as they take part, and then the other fakes.
fn lanes<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> Vec<&'a str> {
    let mut lanes = vec![SCENARIO];
    for name in lines.flat_map(|line| [Some(line.from), line.to]).flatten() {
        if !lanes.contains(&name) {
            lanes.push(name);
        }
    }
    lanes.sort_by_key(|lane| [SCENARIO, NOMAD, CONSUL].iter().position(|usual| usual == lane).unwrap_or(usize::MAX));
    lanes
}

fn message(line: &Line, from: usize, to: Option<usize>) -> Markup {
    let Some(to) = to else {
        return html! { p.remark.(line.tone.class()) style={ "--from:" (from) } { (line.text) } };
    };
    html! {
        p.arrow.back[to < from].(line.tone.class()) style={ "--from:" (from.min(to)) ";--span:" (from.abs_diff(to)) } {
            span.aloud { (line.from) " to " (line.to.unwrap_or_default()) ": " }
            (line.text) " " b { (line.answer) }
        }
    }
}

/// A chapter's lines, and how many more there were.
fn lines<'a>(chapter: &Chapter<'a>) -> (Vec<Line<'a>>, usize) {
    // A fake does not know who asks. Consul fetches keys during a login, and when a method or a rule is saved.
    let consul_may_fetch = chapter.place == Place::Setup
        || chapter.text.split(' ').next().is_some_and(|action| SAVES.contains(&action))
        || chapter.events.iter().any(|it| matches!(&it.kind, Kind::Call { request, .. } if request.contains("/login")));
    let asker = if consul_may_fetch { CONSUL } else { SCENARIO };
    let runs = chapter.events.chunk_by(|a, b| is_routine(&a.kind) && is_routine(&b.kind));
    let mut lines: Vec<_> = runs
        .filter_map(|run| match run {
            [only] => line(&only.kind, asker),
            calls => {
                let text = format!("{} routine calls of Nomad's agents", calls.len());
                Some(Line { from: NOMAD, to: Some(CONSUL), text, answer: "200".to_owned(), tone: Tone::Plain })
            }
        })
        .collect();
    let (total, bad) = (lines.len(), lines.iter().filter(|line| line.tone == Tone::Bad).count());
    let (mut room_for_bad, mut room_for_rest) = (MOST_LINES_A_STEP, MOST_LINES_A_STEP.saturating_sub(bad));
    lines.retain(|line| {
        let room = if line.tone == Tone::Bad { &mut room_for_bad } else { &mut room_for_rest };
        std::mem::replace(room, room.saturating_sub(1)) > 0
    });
    let left_out = total - lines.len();
    (lines, left_out)
}

/// Nomad's agents keep their own services and checks in step. That matters only when it is refused.
fn is_routine(kind: &Kind) -> bool {
    matches!(kind, Kind::Call { from, workload: None, status: 200, .. } if from.starts_with("nomad"))
}

fn line<'a>(kind: &'a Kind, asker: &'a str) -> Option<Line<'a>> {
    let remark = |from, tone, text| Line { from, to: None, text, answer: String::new(), tone };
    let tone_of = |is_refused| if is_refused { Tone::Bad } else { Tone::Plain };
    let answer_of = |status: Option<u16>, words: &[&Option<String>]| {
        let status = status.filter(|it| *it > 0).map_or_else(|| "no answer".to_owned(), |it| it.to_string());
        words.iter().copied().flatten().fold(status, |text, word| format!("{text} {word}"))
    };
    Some(match kind {
        Kind::Step { setup: true, text, .. } => remark(SCENARIO, Tone::Plain, text.clone()),
        Kind::Step { .. } | Kind::Holding { token: None, .. } => return None,
        Kind::Call { from, request, token, workload, status, refusal, .. } => {
            let whose = workload.as_ref().map(|workload| format!(" for {workload}")).unwrap_or_default();
            let is_own = workload.as_ref().is_some_and(|workload| token.ends_with(workload));
            Line {
                from: if from.starts_with("nomad") { NOMAD } else { SCENARIO },
                to: Some(CONSUL),
                text: format!("{request}{whose} with {}", if is_own { "its own token" } else { token }),
                answer: answer_of(Some(*status), &[refusal]),
                tone: tone_of(refusal.is_some()),
            }
        }
        Kind::Request { fake, request, status, fault, note } => Line {
            from: asker,
            to: Some(lane_of(fake)),
            text: request.clone(),
            answer: answer_of(*status, &[fault, note]),
            tone: tone_of(fault.is_some() || status.is_none_or(|status| status >= 400)),
        },
        Kind::Held { observed } => remark(SCENARIO, Tone::Good, format!("✓ {observed}")),
        Kind::StepSkipped { reason } => remark(SCENARIO, Tone::Odd, format!("skipped: {reason}")),
        Kind::Note { text } => remark(SCENARIO, Tone::Plain, text.clone()),
        Kind::Key { issuer, key, state } => remark(lane_of(issuer), Tone::Plain, format!("{key} is {state}")),
        Kind::Holding { workload, token: Some(token), .. } => {
            remark(NOMAD, Tone::Plain, format!("{workload} holds {token}"))
        }
        Kind::Allocation { job, status, .. } => {
            remark(NOMAD, tone_of(status == "failed"), format!("an allocation of {job} is {status}"))
        }
        Kind::KeyCache { method, keys } if keys.is_empty() => {
            remark(CONSUL, Tone::Plain, format!("drops the keys of {method}"))
        }
        Kind::KeyCache { method, keys } => {
            remark(CONSUL, Tone::Plain, format!("caches {} for {method}", keys.join(", ")))
        }
        Kind::Explained { workload, summary, .. } => {
            remark(CONSUL, Tone::Bad, format!("refused {workload} because {summary}"))
        }
        Kind::OnBehalf { text } => remark(CONSUL, Tone::Odd, format!("on Consul's behalf: {text}")),
        Kind::Audit { findings } if findings.is_empty() => {
            remark(SCENARIO, Tone::Good, "✓ nothing leaked unexpectedly".to_owned())
        }
        Kind::Audit { findings } => remark(CONSUL, Tone::Bad, counted(findings.len(), "leak")),
    })
}

fn lane_of(fake: &str) -> &str {
    match fake {
        "nomad" => NOMAD,
        "azure" => "Azure",
        "hcp" => "HCP",
        other => other,
    }
}
