use std::process::ExitCode;

use clap::ArgGroup;
use jiff::Timestamp;
use understudy_binding::{
    Acl, BindingRule, Outcome, Presented, Release, RuleError, check_rule, explain, hazard, unverified_claims,
};
use understudy_fuzz::selectors::rules::Kind;

use crate::{
    exit::{BAD_INPUT, Exit, FAULT},
    flags::{ConsulModel, Format},
    input, output,
    rule_source::RuleSource,
};

const EXAMPLES: &str = r#"Examples:
  understudy explain --rules infra/ --jwt token.jwt
  understudy explain --rules selectors --claims '{"nomad_namespace": "shop", "nomad_task": "api"}'
  understudy explain --from-consul https://consul.example:8501 --jwt -

Exit codes: 0 the login would succeed; 1 it would be refused; 2 bad input, or the model cannot tell."#;

/// Say why a JWT gets, or does not get, a binding
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
#[command(group = ArgGroup::new("presented").required(true))]
pub struct Args {
    /// The JWT, which is sent nowhere; `-` reads standard input
    #[arg(long, value_name = "FILE|JWT", group = "presented")]
    jwt: Option<String>,
    /// Claims alone, whose signature and times go unchecked
    #[arg(long, value_name = "FILE|JSON", group = "presented")]
    claims: Option<String>,
    /// The issuer's keys, to check the signature; they are never fetched
    #[arg(long, value_name = "FILE|JSON", conflicts_with = "claims")]
    jwks: Option<String>,
    /// The time of the login, such as 2027-01-04T12:00:00Z; by default now
    #[arg(long, value_name = "TIME", conflicts_with = "claims")]
    at: Option<Timestamp>,
    #[command(flatten)]
    model: ConsulModel,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    source: RuleSource,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let token = args.jwt.as_deref().map(|jwt| input::text("--jwt", jwt, "eyJ")).transpose()?;
    let jwks = args.jwks.as_deref().map(|jwks| input::object("--jwks", jwks)).transpose()?;
    let claims = args.claims.as_deref().map(|claims| input::object("--claims", claims)).transpose()?;
    let claims = claims.or_else(|| unverified_claims(token.as_deref()?)).unwrap_or_default();
    let presented = match &token {
        Some(token) => Presented::Jwt { token, now: args.at.unwrap_or_else(Timestamp::now), jwks: jwks.as_ref() },
        None => Presented::Claims(&claims),
    };
    let mut rules = args.source.read().await?;
    let method = rules.method(if claims.get("nomad_service").is_some() { Kind::Service } else { Kind::Task })?;
    if args.source.from_consul.is_none() {
        keep_writable(&mut rules.acl, &method, args.model.release());
    }
    let explanation = explain(&rules.acl, &method, &presented, args.model.release());
    match args.format {
        Format::Json => output::print_json(&explanation),
        Format::Text => output::print(&format!("{explanation}\n")),
    }
    Ok(match explanation.outcome {
        Outcome::Refused(_) => FAULT.into(),
        Outcome::Granted(_) if !rules.is_incomplete => ExitCode::SUCCESS,
        _ => BAD_INPUT.into(),
    })
}

/// The model takes rules as stored, but a file's rule whose bind name has no mapping would never be.
fn keep_writable(acl: &mut Acl, name: &str, release: Release) {
    let Some(method) = acl.method(name).cloned() else { return };
    acl.rules.retain(|rule: &BindingRule| {
        let warn = |text| output::progress(&format!("warning: the rule for {:?} {text}", rule.bind_name));
        if !rule.auth_method.eq_ignore_ascii_case(name) {
            return false;
        }
        hazard(rule).into_iter().for_each(|hazard| warn(format!("would harm Consul: {hazard}")));
        let unmapped =
            check_rule(&method, rule, release).err().filter(|it| matches!(it, RuleError::UnmappedVariable(_)));
        unmapped.map(|error| warn(format!("is left out, since Consul refuses to store it: {error}"))).is_none()
    });
}
