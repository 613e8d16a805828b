use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use understudy_scenario::{Action, Read, Template};

use crate::load;

const STORY: &str = r#"about: A story.
nomad: { release: 1.10 }
policies:
  - Name: p
    Rules: |
      acl = "read"
      operator = "read"
jobs:
  web: { services: [web, { name: api, port: http }], tasks: { t: { templates: ['{{ key "a" }}'] } } }
steps:
  - stop:
  - mint: { name: j, aud: one, claims: { country: no, agent: 007, level: 3 } }
  - login: { jwt: j }
    refused: expired
"#;

#[test]
fn words_that_yaml_would_convert_stay_words() {
    let scenario = load(STORY).unwrap();
    let Action::Mint(mint) = &scenario.steps[2].action else { panic!("{scenario:?}") };
    assert_eq!(json!(mint.claims), json!({ "country": "no", "agent": "007", "level": 3 }));
    assert_eq!(scenario.nomad.release.as_deref(), Some("1.10"));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    for variant in [
        STORY.replace('\n', "\r\n"),
        format!("\u{feff}{STORY}"),
        format!("---\n# A comment.\n\n{}\n\n", STORY.replace("steps:", "\nsteps: # these\n")),
        STORY.trim_end().to_owned(),
    ] {
        assert_eq!(load(&variant).unwrap(), load(STORY).unwrap(), "{variant:?}");
    }
}

#[test]
fn a_saved_scenario_loads_as_the_same_scenario() {
    let saved = load(STORY).unwrap().to_yaml();
    assert_eq!(load(&saved).unwrap(), load(STORY).unwrap(), "{saved}");
}

#[test]
fn a_template_yields_its_reads_and_nothing_that_only_looks_like_one() {
    let template = Template(
        r#"key "text" {{ key "/a" }} {{- keyOrDefault `b` "key" -}} {{ range ls "c" }}{{ .Key }} {{ $key }}{{ end }}
        {{ range service "tag.web@dc2" }}{{ end }} {{ range services }}{{ end }} {{ "d" | key }} {{/* key "no" */}}
        {{ env "a key" }} {{ nomadService "e" }} {{ key (printf "f/%s" "x") }}"#
            .to_owned(),
    );
    let expected = [
        Read::Key("a".into()),
        Read::OptionalKey("b".into()),
        Read::Prefix("c".into()),
        Read::Service("tag.web@dc2".into()),
        Read::Services,
        Read::Key("d".into()),
    ];
    assert_eq!(template.reads(), expected);
    assert_eq!(template.computed_reads(), [r#"{{ key (printf "f/%s" "x") }}"#]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_loads_or_gets_an_error_that_names_it(at in 0..STORY.len(), cut in 0..20_usize, noise in "\\PC{0,6}") {
        let damaged = format!("{}{noise}{}", &STORY[..at], &STORY[(at + cut).min(STORY.len())..]);
        if let Err(error) = load(&damaged) {
            prop_assert!(error.to_string().contains("story.yaml"), "{}", error);
        }
    }

    #[test]
    fn a_read_survives_being_printed(name in "[a-z][a-z0-9/_.-]{0,12}", noise in "[^{}]{0,20}") {
        for read in [Read::Key(name.clone()), Read::Prefix(name.clone()), Read::Service(name.clone())] {
            prop_assert_eq!(Template(format!("{noise}{read}{noise}")).reads(), [read]);
        }
    }
}
