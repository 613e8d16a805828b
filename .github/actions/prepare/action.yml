name: Prepare
description: Installs Rust and micromamba, restores the build cache, and allows the namespaces that tests use.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
        rustup default 1.95
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
    - uses: Swatinem/rust-cache@v2
    - uses: mamba-org/setup-micromamba@v2
    - shell: bash
      run: dirname "$MAMBA_EXE" >> "$GITHUB_PATH"
