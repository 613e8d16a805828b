//! The container engine.

use std::{collections::HashMap, fs, path::Path, time::Duration};

use futures::{StreamExt, TryStreamExt};
use rustix::process::{Signal, getgid, getuid};
use testcontainers::{
    ContainerAsync, GenericBuildableImage, GenericImage, ImageExt,
    bollard::{
        Docker,
        query_parameters::{
            InspectImageOptions, KillContainerOptions, ListContainersOptions, LogsOptions, RemoveContainerOptions,
            WaitContainerOptions,
        },
    },
    core::{Mount, client::docker_client_instance},
    runners::{AsyncBuilder, AsyncRunner},
};
use tokio::process::Command;

use crate::{
    Error,
    cache::{self, Binary},
    error::with_causes,
};

/// Its value is the scratch folder of the run that owns the container.
const SCRATCH_LABEL: &str = "dev.understudy.scratch";
/// A scratch path means something only to the user and file system that made it.
const OWNER_LABEL: &str = "dev.understudy.owner";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Engine(Docker);

/// A container on the host's network, which sees nothing of the host but one scratch folder.
#[derive(Debug)]
pub(crate) struct Container {
    engine: Engine,
    handle: ContainerAsync<GenericImage>,
}

/// No engine call may hang a run.
async fn ask<T, E: std::error::Error>(limit: Duration, call: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
    match tokio::time::timeout(limit, call).await {
        Ok(answer) => answer.map_err(|error| Error::Engine(format!("the engine failed: {}", with_causes(&error)))),
        Err(_) => Err(Error::Engine(format!("the engine did not answer within {limit:?}"))),
    }
}

impl Engine {
    pub async fn connect() -> Result<Self, Error> {
        let docker = ask(Duration::from_secs(5), docker_client_instance()).await?;
        ask(Duration::from_secs(5), docker.ping()).await?;
        Ok(Self(docker))
    }

    /// Whether a container on the engine's host network reaches our loopback. The kernel lists a Unix socket only in
    /// the network namespace that made it, which rules out remote and rootless engines and a namespace of our own.
    pub async fn shares_loopback(&self) -> bool {
        let host = std::env::var("DOCKER_HOST").unwrap_or_else(|_| "unix:///var/run/docker.sock".to_owned());
        let Some(Ok(socket)) = host.strip_prefix("unix://").map(fs::canonicalize) else { return false };
        let sockets = fs::read_to_string("/proc/self/net/unix").unwrap_or_default();
        let mut paths = sockets.lines().filter_map(|line| line.find(" /").map(|at| Path::new(&line[at + 1..])));
        // Docker Desktop's socket is a local relay into a virtual machine.
        let in_a_machine = async || {
            let platform = ask(PATIENCE, self.0.version()).await.ok().and_then(|version| version.platform);
            platform.is_some_and(|platform| platform.name.contains("Docker Desktop"))
        };
        paths.any(|path| path.file_name() == socket.file_name() && path.canonicalize().is_ok_and(|it| it == socket))
            && !in_a_machine().await
    }

    /// An image of the binary and the libraries that it needs, built once for each content.
    pub async fn image_of(&self, binary: &Binary, progress: fn(&str)) -> Result<String, Error> {
        let (name, tag) = ("understudy-consul", format!("{}-{}", binary.version, &binary.sha256[..12]));
        let image = format!("{name}:{tag}");
        let exists = async || ask(PATIENCE, self.0.inspect_image(&image, None::<InspectImageOptions>)).await.is_ok();
        if exists().await {
            return Ok(image);
        }
        let _lock = cache::lock("image").await;
        if exists().await {
            return Ok(image);
        }
        progress(&format!("building the image {image}"));
        // A static binary makes `ldd` fail, and needs no library.
        let listed = Command::new("ldd").arg(&binary.path).output().await.map(|it| it.stdout).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let libraries = listed.split_whitespace().filter(|word| word.starts_with('/')).map(|it| (Path::new(it), it));
        let mut build = GenericBuildableImage::new(name, tag).with_dockerfile_string("FROM scratch\nCOPY root/ /\n");
        for (source, target) in libraries.chain([(binary.path.as_path(), "/usr/bin/consul")]) {
            let source = source.canonicalize().map_err(|it| Error::NoConsul(format!("{}: {it}", source.display())))?;
            build = build.with_file(source, format!("./root{target}"));
        }
        ask(Duration::from_mins(5), build.build_image()).await.map(|_| image)
    }

    pub async fn start(
        &self,
        image: &str,
        args: &[String],
        environment: &[(&str, &str)],
        scratch: &Path,
    ) -> Result<Container, Error> {
        let (name, tag) = image.rsplit_once(':').unwrap_or((image, "latest"));
        let scratch = scratch.display().to_string();
        let mut request = GenericImage::new(name, tag)
            .with_entrypoint("consul")
            .with_cmd(args)
            .with_network("host")
            .with_user(format!("{}:{}", getuid().as_raw(), getgid().as_raw()))
            .with_mount(Mount::bind_mount(&scratch, &scratch))
            .with_labels([(SCRATCH_LABEL, scratch), (OWNER_LABEL, owner())])
            .with_host_config_modifier(|host| host.publish_all_ports = Some(false));
        for (name, value) in environment {
            request = request.with_env_var(*name, *value);
        }
        // A user's image may have to be pulled first.
        let handle = ask(Duration::from_mins(5), request.start()).await?;
        Ok(Container { engine: self.clone(), handle })
    }

    /// The ids of this user's containers, each with the scratch folder of its run.
    pub async fn containers(&self) -> Result<Vec<(String, String)>, Error> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{OWNER_LABEL}={}", owner())])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let listed = ask(PATIENCE, self.0.list_containers(Some(options))).await?;
        Ok(listed.into_iter().filter_map(|it| Some((it.id?, it.labels?.remove(SCRATCH_LABEL)?))).collect())
    }

    pub async fn remove(&self, id: &str) -> Result<(), Error> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        ask(PATIENCE, self.0.remove_container(id, Some(options))).await
    }
}

fn owner() -> String {
    let mounts = fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    format!("{} {}", getuid().as_raw(), mounts.display())
}

impl Container {
    pub async fn signal(&self, signal: Signal) -> Result<(), Error> {
        let options = KillContainerOptions { signal: signal.as_raw().to_string() };
        ask(PATIENCE, self.engine.0.kill_container(self.handle.id(), Some(options))).await
    }

    pub async fn exit_code(&self) -> Result<Option<i64>, Error> {
        ask(PATIENCE, self.handle.exit_code()).await
    }

    pub async fn wait(&self) {
        // A failing exit code arrives as an error; `exit_code` reports it.
        let _ = self.engine.0.wait_container(self.handle.id(), None::<WaitContainerOptions>).next().await;
    }

    pub async fn log(&self) -> String {
        let options = LogsOptions { stdout: true, stderr: true, ..Default::default() };
        let chunks = self.engine.0.logs(self.handle.id(), Some(options)).map_ok(|chunk| chunk.to_string());
        ask(PATIENCE, chunks.try_collect()).await.unwrap_or_else(|error| error.to_string())
    }

    pub async fn remove(self) -> Result<(), Error> {
        let removed = self.engine.remove(self.handle.id()).await;
        // Its `Drop` would ask the engine again, and block with no deadline.
        std::mem::forget(self.handle);
        removed.map_err(|error| if let Error::Engine(cause) = error { Error::ContainerLeft(cause) } else { error })
    }
}
