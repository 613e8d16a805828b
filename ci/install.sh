# Installs what the checks need beyond Rust and a C compiler, and puts it on PATH. `.ci/run` sources it.

cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt

tools="${XDG_CACHE_HOME:-$HOME/.cache}/understudy/tools/ci"
export PATH="$PATH:$tools/bin"
if command -v micromamba >/dev/null && ! { command -v cargo-deny && command -v actionlint; } >/dev/null; then
  micromamba create --quiet --yes --channel conda-forge --prefix "$tools" cargo-deny=0.19 actionlint=1.7.12
fi
command -v cargo-deny >/dev/null || cargo install --locked cargo-deny

# Without a browser, the tests of the HTML report are reported as ignored.
if ! command -v chromium >/dev/null && [ "$(id -u)" = 0 ]; then
  apt-get update --quiet
  apt-get install --quiet --yes --no-install-recommends chromium fonts-dejavu-core
fi
