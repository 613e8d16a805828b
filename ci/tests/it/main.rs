//! The tasks of `cargo xtask`, run as programs.

mod nightly;
