//! The routes that packer calls in order to read a channel.

use serde_json::{Value, json};

use crate::{Role, Status, bearer::Caller, directory::Directory};

pub(super) fn answer(directory: &Directory, caller: &Caller, path: &[&str]) -> Result<Value, Status> {
    caller.needs(Role::Viewer)?;
    let (organization, project) = (&directory.settings.organization_id, &directory.settings.project_id);
    match path {
        ["resource-manager", "2019-12-10", "organizations"] => {
            Ok(json!({"organizations": [{"id": organization, "name": "understudy"}]}))
        }
        ["resource-manager", "2019-12-10", "projects"] => {
            Ok(json!({"projects": [{"id": project, "name": "understudy", "created_at": "2024-01-01T00:00:00Z"}]}))
        }
        ["packer", "2023-01-01", "organizations", organization, "projects", project, rest @ ..] => {
            directory.check_parent("organization", organization)?;
            directory.check_parent("project", project)?;
            match rest {
                ["registry"] => Ok(json!({"registry": {"id": project, "config": {"activated": true}}})),
                ["buckets", bucket, "channels", name] => channel(directory, bucket, name),
                _ => Err(Status::no_route()),
            }
        }
        _ => Err(Status::no_route()),
    }
}

fn channel(directory: &Directory, bucket: &str, name: &str) -> Result<Value, Status> {
    if !directory.channels.contains(&(bucket.to_owned(), name.to_owned())) {
        return Err(Status::new(404, format!("channel {name} of bucket {bucket} not found")));
    }
    // Without `status`, packer 1.15.1 crashes.
    let id = format!("{bucket}-v1");
    let version = json!({"id": id, "name": "v1", "bucket_name": bucket, "fingerprint": id, "status": "VERSION_ACTIVE"});
    Ok(json!({"channel": {"id": format!("{bucket}-{name}"), "name": name, "bucket_name": bucket, "version": version}}))
}
