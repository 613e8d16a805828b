//! The only place that prints. Colour is dropped off a terminal and under `NO_COLOR`.

use std::io::{ErrorKind, Write};

use crate::interrupt::{self, Cause};

/// Prints a result, exactly as given.
pub fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => interrupt::raise(Cause::ClosedPipe),
        Err(_) if interrupt::exit_code().is_some() => {}
        Err(error) => {
            progress(&format!("error: cannot write to standard output: {error}"));
            interrupt::raise(Cause::UnwritableOutput);
        }
    }
}

pub fn print_json(document: &impl serde::Serialize) {
    print(&(serde_json::to_string(document).expect("a report is JSON") + "\n"));
}

/// Prints a line to standard error.
pub fn progress(line: &str) {
    if !interrupt::is_by_pipe() {
        let _ = writeln!(anstream::stderr(), "{}", line.trim_end());
    }
}
