//! Signals and output that cannot be written end a command through one token, so that it can still clean up.

use std::{process::ExitCode, sync::LazyLock};

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

static TOKEN: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static CAUSE: Mutex<Option<Cause>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Signal(SignalKind),
    ClosedPipe,
    UnwritableOutput,
}

/// From now on SIGINT, SIGTERM and SIGHUP cancel the returned token instead of ending the process.
pub fn catch() -> CancellationToken {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind).expect("these signals can be handled");
        tokio::spawn(async move { signals.recv().await.map(|()| raise(Cause::Signal(kind))) });
    }
    TOKEN.clone()
}

pub fn raise(cause: Cause) {
    CAUSE.lock().get_or_insert(cause);
    TOKEN.cancel();
}

/// Whoever closed the pipe has heard enough.
pub fn is_by_pipe() -> bool {
    *CAUSE.lock() == Some(Cause::ClosedPipe)
}

/// For a server, to which a signal is the normal way to end.
pub fn forgive() -> ExitCode {
    CAUSE.lock().take_if(|cause| matches!(cause, Cause::Signal(_)));
    ExitCode::SUCCESS
}

pub fn exit_code() -> Option<ExitCode> {
    // What a shell reports for a program that this signal ended.
    let of_signal = |kind: SignalKind| 128 + kind.as_raw_value() as u8;
    let code = CAUSE.lock().map(|cause| match cause {
        Cause::Signal(kind) => of_signal(kind),
        Cause::ClosedPipe => of_signal(SignalKind::pipe()),
        Cause::UnwritableOutput => crate::exit::HARNESS,
    });
    code.map(ExitCode::from)
}
