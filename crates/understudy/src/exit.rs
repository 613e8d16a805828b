//! The ways in which a command ends early, and their exit codes.

use std::{fmt::Display, process::ExitCode};

use understudy_runner::Stop;
use understudy_scenario::Diagnostic;

use crate::output;

/// An expectation failed, or a fault was found.
pub const FAULT: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const HARNESS: u8 = 3;

#[derive(Debug)]
pub struct Exit {
    code: u8,
    text: String,
}

impl Exit {
    pub fn bad_input(message: impl Display) -> Self {
        Self { code: BAD_INPUT, text: format!("error: {message}") }
    }

    pub fn harness(message: impl Display) -> Self {
        Self { code: HARNESS, text: format!("error: {message}") }
    }

    pub fn report(self) -> ExitCode {
        output::progress(&self.text);
        self.code.into()
    }
}

impl From<Diagnostic> for Exit {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { code: BAD_INPUT, text: diagnostic.to_string() }
    }
}

impl From<understudy_launch::Error> for Exit {
    fn from(error: understudy_launch::Error) -> Self {
        Self::harness(error)
    }
}

impl From<Stop> for Exit {
    fn from(stop: Stop) -> Self {
        if matches!(stop, Stop::Broken(_)) { Self::harness(stop) } else { Self::bad_input(stop) }
    }
}
