//! HCP's access tokens. They are sealed, not stored, so memory stays flat however many are given out.
//! They are no JWTs, but have enough of that shape for whatever redacts JWTs to catch them.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Role, Status, directory::Directory, geography::Geography};

#[derive(Serialize, Deserialize)]
struct Grant {
    unique: String,
    principal_id: String,
    geography: Geography,
    expires: Timestamp,
}

/// The principal behind a request.
pub(crate) struct Caller {
    pub name: String,
    role: Option<Role>,
}

/// The members that the answers of both token endpoints share.
pub(crate) fn issue(directory: &mut Directory, name: &str, geography: Geography) -> Result<Value, Status> {
    let lifetime = directory.settings.token_lifetime;
    let principal_id = directory.principal(name)?.id.clone();
    let grant =
        Grant { unique: directory.next_id(), principal_id, geography, expires: directory.clock.after(lifetime) };
    let grant = BASE64.encode(json!(grant).to_string());
    Ok(json!({"access_token": format!("{grant}.hcp.{}", seal(directory, &grant)), "expires_in": lifetime.as_secs()}))
}

pub(crate) fn authenticate(directory: &Directory, token: &str, geography: Geography) -> Result<Caller, Status> {
    let refuse = |why| Status::new(401, format!("the access token {why}"));
    let grant = open(directory, token).ok_or_else(|| refuse("is unknown or was revoked"))?;
    if grant.geography != geography {
        return Err(refuse("was issued in another geography"));
    }
    if grant.expires <= directory.clock.now() {
        return Err(refuse("has expired"));
    }
    let owner = directory.principals.iter().find(|(_, principal)| principal.id == grant.principal_id);
    let (name, principal) = owner.ok_or_else(|| refuse("belongs to a service principal that was deleted"))?;
    Ok(Caller { name: name.clone(), role: principal.role })
}

fn open(directory: &Directory, token: &str) -> Option<Grant> {
    let (grant, found) = token.split_once(".hcp.")?;
    serde_json::from_slice(&BASE64.decode(grant).ok()?).ok().filter(|_| found == seal(directory, grant))
}

fn seal(directory: &Directory, grant: &str) -> String {
    BASE64.encode(directory.token_secret.derive(grant).bytes())
}

impl Caller {
    pub fn needs(&self, role: Role) -> Result<(), Status> {
        if self.role >= Some(role) {
            return Ok(());
        }
        let has = self.role.map_or("no role".to_owned(), |role| format!("the role {role:?}"));
        Err(Status::new(403, format!("{} has {has} in the project, and this call needs {role:?}", self.name)))
    }
}
