//! The later selector dialect, judged by Nomad's `?filter=`.
//!
//! Nomad keeps a task's `Config` as untyped JSON, which is what the model evaluates, so the selectors point into that.
//! Elsewhere Nomad has Go structs, of which a misspelt field is an error and not an absent name.

use anyhow::Result;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
    strategy::ValueTree,
};
use serde_json::{Value, json};
use understudy_consul::{Answer, Consul};
use understudy_selector::{Dialect, ErrorKind, Selector};

use super::agree;
use crate::isolated::Isolated;

const DOCUMENTS: usize = 200;
const SELECTORS_EACH: usize = 50;
/// Enough to meet every order that matters in two nested maps.
const REPEATS: usize = 1000;
const ROOT: &str = "TaskGroups.0.Tasks.0.Config";
const NAMES: &[&str] = &["a", "b", "l", "a/b"];
const WORDS: &[&str] = &["", "web", "Web", "web-api", "a", "42", "true", "é", "/a", "a.b"];
const BARE: &[&str] =
    &["web", "a", "42", "42.0", "0", "1", "-1.5", "true", "F", "a.b", "a/b", "r2.0", "nil", "\"0x2a\""];
const PATTERNS: &[&str] = &["^web", "(?i)WEB$", r"\d+", "^$", "a|é", r"\bapi", "[^a-z]", "(", r"\pL{2}", "(?<n>e)"];
const STRAY: &[&str] = &["", " ", "\"", "`", ")", "[", ".", "/", "{", "}", ",", "_", "0", "~", "not ", " as ", " is "];

type Text = BoxedStrategy<String>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Holds,
    DoesNotHold,
    Refused,
}

/// The model's verdict on one selector, and Nomad's.
struct Judged {
    text: String,
    ours: Verdict,
    theirs: Verdict,
    answer: Answer,
    /// Nomad also gave another verdict.
    varies: bool,
}

struct Judge<'a> {
    isolated: &'a Isolated,
    nomad: &'a Consul,
    job: Value,
}

pub fn compare(isolated: &Isolated) -> Result<bool> {
    let release = &isolated.releases[0];
    let real = isolated.bare_nomad(release, None)?;
    let (nomad, seed) = (Consul::new(&real.url), understudy_nomad::Seed::random().number());
    let (mut runner, documents, selectors) = (understudy_fuzz::generator(seed), document(), selector());
    let mut all = Vec::new();
    for _ in 0..DOCUMENTS {
        let config = documents.new_tree(&mut runner).expect("nothing is filtered").current();
        let groups = json!([{ "Name": "g", "Tasks": [{ "Name": "t", "Driver": "none", "Config": config }] }]);
        let job = json!({ "ID": "data", "Type": "batch", "ParameterizedJob": {}, "TaskGroups": groups });
        isolated.runtime.block_on(nomad.put("jobs").json(&json!({ "Job": job })).send()).ok()?;
        let judge = Judge { isolated, nomad: &nomad, job };
        for _ in 0..SELECTORS_EACH {
            let tree = selectors.new_tree(&mut runner).expect("nothing is filtered");
            let Some(judged) = judge.judge(tree.current()) else { continue };
            if judged.differs() {
                let Judged { text, ours, theirs, answer, .. } = judge.shrink(tree, judged);
                let reason = if answer.is_ok() { String::new() } else { answer.to_string() };
                println!("Nomad {release}, seed {seed}:");
                return Ok(agree(
                    &format!("`{text}` on {config}"),
                    &format!("{ours:?}"),
                    &format!("{theirs:?} {reason}"),
                ));
            }
            all.push(judged);
        }
    }
    // Silence counted as a refusal, which it is only from a server that lives.
    isolated.runtime.block_on(nomad.get("status/leader").send()).ok()?;
    let count = |wanted: &dyn Fn(&Judged) -> bool| all.iter().filter(|it| wanted(it)).count();
    let verdicts = [Verdict::Holds, Verdict::DoesNotHold, Verdict::Refused].map(|kind| count(&|it| it.theirs == kind));
    let [holds, does_not, refused] = verdicts;
    println!(
        "Nomad {release}, seed {seed}: {} selectors agree; {holds} held, {does_not} did not, and {refused} were refused, \
         {} of them by a panic in go-bexpr. {} more could not be judged.\n\
         race    {} verdicts varied, because `any` and `all` visit a map in Go's random order",
        all.len(),
        count(&|it| it.answer.status == 0),
        DOCUMENTS * SELECTORS_EACH - all.len(),
        count(&|it| it.varies),
    );
    Ok(verdicts.iter().all(|count| *count >= DOCUMENTS * SELECTORS_EACH / 20))
}

impl Judged {
    fn differs(&self) -> bool {
        self.ours != self.theirs
    }
}

