name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {os: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {os: macos-latest, target: aarch64-apple-darwin}
          - {os: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    defaults:
      run: {shell: bash}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - run: cargo install --locked --profile dist --path . --root staged
      - name: The demo has to pass on this platform
        run: staged/bin/mcp-t run demo demo
      - run: |
          cp LICENSE README.md src/report/viewer/vendor/LICENSE-* staged/bin
          cp src/compliance/schemas/LICENSE staged/bin/LICENSE-mcp-schemas
          tar -czf "mcp-t-$GITHUB_REF_NAME-$TARGET.tar.gz" -C staged/bin .
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.target }}", path: "*.tar.gz"}

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {merge-multiple: true}
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
