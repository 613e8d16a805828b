//! The request to Consul that a template's read makes.

use understudy_consul::{Consul, Request};
use understudy_scenario::Read;

pub(crate) fn request(read: &Read, consul: &Consul) -> Request {
    let at = |endpoint, name, datacenter| consul.get(endpoint).named(name).in_datacenter(datacenter);
    let request = match read {
        Read::Key(key) | Read::OptionalKey(key) => at("kv", place(key).0, place(key).1),
        Read::Prefix(prefix) => at("kv", place(prefix).0, place(prefix).1).query("recurse", ""),
        Read::Service(query) => {
            let (name, datacenter) = place(query);
            let (tag, name) = tagged(name);
            let request = at("health/service", name, datacenter).query("passing", "1");
            tag.into_iter().fold(request, |request, tag| request.query("tag", tag))
        }
        Read::Services => consul.get("catalog/services"),
    };
    request.query("stale", "")
}

/// A read without its tag, datacenter or filter, none of which changes the grant that it needs.
pub fn plain_read(read: &Read) -> Read {
    match read {
        Read::Key(key) => Read::Key(place(key).0.to_owned()),
        Read::OptionalKey(key) => Read::OptionalKey(place(key).0.to_owned()),
        Read::Prefix(prefix) => Read::Prefix(place(prefix).0.to_owned()),
        Read::Service(query) => Read::Service(tagged(place(query).0).1.to_owned()),
        Read::Services => Read::Services,
    }
}

/// Splits `name@datacenter`, and drops what may follow either: `?query`, `~near` and `|filter`.
pub(crate) fn place(query: &str) -> (&str, Option<&str>) {
    fn bare(text: &str) -> &str {
        text.split(['?', '~', '|']).next().unwrap_or_default()
    }
    query.split_once('@').map_or((bare(query), None), |(name, datacenter)| (bare(name), Some(bare(datacenter))))
}

pub(crate) fn tagged(name: &str) -> (Option<&str>, &str) {
    name.rsplit_once('.').map_or((None, name), |(tag, name)| (Some(tag), name))
}
