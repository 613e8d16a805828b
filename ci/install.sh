#!/usr/bin/env bash
# Installs what the checks need beyond Rust and a C compiler.
set -euo pipefail

cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt

# The test of the HTML report is skipped without a browser.
if ! command -v chromium >/dev/null && [ "$(id -u)" = 0 ]; then
  apt-get update --quiet
  apt-get install --quiet --yes --no-install-recommends chromium
fi
