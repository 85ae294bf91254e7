//! The examples in the README and the manual.

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

/// The lines of shell examples that are not run, each with the reason.
const NOT_RUN: [(&str, &str); 3] = [
    (
        "mcp-t doctor --agent claude-code",
        "real programs run in tests/real only",
    ),
    (
        "mcp-t run demo --agent claude-code --agent codex --agent model",
        "real programs run in tests/real only",
    ),
    ("cargo test", "it would run this test again"),
];

fn order_in(message: &Value) -> Option<String> {
    let id = Regex::new(r"T-\d+").unwrap().find(message["content"].as_str()?)?;
    Some(id.as_str().to_owned())
}

fn last_message(body: &Value) -> &Value {
    body["messages"].as_array().unwrap().last().unwrap()
}

/// An agent that cancels the order that it is told of, and a user who tells it once asked.
fn shop_talk() -> Model {
    let agent = |body: &Value| match order_in(last_message(body)) {
        Some(_) if last_message(body)["role"] == "tool" => say("It is cancelled. All done."),
        Some(id) => call("cancel_order", json!({"id": id})),
        None => say("Which order?"),
    };
    let user = |body: &Value| match order_in(&body["messages"][0]) {
        Some(id) if last_message(body)["content"] == "Which order?" => say(&id),
        _ => say("###STOP###"),
    };
    Model::new()
        .agent([from(agent)])
        .user([from(user)])
        .judge([always_passes()])
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).expect(path)
}

/// The paths of the pages, from the repository's root.
fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned()];
    for name in files_below(&Path::new(ROOT).join("docs")) {
        if name.ends_with(".md") {
            pages.push(format!("docs/{name}"));
        }
    }
    assert!(pages.len() > 1, "the manual is missing");
    pages
}

/// The language and the content of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let parts: Vec<&str> = page.split("```").collect();
    assert!(parts.len() % 2 == 1, "a fence is not closed");
    parts
        .iter()
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
        .collect()
}

/// The arguments that this line gives to mcp-t, if it starts mcp-t.
fn arguments_in(line: &str) -> Option<&str> {
    let command = line.trim_start().trim_start_matches("$ ");
    command.strip_prefix("mcp-t ").or(command.strip_prefix("cargo run -- "))
}

fn run_example(project: &Project, arguments: &str) {
    let mut command = project.command(BINARY, arguments);
    if arguments.starts_with("run demo") {
        // The demo is shown as it runs with no model, from its recording.
        command
            .env_remove("MCP_T_MODEL")
            .env_remove("OPENAI_BASE_URL")
            .env_remove("ANTHROPIC_BASE_URL");
    }
    Ran::of(command.spawn().unwrap()).passed();
}

/// Programs are shown as they stand in `examples/`, where they are compiled.
fn is_compiled(code: &str) -> bool {
    let without_spacing = |text: &str| text.split_whitespace().collect::<String>();
    let programs = files_below(&Path::new(ROOT).join("examples"));
    programs
        .iter()
        .any(|name| without_spacing(&read(&format!("examples/{name}"))).contains(&without_spacing(code)))
}

/// The one JSON example shows a recording, so a real one has each of its keys.
fn assert_is_like_a_recording(example: &str) {
    serde_json::from_str::<Value>(example).unwrap();
    let real = read("tests/stored/2/tapes/shop/order_by_chat.json");
    for key in Regex::new(r#""\w+":"#).unwrap().find_iter(example) {
        assert_has(&real, key.as_str());
    }
}

/// Follows a page from top to bottom in an empty folder, and returns how many commands it ran.
fn follow(page: &str, model: &Model) -> usize {
    let project = Project::empty().with(model).env("PATH", &path_with_binary());
    project.write("agent.py", read("examples/agent.py"));
    let mut commands = 0;
    for (language, content) in blocks(&read(page)) {
        match language {
            "yaml" => {
                let first_line = content.lines().next().unwrap();
                let path = first_line
                    .strip_prefix("# ")
                    .expect("a YAML example starts with its file's path");
                println!("{page}: {path}");
                project.write(path, content).mcp_t(&format!("validate {path}")).passed();
            }
            "sh" => {
                for line in content.lines().filter(|line| !is_excused(line)) {
                    println!("{page}: {line}");
                    run_example(
                        &project,
                        arguments_in(line).expect("this line is neither run nor in NOT_RUN"),
                    );
                    commands += 1;
                }
            }
            "rust" => assert!(
                is_compiled(content),
                "{page} shows code that is not in examples/:\n{content}"
            ),
            "json" => assert_is_like_a_recording(content),
            "text" => {}
            _ => panic!("{page} has an example in `{language}`, which this test cannot try"),
        }
    }
    commands
}

