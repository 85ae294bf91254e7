"""Lays out the npm packages and the archive around a built binary: stage.py TARGET BINARY FOLDER"""

import json
import shutil
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

# Node's names for the system and the processor of each target that is released.
PLATFORMS = {
    "x86_64-unknown-linux-musl": ("linux", "x64"),
    "aarch64-unknown-linux-musl": ("linux", "arm64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def copy(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, to)


def copy_program(file: Path, to: Path) -> None:
    copy(file, to)
    to.chmod(0o755)


def add_licences(folder: Path) -> None:
    """The same files as the wheel has."""
    for pattern in WHEEL["license-files"]:
        files = sorted(ROOT.glob(pattern))
        if not files:
            sys.exit(f"pyproject.toml names the licence {pattern}, which does not exist")
        for file in files:
            copy(file, folder / "licenses" / file.relative_to(ROOT))


def write_manifest(folder: Path, **fields: object) -> None:
    shared = {key: CRATE[key] for key in ("version", "description", "license")}
    manifest = {"name": folder.name, **shared, **fields}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8", newline="\n")


def stage_launcher(folder: Path) -> None:
    copy_program(HERE / "launcher.js", folder / "launcher.js")
    copy(ROOT / "README.md", folder / "README.md")
    copy(ROOT / "LICENSE", folder / "LICENSE")
    write_manifest(
        folder,
        keywords=CRATE["keywords"],
        bin={"mcp-t": "launcher.js"},
        engines={"node": ">=18"},
        optionalDependencies={f"mcp-t-{system}-{cpu}": CRATE["version"] for system, cpu in PLATFORMS.values()},
    )


def main() -> None:
    target, binary, staged = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if target not in PLATFORMS:
        sys.exit(f"there are no packages for {target}; the targets are {', '.join(PLATFORMS)}")
    system, cpu = PLATFORMS[target]
    of_platform = staged / "npm" / f"mcp-t-{system}-{cpu}"
    archive = staged / "archive" / f"mcp-t-v{CRATE['version']}-{target}"
    for folder in (of_platform, archive):
        copy_program(binary, folder / binary.name)
        add_licences(folder)
    copy(ROOT / "README.md", archive / "README.md")
    write_manifest(of_platform, os=[system], cpu=[cpu], preferUnplugged=True)
    stage_launcher(staged / "npm" / "mcp-t")


if __name__ == "__main__":
    main()
