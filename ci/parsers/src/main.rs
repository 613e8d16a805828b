//! The one target of `cargo fuzz`. `PARSER` says which parser it feeds, so that one build serves them all.

#![no_main]

use std::sync::LazyLock;

use understudy_parsers::{PARSERS, Parser};

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    PARSERS.iter().find(|parser| parser.name == name).expect("PARSER names an entry of PARSERS")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| (CHOSEN.check)(&String::from_utf8_lossy(bytes)));
