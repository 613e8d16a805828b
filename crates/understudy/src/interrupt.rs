//! Signals and a closed pipe end a command through one token, so that it can still clean up.

use std::{process::ExitCode, sync::LazyLock};

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

static TOKEN: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static CAUSE: Mutex<Option<SignalKind>> = Mutex::new(None);

/// From now on SIGINT, SIGTERM and SIGHUP cancel the returned token instead of ending the process.
pub fn catch() -> CancellationToken {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind).expect("these signals can be handled");
        tokio::spawn(async move { signals.recv().await.map(|()| raise(kind)) });
    }
    TOKEN.clone()
}

pub fn raise(cause: SignalKind) {
    CAUSE.lock().get_or_insert(cause);
    TOKEN.cancel();
}

/// Whoever closed the pipe has heard enough.
pub fn is_by_pipe() -> bool {
    *CAUSE.lock() == Some(SignalKind::pipe())
}

/// For a server, to which a signal is the normal way to end.
pub fn forgive() -> ExitCode {
    CAUSE.lock().take();
    ExitCode::SUCCESS
}

/// What a shell reports for a program that this signal ended.
pub fn exit_code() -> Option<ExitCode> {
    CAUSE.lock().map(|cause| ExitCode::from(128 + cause.as_raw_value() as u8))
}
