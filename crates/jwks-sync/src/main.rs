use clap::Parser;
use understudy_jwks_sync::command::{Args, run};

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    run(Args::parse()).await
}
