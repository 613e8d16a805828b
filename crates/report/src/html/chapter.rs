//! A scenario's events, cut at each step. Both drawings count in these.

use understudy_events::{Event, Kind, Outcome, Played};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Setup,
    /// Counted from 1, as on the console.
    Step(usize),
    Audit,
}

pub struct Chapter<'a> {
    pub place: Place,
    pub text: &'a str,
    pub note: Option<&'a str>,
    /// In virtual seconds.
    pub start: f64,
    pub events: Vec<&'a Event>,
    pub has_failed: bool,
}

impl Chapter<'_> {
    pub fn title(&self) -> String {
        match self.place {
            Place::Setup => "Set-up".to_owned(),
            Place::Step(number) => format!("Step {number}"),
            Place::Audit => "Closing audit".to_owned(),
        }
    }
}

/// All set-up steps share the first chapter.
pub fn split(played: &Played) -> Vec<Chapter<'_>> {
    let open = |place, text, note, start| Chapter { place, text, note, start, events: Vec::new(), has_failed: false };
    let mut chapters = vec![open(Place::Setup, "", None, 0.0)];
    for event in &played.events {
        match &event.kind {
            Kind::Step { setup: true, .. } => {}
            Kind::Step { text, note, .. } => {
                chapters.push(open(Place::Step(chapters.len()), text, note.as_deref(), event.at));
            }
            Kind::Audit { .. } => chapters.push(open(Place::Audit, "", None, event.at)),
            _ => {}
        }
        chapters.last_mut().expect("the set-up is always there").events.push(event);
    }
    // A scenario ends at the first thing that goes wrong.
    chapters.last_mut().expect("the set-up is always there").has_failed = played.outcome >= Outcome::Failed;
    chapters
}

/// Virtual time since the start, in its two largest units.
pub fn elapsed(seconds: f64) -> String {
    let seconds = seconds as u64;
    let parts = [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.into_iter().skip_while(|(count, unit)| *count == 0 && *unit != "s").take(2);
    let shown = largest.enumerate().filter(|(index, (count, _))| *index == 0 || *count > 0);
    shown.fold("+".to_owned(), |text, (_, (count, unit))| format!("{text}{count}{unit}"))
}
