//! JWKS, discovery and the keyring: the same requests and the same unmodified commands go to `serve nomad` and to a
//! real server, and the answers must be the same bytes but for ids, times and key material.

use std::{
    path::Path,
    process::Command,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use understudy_consul::Consul;
use understudy_nomad::Profile;

use super::{UUID, agree, claims};
use crate::{bench::measure::Server, isolated::Isolated};

const ISSUER: &str = "https://nomad.example.com/east";

/// In this order, on one keyring. `~` is `/v1/operator/keyring`, and a state in braces the oldest key that has it.
const PROBES: &[&str] = &[
    "GET /.well-known/jwks.json",
    "GET /.well-known/jwks.json?index=1&wait=10ms",
    "GET /.well-known/jwks.json?index=x",
    "GET /.well-known/jwks.json?wait=x",
    "GET /.well-known/jwks.json/",
    "POST /.well-known/jwks.json",
    "HEAD /.well-known/jwks.json",
    "GET /.well-known/openid-configuration",
    "POST /.well-known/openid-configuration",
    "GET ~/keys",
    "POST ~/keys",
    "GET ~/rotate",
    "GET ~/other",
    "nomad list",
    "nomad list -verbose",
    "nomad rotate",
    "nomad rotate -now",
    "nomad rotate -prepublish 1h",
    "nomad list",
    "nomad remove {inactive}",
    "nomad remove {active}",
    "nomad rotate -now -full",
    "nomad list",
    "nomad remove -force {inactive}",
    "nomad rotate -full",
    "GET ~/keys",
    "PUT ~/rotate",
    "POST ~/rotate",
    "PUT ~/rotate?publish_time=4000000000000000000",
    "PUT ~/rotate?publish_time=x",
    "PUT ~/rotate?full=true&publish_time=5",
    "GET ~/keys",
    "GET /.well-known/jwks.json",
    "GET ~/key/{active}",
    "DELETE ~/key/{active}",
    "DELETE ~/key/{active}?force=true",
    "DELETE ~/key/{inactive}?force=x",
    "DELETE ~/key/{inactive}?force=false",
    "DELETE ~/key/{prepublished}",
    "DELETE ~/key/00000000-0000-0000-0000-000000000000",
    "DELETE ~/key/",
    "PUT ~/rotate?full=false",
    "GET ~/keys",
];

/// Agreement is not enough for these: from 1.8.3, which has all their flags, they must succeed.
const MUST_WORK: &[&str] = &[
    "nomad list",
    "nomad rotate -now",
    "nomad rotate -prepublish 1h",
    "nomad rotate -now -full",
    "nomad remove {inactive}",
];

/// What differs between any two clusters, and what takes its place. A zero stays a zero.
static MASKS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        (r#"(?i)(Index"?: ?)[1-9]\d*"#, "$1<index>"),
        (r#"(Time":)[1-9]\d{18}"#, "$1<nanoseconds>"),
        (r#""n":"[A-Za-z0-9_-]{342}""#, r#""n":<2048 bits>"#),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "<time>"),
        (r"(?m)^[0-9a-f]{8} ", "<short id> "),
    ]
    .map(|(pattern, mask)| (Regex::new(pattern).expect("valid"), mask))
});

struct Side<'a> {
    isolated: &'a Isolated,
    cli: &'a Path,
    http: Consul,
}

pub fn compare(isolated: &Isolated) -> Result<bool> {
    let mut holds = true;
    for release in &isolated.releases {
        holds &= probe(isolated, release, None, PROBES)?;
        if release.parse::<Profile>()?.has_identities {
            holds &= probe(isolated, release, Some(ISSUER), &["GET /.well-known/openid-configuration"])?;
            holds &= claims::compare(isolated, release)?;
        }
    }
    Ok(holds)
}

