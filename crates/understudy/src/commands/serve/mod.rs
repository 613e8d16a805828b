mod control;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, sync::Arc};

use clap::ValueEnum;
use serde_json::{Value, json};
use understudy_launch::Scratch;
use understudy_runner::{Harness, NomadChoice, Session, Stop};
use understudy_scenario::{Action, Scenario};
use understudy_sim::{Clock, Seed};

use crate::{
    catalog::Catalog,
    cloud,
    exit::Exit,
    flags::{self, Format, quote},
    interrupt, output,
};

const EXAMPLES: &str = r#"Examples:
  understudy serve nomad --format json
  understudy serve azure hcp
  curl $UNDERSTUDY_CONTROL/mint -d '{"job": "web", "service": "web"}'
  curl $UNDERSTUDY_CONTROL/advance -d '{"by": "360h"}'"#;

/// Run fakes until stopped, with a control API that plays steps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// By default all of them
    #[arg(ignore_case = true)]
    fakes: Vec<Fake>,
    /// A scenario file, of which the fakes' set-up is used
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keys and ids follow from it; by default a random one
    #[arg(long)]
    seed: Option<u64>,
    /// The Nomad release to simulate
    #[arg(long, value_name = "RELEASE", value_parser = flags::nomad_choice)]
    nomad: Option<NomadChoice>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Fake {
    Nomad,
    Azure,
    /// It brings `azure` along, whose tokens it exchanges
    Hcp,
}

/// The fakes that were asked for, and the files that their clients need.
struct Served {
    session: Session,
    fakes: Vec<Fake>,
    files: Option<Scratch>,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let scenario = match &args.config {
        Some(path) => Catalog::new().file(path).load_setup()?,
        None => Scenario::default(),
    };
    if scenario.steps.iter().any(|step| !step.is_setup) {
        output::progress("note: only the file's set-up is used; send its steps to the control API");
    }
    let harness = Arc::new(Harness::fakes_only(args.nomad.unwrap_or_default(), interrupt::catch()));
    // Nobody replays it, so it need not be short.
    let seed = args.seed.unwrap_or_else(|| Seed::random().number());
    let session = Session::start(&harness, &scenario, seed, Clock::flowing()).await?;
    let fakes = if args.fakes.is_empty() { Fake::value_variants().to_vec() } else { args.fakes };
    let mut served = Served { session, fakes, files: None };
    if served.fakes.contains(&Fake::Nomad) {
        served.session.issuer().prefetch(1);
    }
    if served.has_cloud() {
        let steps = scenario.steps.iter().filter(|step| step.is_setup && step.action.is_cloud()).collect();
        let default = if served.fakes.contains(&Fake::Hcp) { cloud::VM_AND_HCP } else { cloud::VM_ALONE };
        cloud::set_up(&mut served.session, steps, default).await?;
    }

    let (control, mut orders) = control::Control::start(&served.session, scenario)?;
    let mut ready = served.addresses()?;
    ready["control"] = control.url().into();
    match args.format {
        Format::Json => output::print_json(&ready),
        Format::Text => output::print(&describe(&ready)),
    }
    while let Some(Some((step, reply))) = harness.interrupt.run_until_cancelled(orders.recv()).await {
        let result = served.session.play(&step).await.map(|observed| observed.value);
        served.session.take_events();
        // TLS may have come or gone, or the credential file changed.
        let moved =
            result.is_ok() && matches!(step.action, Action::ConfigureServers(_) | Action::WriteCredentialFile(_));
        let _ = reply.send(if moved { served.addresses() } else { result });
    }
    served.session.finish().await?;
    Ok(interrupt::forgive())
}

impl Served {
    fn has_cloud(&self) -> bool {
        self.fakes.iter().any(|fake| *fake != Fake::Nomad)
    }

    /// Each fake's URL, and under `env` the variables that lead a client there.
    fn addresses(&mut self) -> Result<Value, Stop> {
        let (mut addresses, mut env) = (json!({}), BTreeMap::new());
        if self.fakes.contains(&Fake::Nomad) {
            let url = self.session.issuer().url();
            if url.starts_with("https") {
                let (ca, leaf) = (self.session.ca().pem(), self.session.ca().issue(&[]));
                env.insert("NOMAD_CACERT", self.file("ca.pem", &ca)?);
                env.insert("NOMAD_CLIENT_CERT", self.file("client.pem", &leaf.certificate_pem)?);
                env.insert("NOMAD_CLIENT_KEY", self.file("client-key.pem", &leaf.key_pem)?);
            }
            addresses["nomad"] = url.clone().into();
            env.insert("NOMAD_ADDR", url);
        }
        addresses["env"] = json!(env);
        if self.fakes.contains(&Fake::Hcp) {
            addresses["hcp"] = self.session.fake("hcp")?.url().into();
        }
        if self.has_cloud() {
            addresses["azure"] = self.session.fake("azure")?.url().into();
            for (name, value) in self.session.loopback_variables()? {
                addresses["env"][name] = value.into();
            }
        }
        Ok(addresses)
    }

    fn file(&mut self, name: &str, content: &str) -> Result<String, Stop> {
        let files = self.files.take().map_or_else(Scratch::create, Ok)?;
        Ok(self.files.insert(files).write(name, content)?.display().to_string())
    }
}

/// Lines that a shell can take as they are.
fn describe(ready: &Value) -> String {
    let texts = |members: &Value| {
        let members = members.as_object().into_iter().flatten();
        members.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect::<Vec<_>>()
    };
    let urls = texts(ready).into_iter().map(|(name, url)| format!("# {name:<8} {url}\n"));
    let control = ("UNDERSTUDY_CONTROL".to_owned(), ready["control"].as_str().unwrap_or_default().to_owned());
    let variables = texts(&ready["env"]).into_iter().chain([control]);
    urls.chain(variables.map(|(name, value)| format!("export {name}={}\n", quote(&value)))).collect()
}
