//! What the terminal shows while scenarios play.

use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use understudy_events::{Event, Outcome, Played};
use understudy_report::console::{self, Story};
use understudy_runner::Observer;
use understudy_scenario::Scenario;

use super::Args;
use crate::{flags::Format, output};

pub struct Watch<'a> {
    args: &'a Args,
    interrupt: &'a CancellationToken,
    /// A single scenario is told as it happens.
    is_alone: bool,
    bar: ProgressBar,
    /// When there is no Consul, every scenario says the same.
    errors_shown: Mutex<HashSet<String>>,
}

/// Follows one scenario.
pub struct Follower<'a> {
    watch: &'a Watch<'a>,
    story: Option<Story>,
    untold: String,
}

impl<'a> Watch<'a> {
    pub fn new(args: &'a Args, plays: usize, interrupt: &'a CancellationToken) -> Self {
        let is_alone = plays == 1;
        let bar =
            if is_alone || args.pause_on_failure { ProgressBar::hidden() } else { ProgressBar::new(plays as u64) };
        bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid"));
        Self { args, interrupt, is_alone, bar, errors_shown: Mutex::default() }
    }

    pub fn begin(&'a self, scenario: &Scenario) -> Follower<'a> {
        self.bar.set_message(scenario.name.clone());
        let tells = self.args.format == Format::Text && (self.is_alone || self.args.verbose);
        let untold = if tells { Story::heading(&scenario.name, &scenario.about) } else { String::new() };
        Follower { watch: self, story: tells.then(|| Story::new(self.args.verbose)), untold }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Follower<'_> {
    pub fn end(self, played: &Played) {
        let Watch { args, bar, errors_shown, .. } = self.watch;
        let verdict = self.untold + &console::verdict(played);
        let is_news = || errors_shown.lock().insert(played.reason.clone().unwrap_or_default());
        bar.suspend(|| match (args.format, played.outcome) {
            (Format::Text, Outcome::Error) => output::print(&verdict),
            (Format::Text, _) => output::print(&(verdict + &console::trouble(played))),
            (Format::Json, _) => output::progress(&verdict),
        });
        if played.outcome == Outcome::Error && is_news() {
            bar.suspend(|| output::progress(&console::trouble(played)));
        }
        bar.inc(1);
    }
}

impl Observer for Follower<'_> {
    fn events(&mut self, events: &[Event]) {
        let Some(story) = &mut self.story else { return };
        self.untold += &story.tell(events);
        if self.watch.is_alone {
            output::print(&std::mem::take(&mut self.untold));
        }
    }

    async fn failed(&mut self, played: &Played, guide: impl FnOnce() -> String) {
        if !self.watch.args.pause_on_failure {
            return;
        }
        let (trouble, guide) = (console::trouble(played), guide());
        output::progress(&format!("{trouble}\nPaused, with everything still running. In another shell:\n\n{guide}"));
        output::progress("\nPress Enter or Ctrl-C to end it all.");
        // With nothing on standard input, only a signal ends the pause.
        let (pressed, enter) = tokio::sync::oneshot::channel();
        std::thread::spawn(|| std::io::stdin().lines().next().map(|_| pressed.send(())));
        tokio::select! { Ok(()) = enter => {}, () = self.watch.interrupt.cancelled() => {} }
    }
}
