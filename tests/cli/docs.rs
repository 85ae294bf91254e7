//! The examples in the README and the manual.

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::manual::{as_in_a_terminal, blocks, is_shown_by, read};
use crate::support::model::*;
use crate::support::*;

/// The lines of shell examples that are not run, each with the reason.
const NOT_RUN: [(&str, &str); 7] = [
    (
        "mcp-t doctor --agent claude-code",
        "real programs run in tests/real only",
    ),
    (
        "mcp-t run demo --agent claude-code --agent codex --agent model",
        "real programs run in tests/real only",
    ),
    ("cargo test", "it would run this test again"),
    ("cargo install --locked --path .", INSTALLS),
    ("bash scripts/package/build", INSTALLS),
    ("uv tool install ./mcp_t-*.whl", INSTALLS),
    (
        "npm install --global --offline ./mcp-t-0.1.0.tgz ./mcp-t-linux-x64-0.1.0.tgz",
        INSTALLS,
    ),
];
const INSTALLS: &str = ".ci/full tries each way to install";

/// These need third-party programs. `tests/real/manual.rs` and `coding_agent.rs` follow them.
const TRIED_ELSEWHERE: [&str; 2] = ["docs/walkthrough.md", "docs/recipes.md"];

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

/// The arguments that this line gives to mcp-t, if it starts mcp-t.
fn arguments_in(line: &str) -> Option<&str> {
    let command = line.trim_start().trim_start_matches("$ ");
    command.strip_prefix("mcp-t ").or(command.strip_prefix("cargo run -- "))
}

fn run_example(project: &Project, arguments: &str) -> Ran {
    // The demo is shown as it runs with no model, from its recording.
    let setup = if arguments.starts_with("run demo") {
        "unset MCP_T_MODEL OPENAI_BASE_URL ANTHROPIC_BASE_URL;"
    } else {
        ""
    };
    as_in_a_terminal(project, &format!("{setup} mcp-t {arguments}"))
}

/// Programs are shown as they stand in `examples/`, where they are compiled.
fn is_compiled(code: &str) -> bool {
    let without_spacing = |text: &str| text.split_whitespace().collect::<String>();
    let programs = files_below(&Path::new(ROOT).join("examples"));
    programs
        .iter()
        .any(|name| without_spacing(&read(&format!("examples/{name}"))).contains(&without_spacing(code)))
}

/// Follows a page from top to bottom in an empty folder, and returns how many commands it ran.
fn follow(page: &str, model: &Model) -> usize {
    let project = Project::empty().with(model).env("PATH", &path_with_binary());
    project.write("agent.py", read("examples/agent.py"));
    let mut commands = 0;
    for block in blocks(&read(page)) {
        match block.language.as_str() {
            "yaml" => match block.heading().strip_prefix("From ") {
                Some(source) => assert_has(&read(source), block.content.split_once('\n').unwrap().1),
                None => block.save_in(&project),
            },
            "sh" => {
                let lines: Vec<&str> = block.content.lines().filter(|line| !is_excused(line)).collect();
                block.run_each(&lines, |line| {
                    let arguments = arguments_in(line).expect("this line is neither run nor in NOT_RUN");
                    run_example(&project, arguments)
                });
                commands += lines.len();
            }
            "rust" => assert!(
                is_compiled(&block.content),
                "{page} shows code that is not in examples/:\n{}",
                block.content
            ),
            "text" => {}
            language => panic!("{page} has an example in `{language}`, which this test cannot try"),
        }
    }
    commands
}

fn is_excused(line: &str) -> bool {
    NOT_RUN.iter().any(|(excused, _)| *excused == line)
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn every_example_runs() {
    let model = shop_talk();
    let mut total = 0;
    for page in pages() {
        if TRIED_ELSEWHERE.contains(&page.as_str()) {
            continue;
        }
        // Counted in blocks of every language, so that a command cannot hide in one that is not run.
        let blocks = blocks(&read(&page));
        let lines = blocks.iter().flat_map(|block| block.content.lines());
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

#[test]
fn shown_output_may_differ_only_in_times_ids_and_the_lines_that_it_leaves_out() {
    let real = "Shop\norder T-17 in 1.2 s\n\n2 passed\nReport\n";
    for shown in ["...\norder T-9 in 30 ms\n...\n2 passed\n...", "Shop\n...", real] {
        assert!(is_shown_by(real, shown), "{shown}");
    }
    for shown in [
        "...\n3 passed\n...",
        "...\n2 passed",
        "2 passed\n...",
        "Shop\n2 passed\n...",
        "...\nReport\n...\nShop\n...",
    ] {
        assert!(!is_shown_by(real, shown), "{shown}");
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
