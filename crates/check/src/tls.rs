//! Whether Consul could fetch the real keys. The real URL is never contacted, so all of this is inferred.

use understudy_import::{Agents, Object, unknown};
use understudy_nomad::JWKS_PATH;
use understudy_scenario::{Located, Position};

use crate::{Finding, Id, Severity, finding::Findings, objects::setting, plan::Plan};

pub(crate) fn check(plan: &Plan, findings: &mut Findings) {
    for Located { value, at } in &plan.configuration.objects {
        let Object::Method(method) = value else { continue };
        if !plan.logs_in_to(&method.name) {
            continue;
        }
        for (key, ca) in [("JWKSURL", "JWKSCACert"), ("OIDCDiscoveryURL", "OIDCDiscoveryCACert")] {
            let Some(url) = setting(method, key) else { continue };
            let agents = if url.contains("client") { &plan.clients } else { &plan.servers };
            let is_configured = agents.at.source.is_some();
            let missing_ca = setting(method, ca).is_none().then_some(ca);
            fetch(&url, key == "JWKSURL", missing_ca, value, at, agents)
                .into_iter()
                .filter(|_| is_configured)
                .for_each(|it| findings.add(it));
        }
        if let Some(url) = setting(method, "OIDCDiscoveryURL").filter(|_| plan.configuration.servers.is_some()) {
            let issuer = plan.servers.oidc_issuer.as_ref();
            let is_known = |text: &str| unknown::within(text).is_none();
            if issuer.is_none_or(|issuer| issuer.value != url && is_known(issuer) && is_known(&url)) {
                let message = format!("Consul refuses {value}: its OIDCDiscoveryURL is not the servers' `oidc_issuer`");
                findings
                    .add(Id::DiscoveryMismatch.inferred(at, message).fix("set both to the same text, or use JWKSURL"));
            }
        }
    }
}

fn fetch(
    url: &str,
    is_jwks: bool,
    missing_ca: Option<&str>,
    method: &Object,
    at: &Position,
    agents: &Agents,
) -> Vec<Finding> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let host = rest.split('/').next().unwrap_or_default();
    // On any other port a proxy answers, whose settings are not in these files.
    let is_direct = host.ends_with(":4646");
    let port = host.rsplit_once(':').map(|(_, port)| port).filter(|port| port.parse::<u16>().is_ok());
    let may_be_direct = unknown::within(host).is_some() && port.is_none();
    if !is_direct && !may_be_direct {
        return Vec::new();
    }
    let is_on = |setting: &Option<Located<bool>>| setting.as_ref().filter(|it| it.value).map(|it| it.at.clone());
    let (https, mut found) = (is_on(&agents.https), Vec::new());
    if matches!((scheme, &https), ("http", Some(_)))
        || scheme == "https" && agents.https.as_ref().is_some_and(|it| !it.value)
    {
        let served = if https.is_some() { "https" } else { "http" };
        let message =
            format!("Consul refuses {method}: it fetches the keys over {scheme}, and Nomad serves only {served}");
        found.push(Id::JwksWrongScheme.inferred(at, message).fix(format!("use {served}:// in the URL")));
    }
    let path = &rest[host.len()..];
    if is_direct && is_jwks && unknown::within(path).is_none() && path.split('?').next() != Some(JWKS_PATH) {
        let message = format!("Consul refuses {method}: Nomad serves no keys at `{path}`");
        found.push(Id::ObjectRefused.inferred(at, message).fix(format!("end the URL in {JWKS_PATH}")));
    }
    if let Some(ca) = missing_ca.filter(|_| https.is_some() && agents.ca_file.is_some()) {
        let message = format!(
            "Consul refuses {method} with `certificate signed by unknown authority`: Nomad's TLS certificate is from its own CA, and {ca} is not set"
        );
        found.push(
            Id::JwksUntrustedCa
                .inferred(at, message)
                .fix(format!("put that CA into {ca}, or into the trust store of Consul's servers")),
        );
    }
    if let Some(at) = is_on(&agents.verify_https_client).filter(|_| https.is_some()) {
        let message = format!(
            "Consul cannot fetch the JWKS of {method}: `verify_https_client` demands mTLS, and Consul presents no client certificate (`tls: certificate required`)"
        );
        let fix =
            "set `verify_https_client = false`, or put `understudy jwks-sync` or a proxy with a certificate in between";
        found.push(Id::JwksMtls.inferred(&at, message).fix(fix));
    }
    let hedge = |it: Finding| Finding {
        severity: Severity::Warning,
        message: format!("if its URL leads straight to Nomad, {}", it.message),
        ..it
    };
    if is_direct { found } else { found.into_iter().map(hedge).collect() }
}
