//! The life of each key and of each workload's token.
//!
//! The axis counts steps, because most steps take no virtual time and one may take a year. Within a step it is linear.

use std::collections::{BTreeMap, HashMap, HashSet};

use maud::{Markup, html};
use understudy_events::Kind;

use super::chapter::{Chapter, Place, elapsed};

const MOST_ROWS: usize = 60;
const MOST_BARS_A_ROW: usize = 200;
const MOST_TICKS: usize = 40;
/// A time on the axis needs about this share of its length.
const TIME_WIDTH: f64 = 0.08;

/// Rows are drawn in this order, so that a key's place in the cache lies right under the key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Key { length: usize, name: String, cached_for: Option<String> },
    Workload(String),
}

struct Bar {
    start: f64,
    /// `None` while it lasts.
    end: Option<f64>,
    class: &'static str,
    label: String,
}

#[derive(Default)]
struct Row {
    bars: Vec<Bar>,
    refusals: Vec<(f64, String)>,
    /// The allocations in which a workload holds a token now.
    holdings: HashSet<String>,
}

impl Subject {
    fn key(name: &str, cached_for: Option<&String>) -> Self {
        Self::Key { length: name.len(), name: name.to_owned(), cached_for: cached_for.cloned() }
    }
}

impl Row {
    fn end(&mut self, at: f64) {
        self.bars.pop_if(|bar| bar.start == at);
        if let Some(bar) = self.bars.last_mut() {
            bar.end.get_or_insert(at);
        }
    }

    fn begin(&mut self, at: f64, class: &'static str, label: &str) {
        self.end(at);
        self.bars.push(Bar { start: at, end: None, class, label: label.to_owned() });
    }

    fn hold(&mut self, at: f64, token: &str) {
        self.begin(at, if token.starts_with("its own") { "own" } else { "borrowed" }, token);
    }
}

#[derive(Default)]
struct Rows {
    rows: BTreeMap<Subject, Row>,
    cached: HashMap<String, Vec<String>>,
}

impl Rows {
    fn row(&mut self, subject: Subject) -> &mut Row {
        self.rows.entry(subject).or_default()
    }

    fn follow(&mut self, at: f64, kind: &Kind) {
        match kind {
            Kind::Key { issuer, key, state } => {
                let name = if issuer == "nomad" { key.clone() } else { format!("{issuer}/{key}") };
                let row = self.row(Subject::key(&name, None));
                match state.as_str() {
                    "removed" => row.end(at),
                    "prepublished" => row.begin(at, "prepublished", "prepublished"),
                    "active" => row.begin(at, "signing", "signing"),
                    _ => row.begin(at, "retired", "retired"),
                }
            }
            Kind::KeyCache { method, keys } => {
                let before = self.cached.insert(method.clone(), keys.clone()).unwrap_or_default();
                for key in before.iter().filter(|key| !keys.contains(key)) {
                    self.row(Subject::key(key, Some(method))).end(at);
                }
                for key in keys.iter().filter(|key| !before.contains(key)) {
                    self.row(Subject::key(key, Some(method))).begin(at, "cached", &format!("cached for {method}"));
                }
            }
            Kind::Holding { workload, allocation, token: Some(token) } => {
                let row = self.row(Subject::Workload(workload.clone()));
                row.holdings.insert(allocation.clone());
                row.hold(at, token);
            }
            Kind::Holding { workload, allocation, token: None } => {
                let row = self.row(Subject::Workload(workload.clone()));
                row.holdings.remove(allocation);
                if row.holdings.is_empty() {
                    row.end(at);
                }
            }
            Kind::Explained { workload, summary, .. } => {
                let refusals = &mut self.row(Subject::Workload(workload.clone())).refusals;
                if refusals.last().is_none_or(|(last, _)| *last != at) {
                    refusals.push((at, format!("login refused: {summary}")));
                }
            }
            _ => {}
        }
    }
}

