mod folder;
mod format;
mod limits;
mod mistakes;

use understudy_scenario::{Diagnostic, Folder, Scenario};

const EXPECTATION: &str = "  - expect_login_tokens: { count: 0 }\n";

fn load(text: &str) -> Result<Scenario, Diagnostic> {
    Scenario::load(&Folder::of_files([("story.yaml", text)]), "story.yaml".as_ref())
}

/// Asserts that a file is refused at this line, and that message or remedy hold `text`.
#[track_caller]
fn assert_refused(file: &str, line: usize, text: &str) {
    let error = load(file).map(drop).expect_err(file);
    let said = format!("{} {}", error.message, error.help.as_deref().unwrap_or_default());
    assert!(said.contains(text) && error.at.line == line, "{file}\n{error}");
}

/// A step on line 2 of a file that is otherwise sound.
#[track_caller]
fn assert_step_refused(step: &str, text: &str) {
    assert_refused(&format!("steps:\n  - {step}\n{EXPECTATION}"), 2, text);
}
