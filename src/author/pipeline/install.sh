source=${MCP_T_SOURCE:-}
tools=$PWD/.mcp-t-install

# build STATE CARGO_FLAGS... does nothing while the source is in the state of the last build.
build() {
  stamp=$(printf '%s %s' "$source" "$1" | cksum)
  shift
  if [ ! -x "$tools/bin/mcp-t" ] || [ "$(cat "$tools/built-from" 2>/dev/null)" != "$stamp" ]; then
    cargo install --locked --force --root "$tools" "$@"
    echo "$stamp" >"$tools/built-from"
  fi
}

unpack() {
  mkdir -p "$tools/bin"
  scratch=$(mktemp -d "$tools/package.XXXXXX")
  case $source in
    *://*) curl --fail --silent --show-error --location --retry 3 --output "$scratch/fetched" "$source" ;;
    *) cp "$source" "$scratch/fetched" ;;
  esac
  case ${source%%\?*} in
    *.whl) python3 -m zipfile -e "$scratch/fetched" "$scratch" ;;
    *) tar -xzf "$scratch/fetched" -C "$scratch" ;;
  esac
  program=$(find "$scratch" -type f -name mcp-t)
  [ -n "$program" ] || { echo "MCP_T_SOURCE is a package without the mcp-t program." >&2; exit 2; }
  chmod +x "$program"
  rm -f "$tools/built-from"
  mv -f "$program" "$tools/bin/mcp-t"
  rm -r "$scratch"
}

case ${source%%\?*} in
  "") command -v mcp-t >/dev/null || { echo "Set MCP_T_SOURCE to a package, git URL or folder of mcp-t." >&2; exit 2; } ;;
  *.whl | *.tar.gz | *.tgz) unpack ;;
  *://*'#'*) build pinned --git "${source%%#*}" --rev "${source#*#}" mcp-t ;;
  *://*) state=$(git ls-remote "$source" HEAD); build "$state" --git "$source" mcp-t ;;
  *)
    [ -d "$source" ] || { echo "MCP_T_SOURCE is no package, git URL or folder: $source" >&2; exit 2; }
    state=$(cd "$source" && find . \( -name target -o -name '.?*' \) -prune -o -type f -exec cksum {} + | sort)
    build "$state" --path "$source"
    ;;
esac
if [ -n "$source" ]; then
  "$tools/bin/mcp-t" --version || { echo "This mcp-t does not run on $(uname -sm)." >&2; exit 2; }
  export PATH="$tools/bin:$PATH"
fi
