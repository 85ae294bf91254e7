"""Makes each case of the mcp-t suites in the folder `suites` beside this file a pytest item.

A failed case is FAILED. A case without a verdict is ERROR, which pytest keeps for what goes wrong in setup.
"""

import json
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

Json = dict[str, Any]
PROJECT = Path(__file__).parent
# The folders that `mcp-t run suites` leaves out too.
NOT_SUITES = {"servers", "snapshots", "recordings", "fixtures", "test_results", "node_modules", "target"}


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """pytest would pass over these folders without a word, though mcp-t runs their suites."""
    is_passed_over = collection_path.name in {"build", "dist", "venv"}
    return False if is_passed_over and collection_path.is_relative_to(PROJECT / "suites") else None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in {".yaml", ".yml", ".json"} or not file_path.is_relative_to(PROJECT / "suites"):
        return None
    if any(part in NOT_SUITES or part.startswith(".") for part in file_path.relative_to(PROJECT).parts):
        return None
    return Suite.from_parent(parent, path=file_path)


def mcp_t(*arguments: str) -> Json:
    command = ["mcp-t", *arguments, "--json"]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, encoding="utf-8", check=False)
    document: Json = json.loads(done.stdout) if done.stdout else {"errors": []}
    if "errors" in document and "results" not in document:
        # Nothing ran. What mcp-t printed shows each mistake at its line.
        return {"errors": [done.stderr or f"mcp-t ended with {done.returncode}"]}
    return document


class Suite(pytest.File):
    def collect(self) -> Iterator["Case"]:
        suite = mcp_t("show", "suite", str(self.path))
        if "errors" in suite:
            raise self.CollectError("\n".join(suite["errors"]))
        self.case_ids: list[str] = [case["test_id"] for case in suite["test_cases"]]
        for case_id in self.case_ids:
            yield Case.from_parent(self, name=case_id, suite=self)

    @cached_property
    def run(self) -> Json:
        """One run for all selected cases, so that the suite's setup, locks and parallelism work as usual."""
        selected = [item.name for item in self.session.items if item.path == self.path]
        flags = [f"--case={name}" for name in selected] if len(selected) < len(self.case_ids) else []
        return mcp_t("run", str(self.path), *flags)

    @cached_property
    def results(self) -> dict[str, Json]:
        return {result["test_id"]: result for result in self.run.get("results", [])}

    def setup(self) -> None:
        if not self.results:
            pytest.fail("\n".join(self.run["errors"]), pytrace=False)

    def teardown(self) -> None:
        """What went wrong outside any case, such as the suite's teardown, is an ERROR too."""
        if not self.results:
            return
        if self.run.get("errors"):
            pytest.fail("\n".join(self.run["errors"]), pytrace=False)
        if self.run["state"] != "finished":
            pytest.fail(f"the run is {self.run['state']}, so cases may have been left out", pytrace=False)


class Case(pytest.Item):
    def __init__(self, *, suite: Suite, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.suite = suite

    def setup(self) -> None:
        self.result = self.suite.results[self.name]
        if self.result["status"] == "skipped":
            pytest.skip(self.result["message"])
        if self.result["status"] not in {"passed", "failed"}:
            pytest.fail(self.explanation(), pytrace=False)

    def runtest(self) -> None:
        if self.result["status"] == "failed":
            pytest.fail(self.explanation(), pytrace=False)

    def explanation(self) -> str:
        rerun = f"\nrerun: {self.result['rerun']}" if "rerun" in self.result else ""
        return f"{self.result['message']}{rerun}"

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
