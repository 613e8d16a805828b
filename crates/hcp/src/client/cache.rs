//! The SDK's token cache, flaws included: an entry is found by name alone, and nothing but time evicts it.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cred_file::Credentials;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cache {
    workloads: BTreeMap<String, Entry>,
    service_principals: BTreeMap<String, Entry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub access_token: String,
    pub access_token_expiry: Timestamp,
    pub geography: Option<crate::geography::Geography>,
}

impl Cache {
    /// A missing or corrupt file is an empty cache.
    pub fn read(path: &Path) -> Self {
        std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// The table that holds the entry for these credentials, and the entry's name.
    pub fn place<'a>(&mut self, credentials: &'a Credentials) -> (&mut BTreeMap<String, Entry>, &'a str) {
        match credentials {
            Credentials::Workload(workload) => (&mut self.workloads, &workload.provider_resource_name),
            Credentials::Key(key) => (&mut self.service_principals, &key.client_id),
        }
    }
}
