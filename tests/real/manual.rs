//! The walkthrough on the official memory server, and the recipe for pytest, each as its page gives it.

use std::path::Path;

use crate::support::manual::{Block, as_in_a_terminal, blocks, read};
use crate::support::*;
use crate::{installed, python};

/// Does what `npm install PACKAGE@VERSION` would, from the pinned packages and with no network.
fn install(project: &Project, package: &str) -> Ran {
    let (name, version) = package.rsplit_once('@').unwrap();
    let manifest = format!("node_modules/{name}/package.json");
    let ran = project.shell(&format!("ln -s '{}' .", installed("npm/node_modules")));
    assert_eq!(project.read_json(&manifest)["version"], version);
    for file in ["package.json", "package-lock.json"] {
        project.write(file, read(&format!(".ci/npm/{file}")));
    }
    ran
}

/// Makes the edit that a `diff` block shows. Its first line names the file.
fn apply(project: &Project, diff: &Block) {
    let mut lines = diff.content.lines();
    let file = lines.next().unwrap().strip_prefix("--- ").unwrap();
    let mut before = String::new();
    let mut after = String::new();
    for line in lines {
        let (mark, text) = line.split_at(1);
        if mark != "+" {
            before += &format!("{text}\n");
        }
        if mark != "-" {
            after += &format!("{text}\n");
        }
    }
    let source = project.read(file);
    assert_eq!(source.matches(&before).count(), 1, "{before}");
    project.write(file, source.replace(&before, &after));
}

#[test]
fn the_walkthrough_prints_what_its_page_shows() {
    let project = Project::empty().env("PATH", &path_with_binary());
    for block in blocks(&read("docs/walkthrough.md")) {
        match block.language.as_str() {
            "yaml" => block.save_in(&project),
            "diff" => apply(&project, &block),
            "sh" => {
                let lines: Vec<&str> = block.content.lines().collect();
                block.run_each(&lines, |line| match line.strip_prefix("npm install ") {
                    Some(package) => install(&project, package),
                    None => as_in_a_terminal(&project, line),
                });
            }
            language => panic!("this test cannot try an example in `{language}`"),
        }
    }
    assert_has(&project.read(".github/workflows/mcp-t.yml"), "--baseline");
}

const CASES: &str = "server: demo
test_cases:
- {test_id: remembers_ada, each: [{item: tea}, {item: scone}], steps: [{call: create_order, with: {item: '${item}'}}]}
- {test_id: wrong, steps: [{call: create_order, with: {item: soup}}]}
- {test_id: unknown, setup: [{call: create_order, with: {item: soup}}], steps: [{call: list_orders}]}
- {test_id: later, skip: not built yet, steps: [{call: list_orders}]}";

fn with_pytest(suite: &str) -> Project {
    let pytest = python("pytest");
    let programs = Path::new(&pytest).parent().unwrap().display();
    let project = Project::empty().env("PATH", &format!("{}:{programs}", path_with_binary()));
    project.write("conftest.py", read("examples/conftest.py")).suite(suite);
    project
}

#[test]
fn pytest_gets_an_item_for_each_case_and_keeps_errors_apart_from_failures() {
    let project = with_pytest(CASES);
    project.write("suites/snapshots/s/c/n.json", "{}");
    let output = as_in_a_terminal(&project, "pytest -rA").exits(1).stdout;
    assert_has_all(
        &output,
        &[
            "PASSED suites/s.yaml::remembers_ada[1]",
            "PASSED suites/s.yaml::remembers_ada[2]",
            "FAILED suites/s.yaml::wrong",
            "ERROR suites/s.yaml::unknown",
            "We do not sell soup",
            "--case wrong",
            "not built yet",
            "1 failed, 2 passed, 1 skipped, 1 error",
        ],
    );
    assert_eq!(project.files("test_results/runs", ".json").len(), 1);
}

#[test]
fn the_pytest_command_of_the_page_runs_only_the_cases_that_it_selects() {
    let project = with_pytest(CASES);
    let page = blocks(&read("docs/recipes.md"));
    let command = page.iter().find(|block| block.language == "sh").unwrap();
    let output = as_in_a_terminal(&project, &command.content).passed().stdout;
    assert_has(&output, "2 passed, 3 deselected");
    let run = project.mcp_t("show run latest --json");
    assert_eq!(run.of_cases("test_id"), ["remembers_ada[1]", "remembers_ada[2]"]);
}

#[test]
fn pytest_finds_the_suites_that_a_run_of_the_folder_finds() {
    let project = with_pytest(CASES);
    let suite = project.read("suites/s.yaml");
    project.write("suites/build/b.yaml", &suite);
    project.write("suites/c.YML", &suite);
    project.write("suites/.settings.json", "{}");
    let output = as_in_a_terminal(&project, "pytest --collect-only -q").passed().stdout;
    assert_has_all(&output, &["suites/build/b.yaml::wrong", "suites/c.YML::wrong"]);
}

#[test]
fn pytest_shows_trouble_outside_the_cases_as_an_error() {
    let case = "test_cases: [{test_id: c, steps: [{call: list_orders}]}]";
    for (keys, reason) in [
        ("server: demo\nparalelism: 2", "parallelism"),
        ("server: {command: no-such-program}", "no-such-program"),
        ("server: {command: '${NOT_SET}'}", "NOT_SET"),
        (
            "server: demo\nteardown: [{call: create_order, with: {item: soup}}]",
            "We do not sell soup",
        ),
    ] {
        let ran = as_in_a_terminal(&with_pytest(&format!("{keys}\n{case}")), "pytest");
        assert_ne!(ran.code, 0, "{}", ran.stdout);
        assert_has_all(&ran.stdout, &["ERROR suites/s.yaml", reason]);
        assert_lacks(&ran.stdout, "FAILED");
    }
}
