#!/usr/bin/env bash
# Installs the last commit as a user would, from a git URL and from its packages, and uses it from an empty folder.
# Flags go to `cargo install`: `--debug` builds sooner.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target/installed}"

use_installed() (
  mkdir "$1/empty" && cd "$1/empty"
  export XDG_CACHE_HOME="$1/cache"
  "$1/bin/understudy" run migration hcp-azure
  cp -r "$work/checkout/crates/import/tests/sets/01-bakery-shell" infra
  "$1/bin/understudy" check infra
)

git clone --quiet "$repository" "$work/checkout"
cd "$work"
cargo install --locked --git "file://$work/checkout" --root "$work/from-git" "$@" understudy
use_installed "$work/from-git"

# The packages are not in a registry, so patches say where they are. Installing builds them, which verifies them.
names=(understudy)
for crate in checkout/crates/*; do [ "$crate" = checkout/crates/understudy ] || names+=("understudy-${crate##*/}"); done
cargo package --manifest-path checkout/Cargo.toml --locked --no-verify --target-dir packaged "${names[@]/#/--package=}"
mkdir packages .cargo
echo '[patch.crates-io]' > .cargo/config.toml
for name in "${names[@]}"; do
  mkdir "packages/$name"
  tar --extract --touch --file packaged/package/"$name"-[0-9]*.crate --strip-components 1 --directory "packages/$name"
  [ "$name" = understudy ] || echo "$name.path = 'packages/$name'" >> .cargo/config.toml
done
cargo install --path packages/understudy --root "$work/from-packages" "$@"
use_installed "$work/from-packages"

# A crate outside the workspace runs the manual's examples of the fakes as libraries.
cargo new --quiet --vcs none outside && cd outside
cp ../checkout/Cargo.lock .
cat >> Cargo.toml <<'TOML'
tempfile = "3"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
understudy-azure = "*"
understudy-hcp = "*"
understudy-nomad = "*"
TOML
for page in fake-nomad azure-and-hcp; do
  sed -n '/^```rust/,/^```$/{//!p}' "../checkout/docs/$page.md" > src/main.rs
  cargo run --quiet
done
echo "Both installations and the libraries work."
