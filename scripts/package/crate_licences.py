"""Writes the licences of the crates that go into the binary: cargo metadata | crate_licences.py FILE"""

import json
import sys
from pathlib import Path
from typing import Any

NOTICE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")


def linked_packages(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The root's dependencies at any depth, without those of tests and build scripts."""
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    reached: set[str] = set()
    waiting = [metadata["resolve"]["root"]]
    while waiting:
        for dependency in nodes[waiting.pop()]["deps"]:
            is_linked = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in reached:
                reached.add(dependency["pkg"])
                waiting.append(dependency["pkg"])
    return [package for package in metadata["packages"] if package["id"] in reached]


def notices(package: dict[str, Any]) -> list[str]:
    """From any depth, since C code inside a crate has licences of its own."""
    files = sorted(Path(package["manifest_path"]).parent.rglob("*"))
    texts = [
        file.read_text(encoding="utf-8", errors="replace").strip()
        for file in files
        if file.is_file() and file.name.lower().startswith(NOTICE_NAMES) and file.suffix != ".rs"
    ]
    return texts or [f"The crate has no licence file. Its terms are {package['license']}."]


def main() -> None:
    crates_by_text: dict[str, list[str]] = {}
    for package in linked_packages(json.load(sys.stdin.buffer)):
        for text in dict.fromkeys(notices(package)):
            crates_by_text.setdefault(text, []).append(f"{package['name']} {package['version']}")
    sections = [f"{'=' * 79}\n{', '.join(crates)}\n\n{text}\n" for text, crates in crates_by_text.items()]
    Path(sys.argv[1]).write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
