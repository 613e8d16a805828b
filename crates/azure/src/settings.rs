use std::time::Duration;

use understudy_sim::Seed;

/// How the fake behaves. Every setting can change while it runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// 24 hours by default, as in published transcripts.
    pub token_lifetime: Duration,
    /// Whether a token is handed out again until near its expiry. On by default, as in Azure.
    pub token_cache: bool,
    /// Whether IMDS answers 429 past 20 token requests, or 5 others, in a second. Off by default.
    pub rate_limits: bool,
    /// Whether to use the error codes in Microsoft's manual where transcripts show others. Off by default.
    pub documented_errors: bool,
    pub vm: Vm,
}

/// The machine that IMDS describes.
#[derive(Clone, Debug)]
pub struct Vm {
    pub name: String,
    pub id: String,
    pub location: String,
    pub subscription_id: String,
    pub resource_group: String,
}

impl Settings {
    pub(crate) fn new(seed: Seed) -> Self {
        let vm = Vm {
            name: "understudy".into(),
            id: seed.derive("vm").uuid(),
            location: "westeurope".into(),
            subscription_id: seed.derive("subscription").uuid(),
            resource_group: "understudy".into(),
        };
        let token_lifetime = Duration::from_secs(24 * 3600);
        Self { token_lifetime, token_cache: true, rate_limits: false, documented_errors: false, vm }
    }
}

impl Vm {
    pub fn resource_id(&self) -> String {
        self.in_group("Microsoft.Compute/virtualMachines", &self.name)
    }

    pub(crate) fn in_group(&self, kind: &str, name: &str) -> String {
        format!(
            "/subscriptions/{}/resourceGroups/{}/providers/{kind}/{name}",
            self.subscription_id, self.resource_group
        )
    }
}
