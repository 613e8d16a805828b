//! One self-contained page. It has no script, and its policy forbids every request.

mod chapter;
mod sequence;
mod timeline;

use std::cmp::Reverse;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use understudy_events::{Failure, Kind, Outcome, Played, Run};

use self::chapter::Chapter;
use crate::console::counted;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// When much has failed, the reader opens the rest one by one.
const MOST_OPEN: usize = 5;

pub fn page(run: &Run) -> String {
    let mut scenarios: Vec<_> = run.scenarios.iter().collect();
    scenarios.sort_by_key(|played| Reverse(played.outcome));
    let outcomes = [Outcome::Error, Outcome::Failed, Outcome::Passed, Outcome::Skipped];
    let counts: Vec<_> = outcomes.into_iter().map(|it| (it, run.count(it))).filter(|(_, count)| *count > 0).collect();
    let is_open = |index: usize, played: &Played| {
        scenarios.len() == 1 || (index < MOST_OPEN && played.outcome >= Outcome::Failed)
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Without an icon of its own, a browser would ask the server for one.
                link rel="icon" href="data:,";
                title { "Understudy: " (run.outcome().name()) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "Understudy" }
                    @for (outcome, count) in counts { span.badge.(outcome.name()) { (count) " " (outcome.name()) } }
                    span.faint {
                        @if let Some((consul, runtime)) = run.consul.as_ref().zip(run.runtime.as_ref()) {
                            "Consul " (consul) " as a " (runtime) " · "
                        }
                        "seed " (run.seed) " · " (format!("{:.2} s", run.seconds))
                    }
                }
                @if scenarios.len() > 1 { (summary(&scenarios)) }
                main {
                    @for (index, played) in scenarios.iter().enumerate() {
                        details.scenario open[is_open(index, played)] { (scenario(index, played)) }
                    }
                }
            }
        }
    };
    page.into_string()
}

fn summary(scenarios: &[&Played]) -> Markup {
    html! {
        nav aria-label="All scenarios" { ul {
            @for (index, played) in scenarios.iter().enumerate() {
                li.(played.outcome.name()) {
                    span.sign role="img" aria-label=(played.outcome.name()) { (sign(played.outcome)) }
                    a href={ "#scenario-" (index) } { (played.name) }
                    @if played.outcome >= Outcome::Failed { span.cause { (played.cause().unwrap_or_default()) } }
                }
            }
        } }
    }
}

fn sign(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "✓",
        Outcome::Skipped => "–",
        Outcome::Failed => "✕",
        Outcome::Error => "!",
    }
}

fn scenario(index: usize, played: &Played) -> Markup {
    let chapters = chapter::split(played);
    let failed_step = format!("failed-step-{index}");
    html! {
        summary {
            h2 { (played.name) }
            span.badge.(played.outcome.name()) { (played.outcome.name()) }
            span.faint {
                @if !played.nomad.is_empty() { "Nomad " (played.nomad) " · " }
                (counted(played.expectations, "expectation")) " held · " (format!("{:.2} s", played.seconds))
            }
        }
        // A link to something inside a closed `details` opens it.
        div.body id={ "scenario-" (index) } {
            p { (played.about) }
            @if let Some(reason) = &played.reason { pre.verdict.(played.outcome.name()) { (reason) } }
            @if let Some(it) = &played.failure { (failure(it, &chapters, &failed_step)) }
            p.faint { "Replay: " code { (played.replay) } }
            (timeline::draw(&chapters))
            (sequence::draw(&chapters, &failed_step))
        }
    }
}

fn failure(failure: &Failure, chapters: &[Chapter], anchor: &str) -> Markup {
    let gist = chapters.iter().flat_map(|it| &it.events).rev().find_map(|event| match &event.kind {
        Kind::Explained { summary, explanation, .. } if failure.explanation.as_ref() == Some(explanation) => {
            Some(summary)
        }
        _ => None,
    });
    html! {
        section.verdict.failed {
            @if let Some(chapter) = chapters.last() {
                h3 { a href={ "#" (anchor) } { (chapter.title()) " failed" } " " code { (chapter.text) } }
            }
            dl {
                dt { "Expected" } dd { (failure.expected) }
                dt { "Observed" } dd { (failure.observed) }
                dt { "Where" } dd { (failure.file) @if failure.line > 0 { ":" (failure.line) } }
                @if let Some(explanation) = &failure.explanation {
                    dt { "Why" }
                    dd {
                        @if let Some(gist) = gist { b { (gist) } }
                        details open[gist.is_none()] { summary { "The remedy, and each check of the login" } pre { (explanation) } }
                    }
                }
            }
        }
    }
}
