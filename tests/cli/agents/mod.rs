//! External agents: a scripted program that speaks ACP, and agents of the user's own.

mod conversations;
mod faults;
mod own;
mod profiles;
mod safety;
mod wording;

use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

/// A case that needs no model.
const ONE_TURN: &str = "steps: [{say: Hi, expect: [{contains: done}]}]";

/// The interpreter itself, since a version manager's wrapper takes longer than a test.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let asked = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output();
    String::from_utf8(asked.unwrap().stdout).unwrap().trim().to_owned()
});

/// Makes the scripted program the agent `scripted`. `more` is further YAML for its profile.
fn with_script<'p>(project: &'p Project, script: Value, more: &str) -> &'p Project {
    project.write("script.json", script.to_string());
    let program = format!("{ROOT}/tests/cli/agents/scripted_agent.py");
    let command = json!([*PYTHON, program, "script.json"]);
    project.write(
        "agents/scripted.yaml",
        format!("acp: {command}\nown_tools_off: true\n{more}"),
    )
}

/// Runs one case, in whose first turn the program does these things and then says that it is done.
fn run_doing(project: &Project, case: &str, actions: Value) -> Ran {
    let mut actions = items(&actions).to_vec();
    actions.push(json!({"say": "All done."}));
    with_script(project, json!({"turns": [actions]}), "")
        .case(case)
        .run("--agent scripted")
}

/// All of one kind that the program has noted.
fn seen(project: &Project, kind: &str) -> Vec<Value> {
    let notes = project.read("seen.jsonl");
    let notes = notes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    notes.filter_map(|note| note.get(kind).cloned()).collect()
}

fn prompts(project: &Project) -> Vec<Value> {
    let requests = seen(project, "session/prompt");
    requests
        .iter()
        .map(|params| params["prompt"][0]["text"].clone())
        .collect()
}
