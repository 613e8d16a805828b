#!/usr/bin/env bash
# Installs what the checks need beyond Rust and a C compiler.
set -euo pipefail

cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt

if ! command -v cargo-deny >/dev/null; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --channel conda-forge \
      --prefix "${XDG_CACHE_HOME:-$HOME/.cache}/understudy/tools/cargo-deny" cargo-deny=0.19
  else
    cargo install --locked cargo-deny
  fi
fi

# The test of the HTML report is skipped without a browser.
if ! command -v chromium >/dev/null && [ "$(id -u)" = 0 ]; then
  apt-get update --quiet
  apt-get install --quiet --yes --no-install-recommends chromium
fi