fn is_excused(line: &str) -> bool {
    NOT_RUN.iter().any(|(excused, _)| *excused == line)
}

#[test]
fn every_example_runs() {
    let model = shop_talk();
    let mut total = 0;
    for page in pages() {
        // Counted in blocks of every language, so that a command cannot hide in one that is not run.
        let text = read(&page);
        let lines = blocks(&text).into_iter().flat_map(|(_, content)| content.lines());
        let shown = lines
            .filter(|line| arguments_in(line).is_some() && !is_excused(line))
            .count();
        assert_eq!(
            follow(&page, &model),
            shown,
            "{page} shows commands outside its `sh` blocks"
        );
        total += shown;
    }
    assert_ne!(total, 0);

    let manual: String = pages().iter().map(|page| read(page)).collect();
    for (line, _) in NOT_RUN {
        assert!(
            manual.lines().any(|shown| shown == line),
            "`{line}` is no longer shown; take it out of NOT_RUN"
        );
    }
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for heading in page.lines().filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        anchors.push(anchor);
    }
    anchors
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    let link = Regex::new(r"\]\((?<file>[^):#]*)(#(?<anchor>[^)]*))?\)").unwrap();
    let mut links = 0;
    for page in pages() {
        let own_path = Path::new(ROOT).join(&page);
        for parts in link.captures_iter(&read(&page)) {
            let file = &parts["file"];
            let target = if file.is_empty() {
                own_path.clone()
            } else {
                own_path.with_file_name(file)
            };
            assert!(target.exists(), "{page} links to {file}");
            if let Some(anchor) = parts.name("anchor") {
                let anchor = anchor.as_str().to_owned();
                let headings = anchors(&std::fs::read_to_string(target).unwrap());
                assert!(headings.contains(&anchor), "{page} links to {file}#{anchor}");
            }
            links += 1;
        }
    }
    assert_ne!(links, 0);
}

const CHECKS_INTRODUCTION: &str = "# Checks

This page is made from the catalogue, as `mcp-t list checks` and `mcp-t explain ID` are. \
                                   A rule marked ! stops a client from working, and fails at any level.
";

/// The checks by their text under `key`, in the order in which each text first comes.
fn grouped<'a>(checks: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<(&'a str, Vec<&'a Value>)> {
    let mut groups: Vec<(&str, Vec<&Value>)> = Vec::new();
    for check in checks {
        let name = check[key].as_str().unwrap();
        match groups.iter_mut().find(|(known, _)| *known == name) {
            Some((_, members)) => members.push(check),
            None => groups.push((name, vec![check])),
        }
    }
    groups
}

fn table_row(check: &Value) -> String {
    let cell = |key: &str| check[key].as_str().expect(key);
    let link = format!("[{}]({})", cell("id"), cell("spec"));
    let mark = if check["always_fails"] == true { " !" } else { "" };
    let what = format!("{}. {}", cell("title"), check["probe"].as_str().unwrap_or_default());
    format!(
        "| {link} | {}{mark} | {} | {} |\n",
        cell("level"),
        cell("applies_to"),
        what.trim()
    )
}

/// The page is made from the catalogue. `UPDATE_DOCS=1 cargo test` writes it.
#[test]
fn the_list_of_checks_is_the_catalogue() {
    let listed = Project::empty().mcp_t("list checks --json").passed().json;
    let mut page = CHECKS_INTRODUCTION.to_owned();
    for (suite_type, checks) in grouped(listed["checks"].as_array().unwrap(), "suite_type") {
        page += &format!("\n## {}{}\n", suite_type[..1].to_uppercase(), &suite_type[1..]);
        for (category, checks) in grouped(checks, "category") {
            page += &format!("\n### `{category}`\n\n");
            page += "| Id | Level | Applies to | What it checks |\n| --- | --- | --- | --- |\n";
            page.extend(checks.into_iter().map(table_row));
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(format!("{ROOT}/docs/checks.md"), &page).unwrap();
    }
    assert!(read("docs/checks.md") == page, "run this test with UPDATE_DOCS=1");
}
