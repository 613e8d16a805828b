use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use understudy_selector::{Dialect, Each, Expr, Names, Operator, Path, Quantifier, Selector, Test, Text};

fn text() -> impl Strategy<Value = Text> {
    prop_oneof![vec(any::<u8>(), 0..5).prop_map(Text), "[a-c/`\"\\\\é\r\n 0]{0,4}".prop_map(|text| Text(text.into()))]
}

fn path() -> impl Strategy<Value = Path> {
    let root = select(&["value", "not", "in", "any", "is", "contains", "a/b"]).prop_map(Text::from);
    let pointer = "[0-9é~/:]{1,3}".prop_map(|root| Path::from_iter([root.as_str(), "x"]));
    prop_oneof![4 => (root, vec(text(), 0..3)).prop_map(|(root, rest)| Path([vec![root], rest].concat())), 1 => pointer]
}

fn expr() -> impl Strategy<Value = Expr> {
    let with_literal = select(&[Operator::Equals as fn(_) -> _, Operator::In, Operator::Contains, Operator::Matches]);
    let operator = prop_oneof![
        3 => (with_literal, text()).prop_map(|(operator, literal)| operator(literal)),
        1 => select(vec![Operator::IsEmpty, Operator::IsNil]),
    ];
    let test = (path(), any::<bool>(), operator);
    let test = test.prop_map(|(path, negated, operator)| Expr::Test(Test { path, negated, operator }));
    test.prop_recursive(4, 24, 3, |inner| {
        let names = select(vec![Names::One("v".into()), Names::Pair("_".into(), "v".into())]);
        let each = (select(&[Quantifier::Any, Quantifier::All]), path(), names, inner.clone());
        prop_oneof![
            vec(inner.clone(), 2..4).prop_map(Expr::Or),
            vec(inner.clone(), 2..4).prop_map(Expr::And),
            inner.prop_map(|operand| Expr::Not(operand.into())),
            each.prop_map(|(quantifier, path, names, body)| Expr::Each(Each { quantifier, path, names, body }.into())),
        ]
    })
}

/// Whatever the text, spans lie within it and tracing agrees with evaluating.
fn check_any(text: &str) {
    let data = json!({ "value": { "a": "é" }, "list": { "a": ["é"] } });
    for dialect in [Dialect::Consul, Dialect::Later] {
        let span = match Selector::parse(text, dialect) {
            Ok(selector) => {
                let trace = selector.trace(&data);
                assert_eq!(trace.clone().map(|trace| trace.holds), selector.evaluate(&data));
                trace.map_or_else(|error| error.span, |trace| trace.span)
            }
            Err(error) => error.span,
        };
        assert!(text.get(span).is_some());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_printed_tree_parses_to_itself(expr in expr()) {
        let text = expr.to_string();
        prop_assert_eq!(Selector::parse(&text, Dialect::Later).map(|parsed| parsed.expr().clone()), Ok(expr), "{}", text);
    }

    #[test]
    fn arbitrary_bytes_never_panic(bytes in vec(any::<u8>(), 0..60)) {
        check_any(&String::from_utf8_lossy(&bytes));
    }

    #[test]
    fn a_damaged_selector_never_panics(expr in expr(), at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let mut bytes = expr.to_string().into_bytes();
        *at.get_mut(&mut bytes) = byte;
        check_any(&String::from_utf8_lossy(&bytes));
    }

    #[test]
    fn arbitrary_patterns_and_escapes_never_panic(inside in r"[\\\\()\[\]{}?*|^:,<>PQEpxui012aé-]{0,10}") {
        check_any(&format!("value.a matches `{inside}`"));
        check_any(&format!("value.a == \"{inside}\""));
    }
}
