use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    process::ExitCode,
};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use understudy_binding::{Deciding, Mappings, Verdict};
use understudy_input::without_mark;
use understudy_selector::{Dialect, Go, Selector};

use crate::{
    exit::{BAD_INPUT, Exit, FAULT},
    flags::{ConsulModel, Format},
    input::{self, MOST_MIB},
    interrupt, output,
};

const EXAMPLES: &str = r#"Examples:
  understudy selector '"nomad_service" in value' --claims '{"nomad_service": "web"}'
  understudy selector 'value.job matches "^web"' --claims claims.json --map nomad_job_id=job
  understudy selector --batch < cases.jsonl

Exit codes: 0 match; 1 no match; 2 the selector is rejected or unsupported. A batch exits 0 if every line has a verdict."#;

/// Evaluate a selector against claims, without starting Consul
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(required_unless_present = "batch", allow_hyphen_values = true)]
    selector: Option<String>,
    /// The JWT's claims; `-` reads standard input
    #[arg(long, value_name = "FILE|JSON", default_value = "{}")]
    claims: String,
    /// One of ClaimMappings; with no mapping at all, each claim keeps its name
    #[arg(long, value_name = "CLAIM=NAME", value_parser = mapping)]
    map: Vec<(String, String)>,
    /// One of ListClaimMappings
    #[arg(long, value_name = "CLAIM=NAME", value_parser = mapping)]
    map_list: Vec<(String, String)>,
    #[arg(long, value_enum, default_value = "consul")]
    dialect: DialectFlag,
    #[command(flatten)]
    model: ConsulModel,
    /// Read JSON lines with selector, claim_mappings, list_claim_mappings and claims, and print a verdict for each
    #[arg(long, conflicts_with_all = ["selector", "claims", "map", "map_list", "format"])]
    batch: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum DialectFlag {
    /// Binding rules, over `value` and `list`
    Consul,
    /// HCP's conditional access and Nomad's filters, over the claims as they are
    #[value(alias = "hcp")]
    Later,
}

/// One line of a batch.
#[derive(Deserialize)]
struct Case {
    selector: String,
    claim_mappings: Option<BTreeMap<String, String>>,
    list_claim_mappings: Option<BTreeMap<String, String>>,
    claims: Option<Map<String, Value>>,
}

#[derive(Serialize)]
struct Evaluation {
    verdict: Verdict,
    deciding: Vec<Deciding>,
    only_because_absent: bool,
    error: Option<String>,
}

fn mapping(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=').map(|(claim, name)| (claim.to_owned(), name.to_owned())).ok_or("write it as CLAIM=NAME")
}

pub fn run(args: &Args) -> Result<ExitCode, Exit> {
    let Some(selector) = &args.selector else { return args.run_batch() };
    let claims = input::object("--claims", &args.claims)?;
    let evaluation = args.evaluate(selector, &args.mappings(&claims), &claims);
    match args.format {
        Format::Json => output::print_json(&evaluation),
        Format::Text => output::print(&evaluation.in_words()),
    }
    Ok(match evaluation.verdict {
        Verdict::Match => ExitCode::SUCCESS,
        Verdict::NoMatch => FAULT.into(),
        Verdict::Rejected | Verdict::Unsupported => BAD_INPUT.into(),
    })
}

impl Args {
    fn mappings(&self, claims: &Value) -> Mappings {
        if !(self.map.is_empty() && self.map_list.is_empty()) {
            return Mappings {
                values: self.map.iter().cloned().collect(),
                lists: self.map_list.iter().cloned().collect(),
            };
        }
        let own_names = |is_list: bool| {
            let claims = claims.as_object().into_iter().flatten();
            let fitting = claims.filter(|(_, claim)| !claim.is_object() && claim.is_array() == is_list);
            fitting.map(|(name, _)| (name.clone(), name.clone())).collect()
        };
        Mappings { values: own_names(false), lists: own_names(true) }
    }

    fn evaluate(&self, text: &str, mappings: &Mappings, claims: &Value) -> Evaluation {
        let (dialect, go, data) = match self.dialect {
            DialectFlag::Consul => (Dialect::Consul, self.model.release().go(), mappings.apply(claims)),
            DialectFlag::Later => (Dialect::Later, Go::Current, Ok(claims.clone())),
        };
        let failed =
            |verdict, error| Evaluation { verdict, deciding: vec![], only_because_absent: false, error: Some(error) };
        let evaluated = Selector::parse_for(text, dialect, go).and_then(|selector| match &data {
            Err(bad) => Ok(failed(Verdict::NoMatch, format!("the whole login fails: {bad}"))),
            Ok(data) => selector.trace(data).map(|trace| Evaluation {
                verdict: if trace.holds { Verdict::Match } else { Verdict::NoMatch },
                deciding: Deciding::all(&trace, text),
                only_because_absent: selector.relies_on_absence(data),
                error: None,
            }),
        });
        evaluated.unwrap_or_else(|error| {
            failed(if error.is_rejection() { Verdict::Rejected } else { Verdict::Unsupported }, error.to_string())
        })
    }

    fn run_batch(&self) -> Result<ExitCode, Exit> {
        let (mut stdin, mut code) = (std::io::stdin().lock(), ExitCode::SUCCESS);
        for number in (1..).take_while(|_| interrupt::exit_code().is_none()) {
            let mistake = |reason: String| Exit::bad_input(format!("standard input, line {number}: {reason}"));
            let mut line = String::new();
            match (&mut stdin).take(MOST_MIB << 20).read_line(&mut line).map_err(|it| mistake(it.to_string()))? {
                0 => break,
                length if length as u64 == MOST_MIB << 20 => {
                    Err(mistake(format!("the limit is {MOST_MIB} MiB a line")))?
                }
                _ if without_mark(&line).trim().is_empty() => continue,
                _ => {}
            }
            let case: Case = understudy_input::json(without_mark(&line)).map_err(|error| {
                mistake(format!("{error}; write one object a line, with `selector`, `claim_mappings` and `claims`"))
            })?;
            let (values, lists) =
                (case.claim_mappings.unwrap_or_default(), case.list_claim_mappings.unwrap_or_default());
            let evaluation = self.evaluate(&case.selector, &Mappings { values, lists }, &as_logged_in(case.claims));
            if evaluation.verdict == Verdict::Unsupported {
                code = BAD_INPUT.into();
                mistake(evaluation.error.unwrap_or_default()).report();
            }
            output::print(&format!("{}\n", evaluation.verdict));
        }
        Ok(code)
    }
}

/// A login also carries an audience and times, which a mapping may name.
fn as_logged_in(claims: Option<Map<String, Value>>) -> Value {
    let now = jiff::Timestamp::now().as_second();
    let mut all = json!({ "aud": "consul.io", "iat": now, "nbf": now, "exp": now + 3600 });
    claims.into_iter().flatten().for_each(|(name, claim)| all[name] = claim);
    all
}

impl Evaluation {
    fn in_words(&self) -> String {
        let absent = self.only_because_absent.then(|| "note: it matches only because a claim is absent".to_owned());
        let details = self.deciding.iter().map(Deciding::to_string).chain(absent).chain(self.error.clone());
        details.fold(format!("{}\n", self.verdict), |text, detail| text + "  " + &detail + "\n")
    }
}
