//! What all sessions of one invocation share.

use std::pin::Pin;

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use understudy_launch::{Launcher, NomadProgram, Options};
use understudy_nomad::{KeyName, Profile};
use understudy_scenario::{Action, Diagnostic, Position, Scenario};

use crate::{Session, Stop, real};

/// Plays a `fuzz_selectors` step, given the seed and the number of cases. The fuzzer drives sessions and so stands
/// above this crate; whoever makes the harness hands it in.
pub type Fuzzer = fn(&Session, u64, u64) -> Pin<Box<dyn Future<Output = Result<String, Stop>> + '_>>;

/// What `--nomad` names.
#[derive(Clone, Debug, Default)]
pub enum NomadChoice {
    /// The newest release that the scenario allows.
    #[default]
    Any,
    Simulated(Profile),
    Real(NomadProgram),
}

#[derive(Debug, Default)]
pub struct Harness {
    pub options: Options,
    pub nomad: NomadChoice,
    /// Cancelling it ends every session soon, and cleanly.
    pub interrupt: CancellationToken,
    pub(crate) fuzzer: Option<Fuzzer>,
    is_fakes_only: bool,
    /// Whether a scenario may run programs.
    pub allow_exec: bool,
    launcher: OnceCell<Result<Launcher, understudy_launch::Error>>,
}

impl Harness {
    pub fn new(options: Options, nomad: NomadChoice, interrupt: CancellationToken) -> Self {
        Self { options, nomad, interrupt, ..Self::default() }
    }

    /// Without one, a scenario that has a `fuzz_selectors` step is skipped.
    pub fn with_fuzzer(self, fuzzer: Fuzzer) -> Self {
        Self { fuzzer: Some(fuzzer), ..self }
    }

    /// A harness that starts no program: a step that needs Consul is skipped.
    pub fn fakes_only(nomad: NomadChoice, interrupt: CancellationToken) -> Self {
        Self { nomad, interrupt, is_fakes_only: true, ..Self::default() }
    }

    /// Obtains Consul the first time that it is needed.
    pub async fn launcher(&self) -> Result<&Launcher, Stop> {
        if self.is_fakes_only {
            return Err(Stop::Skipped("it needs Consul, and only fakes run here".to_owned()));
        }
        let prepared = self.launcher.get_or_init(|| Launcher::prepare(&self.options));
        let prepared =
            self.interrupt.run_until_cancelled(prepared).await.ok_or(understudy_launch::Error::Interrupted)?;
        prepared.as_ref().map_err(|error| error.clone().into())
    }

    /// The Consul that was used, if any was.
    pub fn used_launcher(&self) -> Option<&Launcher> {
        self.launcher.get()?.as_ref().ok()
    }

    /// The Nomad release on which a scenario starts.
    pub(crate) fn profile_for(&self, scenario: &Scenario) -> Result<Profile, Stop> {
        let range = scenario.requires.nomad.as_ref();
        let fits = |profile: &Profile| range.is_none_or(|range| range.contains(&profile.release));
        let profile = match (&scenario.nomad.release, &self.nomad) {
            (_, NomadChoice::Real(program)) => match real::obstacle(scenario, program.version()) {
                Some(reason) => return Err(Stop::Skipped(reason)),
                None => Profile::of(program.version().clone()),
            },
            (Some(pinned), _) => pinned.parse().map_err(|error| Stop::unmet("a known release", error))?,
            (None, NomadChoice::Simulated(profile)) => profile.clone(),
            (None, NomadChoice::Any) => {
                let bounds =
                    range.into_iter().flat_map(|range| range.bounds()).filter_map(|it| it.to_string().parse().ok());
                Profile::latest_patches().rev().chain(bounds).find(fits).unwrap_or_default()
            }
        };
        match range.filter(|_| !fits(&profile)) {
            Some(range) => Err(Stop::Skipped(format!("it requires Nomad {range}, not {}", profile.release))),
            None => Ok(profile),
        }
    }
}

/// The checks that need to know Nomad, and so cannot be made by the file format alone.
pub fn preflight(scenario: &Scenario) -> Result<(), Diagnostic> {
    fn parses<T: std::str::FromStr<Err: ToString>>(text: &str, at: &Position) -> Result<T, Diagnostic> {
        text.parse().map_err(|error: T::Err| at.at_word(text).error(error.to_string()))
    }
    let mut current =
        scenario.nomad.release.as_ref().map(|it| parses::<Profile>(it, &scenario.nomad.at)).transpose()?;
    for step in scenario.all_steps() {
        let keys: Vec<_> = match &step.action {
            Action::Upgrade(upgrade) => {
                let next: Profile = parses(&upgrade.to, &step.at)?;
                if let Some(from) = current.replace(next.clone()).filter(|from| from.release > next.release) {
                    let message = format!("Nomad cannot go back from {} to {}", from.release, next.release);
                    return Err(step.at.error(message).help("start on the older release with `nomad.release`"));
                }
                continue;
            }
            Action::RemoveKey(remove) => vec![&remove.key],
            Action::Mint(mint) => mint.key.iter().collect(),
            Action::Login(login) => login.with.iter().flat_map(|mint| &mint.key).collect(),
            Action::ExpectLogin(expect) => expect.key.iter().collect(),
            Action::ExpectKeys(it) => it.prepublished.iter().chain(&it.served).flatten().chain(&it.active).collect(),
            _ => continue,
        };
        keys.into_iter().try_for_each(|key| parses::<KeyName>(key, &step.at).map(drop))?;
    }
    Ok(())
}