pub fn draw(chapters: &[Chapter]) -> Markup {
    let mut rows = Rows::default();
    for (index, chapter) in chapters.iter().enumerate() {
        let latest = chapter.events.iter().map(|event| event.at).fold(chapter.start, f64::max);
        let length = chapters.get(index + 1).map_or(latest, |next| next.start) - chapter.start;
        for event in &chapter.events {
            // Short of 1, so that what happens at the very end of a step still shows in it.
            let share = if length > 0.0 { ((event.at - chapter.start) / length).clamp(0.0, 0.9) } else { 0.0 };
            rows.follow(index as f64 + share, &event.kind);
        }
    }
    let rows = rows.rows;
    // The first key is always there; alone it tells nothing.
    if rows.len() < 2 {
        return html! {};
    }
    let (keys, workloads): (Vec<_>, Vec<_>) = rows.iter().partition(|(it, _)| matches!(it, Subject::Key { .. }));
    let (earlier_keys, more_workloads) =
        (keys.len().saturating_sub(MOST_ROWS), workloads.len().saturating_sub(MOST_ROWS));
    let steps = chapters.len() as f64;
    html! {
        h3 { "Keys and tokens, by step" }
        div.timeline style={ "--steps:" (steps) } {
            (axis(chapters))
            @if earlier_keys > 0 { span {} p.faint { (earlier_keys) " rows of earlier keys are left out" } }
            @for (subject, it) in keys[earlier_keys..].iter().chain(workloads.iter().take(MOST_ROWS)) {
                (row(subject, it, steps))
            }
            @if more_workloads > 0 { span {} p.faint { (more_workloads) " more workloads are left out" } }
        }
    }
}

fn axis(chapters: &[Chapter]) -> Markup {
    let stride = chapters.len().div_ceil(MOST_TICKS);
    let ticks = chapters.iter().enumerate().filter(|(index, it)| index % stride == 0 || it.has_failed);
    let mut times: Vec<(usize, String)> = Vec::new();
    for (index, chapter) in chapters.iter().enumerate().filter(|(_, chapter)| chapter.start >= 1.0) {
        let time = elapsed(chapter.start);
        let has_room = |last: usize| (index - last) as f64 >= TIME_WIDTH * chapters.len() as f64;
        if times.last().is_none_or(|(last, shown)| *shown != time && has_room(*last)) {
            times.push((index, time));
        }
    }
    html! {
        span.faint { "step" }
        div.track.axis { @for (index, chapter) in ticks {
            span.failed[chapter.has_failed] style=(extent(index as f64, 1.0))
                title={ (chapter.title()) " " (chapter.text) } {
                @if let Place::Step(number) = chapter.place { (number) } @else { "·" }
            }
        } }
        @if !times.is_empty() {
            span.faint { "virtual time" }
            div.track.times { @for (index, time) in times { span style=(extent(index as f64, 1.0)) { (time) } } }
        }
    }
}

fn row(subject: &Subject, row: &Row, steps: f64) -> Markup {
    fn latest<T>(all: &[T]) -> &[T] {
        &all[all.len().saturating_sub(MOST_BARS_A_ROW)..]
    }
    html! {
        @match subject {
            Subject::Key { name, cached_for: None, .. } => b { "key " (name) },
            Subject::Key { name, .. } => span.faint { (name) " in Consul's cache" },
            Subject::Workload(name) => b { (name) },
        }
        div.track {
            @for bar in latest(&row.bars) {
                span.bar.(bar.class) style=(extent(bar.start, bar.end.unwrap_or(steps) - bar.start)) title=(bar.label) {
                    (bar.label)
                }
            }
            @for (at, reason) in latest(&row.refusals) {
                span.bar.refused style=(extent(at.floor(), 1.0)) title=(reason) { "✕ refused" }
            }
        }
    }
}

fn extent(start: f64, length: f64) -> String {
    format!("--from:{start:.2};--span:{length:.2}")
}
