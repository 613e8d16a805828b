//! The ACL objects of a running Consul.

use serde_json::Value;
use understudy_binding::ANONYMOUS_ACCESSOR;
use understudy_consul::{Answer, Consul, Identified, Refused};
use understudy_import::Listing;

/// Its auth methods, binding rules, roles and policies, and what its anonymous token may do. Every request is a `GET`.
pub async fn list_consul(consul: &Consul) -> Result<Listing, Refused> {
    // Read first: without `acl = "read"` this is refused, whereas a list may just come back empty.
    let anonymous = consul.get("acl/token").named(ANONYMOUS_ACCESSOR).send().await.json()?;
    let mut bodies = vec![("token", anonymous)];
    for method in consul.get("acl/auth-methods").send().await.json::<Vec<Identified>>()? {
        bodies.push(("auth-method", consul.auth_method(&method.name).await?));
    }
    for policy in consul.get("acl/policies").send().await.json::<Vec<Identified>>()? {
        if policy.name != "global-management" && !policy.name.starts_with("builtin/") {
            bodies.push(("policy", consul.get("acl/policy").named(&policy.id).send().await.json()?));
        }
    }
    for kind in ["role", "binding-rule"] {
        let mut listed: Vec<Value> = consul.get(&format!("acl/{kind}s")).send().await.json()?;
        listed.sort_by_key(|body| body["CreateIndex"].as_u64());
        bodies.extend(listed.into_iter().map(|body| (kind, body)));
    }
    if bodies.iter().any(|(_, body)| !body.is_object()) {
        return Err(Refused(Answer::new(0, "the answer was not an ACL object").into()));
    }
    Ok(Listing { address: consul.url().to_owned(), bodies })
}