impl Judge<'_> {
    /// `None` where either side has no verdict on the dialect.
    fn judge(&self, text: String) -> Option<Judged> {
        let ours = match Selector::parse(&text, Dialect::Later).and_then(|selector| selector.evaluate(&self.job)) {
            Ok(true) => Verdict::Holds,
            Ok(false) => Verdict::DoesNotHold,
            Err(error) if error.kind == ErrorKind::Unsupported => return None,
            Err(_) => Verdict::Refused,
        };
        let first = self.ask(&text);
        // Nomad caps the parser's work, and a damaged path may lead out of `Config`.
        if ["max number of expressions", "struct field"].iter().any(|it| first.1.text().contains(it)) {
            return None;
        }
        let may_vary = first.0 != ours && text.contains(" as ");
        let again =
            (0..if may_vary { REPEATS } else { 0 }).map(|_| self.ask(&text)).find(|(theirs, _)| *theirs == ours);
        let (varies, (theirs, answer)) = (again.is_some(), again.unwrap_or(first));
        Some(Judged { text, ours, theirs, answer, varies })
    }

    fn ask(&self, text: &str) -> (Verdict, Answer) {
        let answer = self.isolated.runtime.block_on(self.nomad.get("jobs").query("filter", text).send());
        let verdict = match answer.json::<Vec<Value>>() {
            Ok(jobs) if jobs.is_empty() => Verdict::DoesNotHold,
            Ok(_) => Verdict::Holds,
            Err(_) => Verdict::Refused,
        };
        (verdict, answer)
    }

    fn shrink(&self, mut tree: impl ValueTree<Value = String>, mut smallest: Judged) -> Judged {
        let mut has_more = tree.simplify();
        while has_more {
            let differing = self.judge(tree.current()).filter(Judged::differs);
            has_more = if differing.is_some() { tree.simplify() } else { tree.complicate() };
            smallest = differing.unwrap_or(smallest);
        }
        smallest
    }
}

fn document() -> impl Strategy<Value = Value> {
    let others = vec![json!(42), json!(0), json!(-1.5), json!(true), json!(false), Value::Null];
    let scalar = prop_oneof![3 => select(WORDS).prop_map(Value::from), 1 => select(others)].boxed();
    let object = |value: BoxedStrategy<Value>| btree_map(select(NAMES), value, 0..5).prop_map(|it| json!(it)).boxed();
    let list = |value: BoxedStrategy<Value>| vec(value, 0..4).prop_map(Value::from).boxed();
    let flat = prop_oneof![4 => scalar.clone(), 1 => list(scalar.clone()), 1 => object(scalar.clone())].boxed();
    (scalar.clone(), object(flat.clone()), list(flat), list(scalar))
        .prop_map(|(a, b, l, other)| json!({ "a": a, "b": b, "l": l, "a/b": other }))
}

/// Parsing is exponential in the depth of brackets, so there is one level, or two of `any` and `all`.
fn selector() -> Text {
    let (outer, inner) = (path(&[ROOT]), path(&[ROOT, "v", "v", "k"]));
    let innermost = each(inner.clone(), test(inner.clone()));
    let operand = prop_oneof![
        6 => test(outer.clone()),
        1 => chain(test(outer.clone())).prop_map(|it| format!("({it})")),
        3 => each(outer, prop_oneof![4 => chain(test(inner)), 1 => innermost].boxed()),
    ];
    let whole = chain(operand.boxed());
    let damage = |(text, at, stray): (String, Index, &str)| {
        let (at, found) = *at.get(&text.char_indices().collect::<Vec<_>>());
        format!("{}{stray}{}", &text[..at], &text[at + found.len_utf8()..])
    };
    // Damage spares the way to the data, for which `@` stands until now.
    let text = prop_oneof![5 => whole.clone(), 1 => (whole, any::<Index>(), select(STRAY)).prop_map(damage)];
    text.prop_map(|text| text.replace("\"/@", &format!("\"/{}", ROOT.replace('.', "/"))).replace('@', ROOT)).boxed()
}

fn chain(operand: Text) -> Text {
    let unary = (select(&["", "", "", "not "]), operand).prop_map(|(not, operand)| format!("{not}{operand}")).boxed();
    let pair =
        (unary.clone(), select(&["and", "or"]), unary.clone()).prop_map(|(a, word, b)| format!("{a} {word} {b}"));
    prop_oneof![3 => unary, 1 => pair].boxed()
}

fn each(path: Text, body: Text) -> Text {
    let parts = (select(&["any", "all"]), path, select(&["v", "k, v", "_, v", "k, _", "v,v"]), body);
    parts.prop_map(|(quantifier, path, names, body)| format!("{quantifier} {path} as {names} {{ {body} }}")).boxed()
}

fn test(path: Text) -> Text {
    let literal =
        prop_oneof![2 => select(WORDS).prop_map(|it| format!("\"{it}\"")), 1 => select(BARE).prop_map(str::to_owned)];
    let spell = |(path, operator, is_negated, literal, pattern): (String, u8, bool, String, &str)| {
        let (not, sign) = if is_negated { ("not ", "!=") } else { ("", "==") };
        match operator {
            0 | 1 => format!("{path} {sign} {literal}"),
            2 => format!("{literal} {not}in {path}"),
            3 => format!("{path} {not}contains {literal}"),
            4 => format!("{path} {not}matches `{pattern}`"),
            5 => format!("{path} is {not}empty"),
            _ => format!("{path} is {not}nil"),
        }
    };
    (path, 0..7_u8, any::<bool>(), literal, select(PATTERNS)).prop_map(spell).boxed()
}

fn path(roots: &'static [&'static str]) -> Text {
    let part = prop_oneof![6 => select(NAMES), 1 => select(&["0", "1", "7", "typo"])];
    let spell = |(root, parts, length, style): (&str, Vec<&str>, usize, u8)| {
        let (root, parts) = if root == ROOT { ("@", &parts[..length.max(1)]) } else { (root, &parts[..length / 2]) };
        let joined = |spell: fn(&&str) -> String| parts.iter().map(spell).collect::<String>();
        match style {
            0..6 => format!("{root}{}", joined(|part| format!(".{part}"))),
            6 => format!("{root}{}", joined(|part| format!("[\"{part}\"]"))),
            _ => format!("\"/{root}{}\"", joined(|part| format!("/{}", part.replace('/', "~1")))),
        }
    };
    (select(roots), vec(part, 3), select(&[1, 1, 1, 1, 2, 2, 3]), 0..8_u8).prop_map(spell).boxed()
}