fn probe(isolated: &Isolated, release: &str, issuer: Option<&str>, probes: &[&str]) -> Result<bool> {
    let (real, cli) = (isolated.bare_nomad(release, issuer)?, isolated.nomad(release)?);
    let fake = Server::start(&mut isolated.understudy(&["serve", "nomad", "--format", "json", "--nomad", release]))?;
    let configure = Consul::new(fake.url("control")).request("POST".parse()?, "/configure_servers");
    isolated.runtime.block_on(configure.json(&json!({ "oidc_issuer": issuer })).send()).ok()?;

    let [fake, real] = [fake.url("nomad"), &real.url].map(|url| Side { isolated, cli: &cli, http: Consul::new(url) });
    let (has_all_flags, mut count) = (release.parse::<Profile>()?.prepublishes, 0);
    for probe in probes {
        let (ours, theirs) = (fake.answer(probe)?, real.answer(probe)?);
        let what = format!("`{probe}` on {release}");
        let works = !(has_all_flags && MUST_WORK.contains(probe)) || ours.starts_with("exit status: 0");
        if !works {
            println!("FAILS   {what} against the fake: {ours}");
        }
        count += usize::from(agree(&what, &ours, &theirs) && works);
        // Real Nomad rekeys in the background.
        let started = Instant::now();
        while has_all_flags && real.key("rekeying").is_some() && started.elapsed() < Duration::from_secs(10) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    println!("Nomad {release}: {count} of {} requests and commands agree", probes.len());
    Ok(count == probes.len())
}

impl Side<'_> {
    fn key(&self, state: &str) -> Option<String> {
        let keys: Vec<Value> =
            self.isolated.runtime.block_on(self.http.get("operator/keyring/keys").send()).json().ok()?;
        let oldest = keys.iter().filter(|key| key["State"] == state).min_by_key(|key| key["CreateTime"].as_i64())?;
        oldest["KeyID"].as_str().map(str::to_owned)
    }

    fn answer(&self, probe: &str) -> Result<String> {
        let id = |state: &Captures| self.key(&state[1]).unwrap_or_else(|| "none".to_owned());
        let probe = Regex::new(r"\{(\w+)\}")?.replace(probe, id).replace('~', "/v1/operator/keyring");
        let text = match probe.split_once(' ').unwrap_or_default() {
            ("nomad", args) => self.command(args)?,
            (method, path) => self.request(method, path)?,
        };
        let ids: Vec<_> = UUID.find_iter(&text).map(|id| id.as_str()).collect();
        let order = if ids.is_sorted() { "" } else { "\nthe ids are out of order" };
        let text = UUID.replace_all(&text, "<id>").into_owned();
        let text = MASKS.iter().fold(text, |text, (pattern, mask)| pattern.replace_all(&text, *mask).into_owned());
        // Keys stand in the order of their random ids, so each gets a line and the lines are sorted.
        let text = text.replace("[{", "[\n{").replace("},{", "}\n{").replace("}]", "}\n]");
        let mut lines: Vec<_> = text.lines().collect();
        lines[1..].sort_unstable();
        Ok(lines.join("\n") + order)
    }

    fn command(&self, args: &str) -> Result<String> {
        let mut command = Command::new(self.cli);
        command.env_clear().env("CHECKPOINT_DISABLE", "1").env("NOMAD_ADDR", self.http.url());
        let output = command.args(["operator", "root", "keyring"]).args(args.split(' ')).output()?;
        Ok(format!("{}\n{}", output.status, String::from_utf8_lossy(&[output.stdout, output.stderr].concat())))
    }

    fn request(&self, method: &str, path: &str) -> Result<String> {
        let answer = self.isolated.runtime.block_on(self.http.request(method.parse()?, path).send());
        let mut text = format!("{}\n", answer.status);
        for (name, value) in &answer.headers {
            let value = value.to_str()?;
            let days = value.strip_prefix("max-age=").and_then(|age| age.parse::<f64>().ok()).map(|age| age / 86_400.0);
            match name.as_str() {
                // A body is compared itself, however it was framed.
                "date" | "content-length" | "transfer-encoding" => {}
                _ if days.is_some_and(|days| (14.99..=16.5).contains(&days)) => text += "max-age of 15 to 16.5 days\n",
                _ => text += &format!("{name}: {value}\n"),
            }
        }
        Ok(text + &answer.text())
    }
}
