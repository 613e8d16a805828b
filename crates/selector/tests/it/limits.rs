use serde_json::json;
use understudy_selector::{Dialect, ErrorKind, MAX_DEPTH, MAX_LENGTH, Selector};

/// Parses, prints, traces and drops a selector on the stack that a spawned thread gets by default.
fn exercise(text: String) -> Result<bool, ErrorKind> {
    let work = move || {
        let selector = Selector::parse(&text, Dialect::Consul).map_err(|error| error.kind)?;
        assert!(Selector::parse(&selector.to_string(), Dialect::Consul).unwrap().expr() == selector.expr());
        Ok(selector.trace(&json!({ "value": { "a": "x" } })).unwrap().holds)
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

fn nest(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

#[test]
fn ten_thousand_terms_are_accepted() {
    for term in ["value.a == y or ", "value.a != y and ", "value.a matches `^y.` or ", "not ", "(value.a == y) or "] {
        assert_eq!(exercise(term.repeat(10_000) + "value.a == x"), Ok(true), "{term}");
    }
}

#[test]
fn the_deepest_selector_with_the_deepest_pattern_fits_the_stack() {
    let selector = |depth, height| {
        let test = format!("value.a matches `{}`", nest("(y|z?", "x", ")", height));
        nest("b in value or a in value and not (", &test, ")", depth)
    };
    assert_eq!(exercise(selector(MAX_DEPTH, 99)), Ok(true));
    assert_eq!(exercise(selector(MAX_DEPTH + 1, 99)), Err(ErrorKind::Unsupported));
    assert_eq!(exercise(selector(MAX_DEPTH, 100)), Err(ErrorKind::Unsupported));
}

/// With the original's backtracking, or any quadratic step, these would never finish.
#[test]
fn text_built_to_cause_backtracking_is_refused() {
    for text in [
        "(".repeat(MAX_DEPTH) + "a in value",
        nest("not (a in value and ", "?", ")", MAX_DEPTH),
        "not ".repeat(100_000),
        "a in value or ".repeat(50_000),
        "a".to_owned() + &".a".repeat(200_000),
    ] {
        assert_eq!(exercise(text), Err(ErrorKind::Syntax));
    }
}

#[test]
fn sizes_past_the_limits_are_unsupported_rather_than_rejected() {
    assert_eq!(exercise(format!("value.a != `{}`", "y".repeat(600_000))), Ok(true));
    for text in [
        " ".repeat(MAX_LENGTH + 1),
        "(".repeat(1_000_000),
        format!("value.a matches `{}`", "y".repeat(100_001)),
        format!("value.a matches `{}`", r"\pL{1000}".repeat(100)),
    ] {
        assert_eq!(exercise(text), Err(ErrorKind::Unsupported));
    }
}

#[test]
fn folding_the_case_of_wide_classes_counts_against_the_memory_limit() {
    let selector = |classes| format!("value.a matches `(?i){}`", r"[\x{20000}-\x{10ffff}]".repeat(classes));
    assert_eq!([100, 400].map(selector).map(exercise), [Ok(false), Err(ErrorKind::Unsupported)]);
}

#[test]
fn nested_quantifiers_run_out_of_steps() {
    let text = nest("all l as v { ", "l is not empty", " }", 12);
    assert_eq!(crate::verdict(&text, Dialect::Later, &json!({ "l": vec![0; 10] })), Err(ErrorKind::Unsupported));
}
