# A tag attaches the packages to a GitHub release. Nothing goes to PyPI, npm or crates.io.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {os: macos-26, target: aarch64-apple-darwin}
          - {os: macos-26-intel, target: x86_64-apple-darwin}
          - {os: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run: {shell: bash}
    env:
      TARGET: ${{ matrix.target }}
      # So that it needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-python@v7
        with: {python-version: "3.14"}
      - uses: actions/setup-node@v7
        with: {node-version: 24, package-manager-cache: false}
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
          rustup default stable
      - name: The tag has to be the crate's version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: bash scripts/package/build "$TARGET"
      - name: The demo has to pass from each package
        run: bash scripts/package/try
      - name: The wheel has to work on glibc 2.17 and on Alpine
        if: runner.os == 'Linux'
        run: |
          demo='pip install --no-index /dist/*.whl && mcp-t run demo demo'
          docker run --rm --volume "$PWD/dist:/dist:ro" --workdir /tmp python:3.14-alpine sh -c "$demo"
          docker run --rm --volume "$PWD/dist:/dist:ro" --workdir /tmp "quay.io/pypa/manylinux2014_${TARGET%%-*}" \
            sh -c "PATH=/opt/python/cp312-cp312/bin:\$PATH; $demo"
      - name: Keep one copy of the launcher, which is the same everywhere
        if: matrix.target != 'x86_64-unknown-linux-musl'
        run: rm dist/mcp-t-[0-9]*.tgz
      - uses: actions/upload-artifact@v7
        with: {name: "${{ matrix.target }}", path: dist, if-no-files-found: error}

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with: {merge-multiple: true}
      - run: sha256sum -- mcp* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- mcp* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
