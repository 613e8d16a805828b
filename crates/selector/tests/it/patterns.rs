use serde_json::json;
use understudy_selector::{Dialect, ErrorKind};

fn matches(pattern: &str, text: &str) -> Result<bool, ErrorKind> {
    crate::verdict(&format!("value.s matches `{pattern}`"), Dialect::Consul, &json!({ "value": { "s": text } }))
}

#[test]
fn patterns_mean_what_they_mean_in_go() {
    for (pattern, matched, unmatched) in [
        (r"\w", "a", "é"),
        (r"\s", "\x0c", "\x0b"),
        (r"(?i)\w", "\u{212a}", "é"),
        (r"(?i)[^k]", "x", "\u{212a}"),
        (r"a\b", "aé", "ab"),
        (r"\B", "ab", "aéb"),
        (r"^\Qa.\E+$", "a..", "ab"),
        (r"^\101\x{e9}\0$", "Aé\0", "A"),
        (r"a{,2}b{01}", "a{,2}b{01}", "aab"),
        (r"[a&&b]", "&", "c"),
        (r"[]a-]", "]", "b"),
        (r"[\d-z]", "-", "y"),
        (r"[[:^alpha:]]", "é", "a"),
        (r"a$", "a", "a\n"),
        (r"(?m)a$", "a\nb", "a\rb"),
        (r"(a(?i)b|c)d", "Cd", "CD"),
        (r"^a*(?i)*$", "aa", "A"),
        (r"(?i)a(?-i)b", "Ab", "AB"),
        (r"(?i)(a)(?-i:b)", "Ab", "AB"),
        (r"(?s:.).", "\na", "a\n"),
        (r"(?U)^a+$", "aa", "ab"),
        (r"(?i)é", "É", "e"),
        (r"^ab?$", "a", "abb"),
        (r"^a{2}b{0}$", "aa", "aaa"),
        (r"^a{1,1000}$", "aa", ""),
        (r"(?P<a_1>a)", "a", "b"),
        (r"\p{Any}", "\n", ""),
        (r"^\p{Cs}?$", "", "a"),
        (r"\p{Zl}", "\u{2028}", "\u{2029}"),
        (r"\<", "<", "a"),
        (r"(?P<n>a)(?P<n>b)", "ab", "a"),
        (r"\P{^Greek}", "α", "a"),
        (r"\pL", "中", "\u{10e80}"),
    ] {
        assert_eq!((matches(pattern, matched), matches(pattern, unmatched)), (Ok(true), Ok(false)), "{pattern}");
    }
}

#[test]
fn patterns_that_go_refuses_are_rejected() {
    let patterns = r"a** a{2}{3} a{1001} a{2,1} (a{501}){2} * (|*) (?x) (?i-) (?=a) (?P<>a) \1 \8 \Z \C \u0041 \é \x{110000}
        [b-a] [a-\d] [] [[:foo:]] [\b] \p{greek} \p{Grek} \p{Yezidi} (?P<a-b>a) (?-i-s) (?i-:a) ( ) \";
    for pattern in patterns.split_whitespace() {
        assert_eq!(matches(pattern, ""), Err(ErrorKind::Regex), "{pattern}");
    }
}

#[test]
fn a_class_name_whose_meaning_depends_on_the_go_release_is_not_guessed() {
    let verdict = crate::verdict(r"s matches `\p{greek}`", Dialect::Later, &json!({ "s": "α" }));
    assert_eq!(verdict, Err(ErrorKind::Unsupported));
}

#[test]
fn a_current_go_knows_more_scripts_and_still_refuses_other_names() {
    for (name, expected) in [("Yezidi", Ok(true)), ("Nonsense", Err(ErrorKind::Regex))] {
        let text = format!(r"s matches `\p{{{name}}}`");
        assert_eq!(crate::verdict(&text, Dialect::Later, &json!({ "s": "\u{10e80}" })), expected, "{name}");
    }
}

#[test]
fn alternatives_whose_case_go_may_confuse_are_not_guessed() {
    for pattern in
        ["[aA][ab]$|A", r"A(?i)^^$|a\WB", "x(0A|0[aA])", r"\dA|0[aA]", r"x\d{3}A|x000[aA]", "(?:ab|cd)A|ab[aA]"]
    {
        assert_eq!(matches(pattern, "a"), Err(ErrorKind::Unsupported), "{pattern}");
    }
    assert_eq!(matches("[Aa]pi|app|DBA", "api"), Ok(true));
    assert_eq!(matches("0{1,2}A|0[aA]", "0a"), Ok(true));
    assert_eq!(matches("([Aa]b|A)(", "a"), Err(ErrorKind::Regex));
}
