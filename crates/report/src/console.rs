//! Text for a terminal. It holds colour codes, which the printer strips where they do not belong.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use understudy_events::{Event, Failure, Kind, Outcome, Played, Run};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ODD: Style = AnsiColor::Yellow.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();

/// With thousands of allocations, the rest of a step's lines are only counted.
const MOST_LINES_A_STEP: usize = 24;

/// Tells a scenario step by step, as its events come in.
#[derive(Debug, Default)]
pub struct Story {
    /// Also show every call to Consul and every request to a fake.
    pub shows_calls: bool,
    steps: usize,
    lines_in_step: usize,
}

impl Story {
    pub fn new(shows_calls: bool) -> Self {
        Self { shows_calls, ..Self::default() }
    }

    pub fn heading(name: &str, about: &str) -> String {
        format!("{BOLD}{name}{BOLD:#}\n{}", about.lines().map(|line| format!("{line}\n")).collect::<String>())
    }

    pub fn tell(&mut self, events: &[Event]) -> String {
        let mut text = String::new();
        for event in events {
            match &event.kind {
                Kind::Step { setup: true, .. } if !self.shows_calls => self.close_step(&mut text),
                Kind::Step { text: step, note, .. } => {
                    self.close_step(&mut text);
                    self.steps += 1;
                    note.iter().for_each(|note| text += &format!("\n{BOLD}{note}{BOLD:#}\n"));
                    let _ = writeln!(text, "{FAINT}{:>3}{FAINT:#} {step}", self.steps);
                }
                Kind::Audit { findings } if findings.is_empty() => {
                    self.close_step(&mut text);
                    let _ = writeln!(text, "\n    audit: {GOOD}nothing leaked unexpectedly{GOOD:#}");
                }
                other => {
                    let Some(line) = self.detail(other) else { continue };
                    self.lines_in_step += 1;
                    if self.shows_calls || self.lines_in_step <= MOST_LINES_A_STEP {
                        let _ = writeln!(text, "      {}", line.replace('\n', "\n        "));
                    }
                }
            }
        }
        self.close_step(&mut text);
        text
    }

    fn close_step(&mut self, text: &mut String) {
        let hidden = std::mem::take(&mut self.lines_in_step).saturating_sub(MOST_LINES_A_STEP);
        if hidden > 0 && !self.shows_calls {
            let _ = writeln!(text, "      {FAINT}and {hidden} more lines{FAINT:#}");
        }
    }

    fn detail(&self, kind: &Kind) -> Option<String> {
        Some(match kind {
            Kind::Held { observed } => format!("{GOOD}ok{GOOD:#} {FAINT}{observed}{FAINT:#}"),
            Kind::StepSkipped { reason } => format!("{ODD}skipped{ODD:#}: {reason}"),
            Kind::Holding { workload, token: Some(token), .. } => format!("{workload} holds {token}"),
            Kind::Allocation { job, status, .. } if !["running", "complete"].contains(&status.as_str()) => {
                format!("{ODD}an allocation of {job}: {status}{ODD:#}")
            }
            Kind::Key { key, state, .. } if key != "K1" || state != "active" => {
                format!("{key} is {state}")
            }
            Kind::Explained { workload, answer, summary, agrees, .. } => {
                let style = if *agrees { ODD } else { BAD };
                format!("{style}login refused{style:#} for {workload}: {answer}\nbecause {summary}")
            }
            Kind::OnBehalf { text } => format!("{FAINT}on Consul's behalf: {text}{FAINT:#}"),
            Kind::Note { text } => text.clone(),
            Kind::Call { from, request, token, status, refusal, .. }
                if self.shows_calls || (refusal.is_some() && !request.contains("/acl/login") && from != "scenario") =>
            {
                let outcome =
                    refusal.as_ref().map_or_else(|| status.to_string(), |text| format!("{ODD}{status} {text}{ODD:#}"));
                format!("{from}: {request} with {token}: {outcome}")
            }
            Kind::Request { fake, request, status, fault, note } if self.shows_calls || note.is_some() => {
                let parts = [status.map(|status| status.to_string()), fault.clone(), note.clone()];
                format!("{fake} received {request}: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
            Kind::KeyCache { method, keys } if self.shows_calls => {
                format!("Consul holds [{}] for {method}", keys.join(", "))
            }
            _ => return None,
        })
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One line for a scenario that has ended.
pub fn verdict(played: &Played) -> String {
    let style = match played.outcome {
        Outcome::Passed => GOOD,
        Outcome::Skipped => ODD,
        Outcome::Failed | Outcome::Error => BAD,
    };
    let detail = match (&played.reason, played.outcome) {
        (Some(reason), Outcome::Skipped) => reason.clone(),
        _ => format!("{}, {:.2} s", counted(played.expectations, "expectation"), played.seconds),
    };
    format!("{style}{:<7}{style:#} {} {FAINT}({detail}){FAINT:#}\n", played.outcome.name(), played.name)
}

/// What went wrong and how to see it again, without colour; empty if nothing did.
pub fn trouble(played: &Played) -> String {
    let mut text = String::new();
    if let Some(failure) = &played.failure {
        let _ = match failure.line {
            0 => writeln!(text, "  --> {}", failure.file),
            line => writeln!(text, "  --> {}:{line}\n   | {}", failure.file, failure.source),
        };
        text += &mismatch(failure);
    }
    if played.outcome == Outcome::Error {
        played.reason.iter().flat_map(|reason| reason.lines()).for_each(|line| text += &format!("  {line}\n"));
    }
    if played.outcome >= Outcome::Failed {
        let _ = writeln!(text, "  replay:   {}", played.replay);
    }
    text
}

/// What was expected, what was seen, and why.
pub fn mismatch(failure: &Failure) -> String {
    let start = format!("  expected: {}\n  observed: {}\n", failure.expected, failure.observed);
    failure.explanation.iter().flat_map(|it| it.lines()).fold(start, |text, line| text + "    " + line + "\n")
}

pub fn summary(run: &Run) -> String {
    let count = |outcome| run.count(outcome);
    let errors =
        Some(count(Outcome::Error)).filter(|errors| *errors > 0).map(|errors| format!(", {errors} could not run"));
    let consul =
        run.consul.as_ref().zip(run.runtime.as_ref()).map(|(it, runtime)| format!("Consul {it} as a {runtime}"));
    let nomad = match &run.scenarios[..] {
        [only] if run.consul.is_some() && !only.nomad.is_empty() => format!(", Nomad {}", only.nomad),
        _ => String::new(),
    };
    format!(
        "{BOLD}{} passed, {} failed, {} skipped{}{BOLD:#} in {:.2} s ({}{nomad}, seed {})\n",
        count(Outcome::Passed),
        count(Outcome::Failed),
        count(Outcome::Skipped),
        errors.unwrap_or_default(),
        run.seconds,
        consul.as_deref().unwrap_or("no Consul"),
        run.seed,
    )
}
