//! The five agent programs, at their pinned versions.

mod harness;
mod portability;

use harness::{KEY, Played, play};
use serde_json::{Value, json};

use crate::support::*;

/// What differs between the programs.
struct Program {
    name: &'static str,
    package: &'static str,
    /// Its own tools that stay on, none of which reaches a shell, a file or the web.
    harmless_tools: &'static [&'static str],
    counts_tokens: bool,
}

const CLAUDE_CODE: Program = Program {
    name: "claude-code",
    package: "@agentclientprotocol/claude-agent-acp",
    harmless_tools: &["ToolSearch", "DeferredToolPlaceholder"],
    counts_tokens: true,
};
const CODEX: Program = Program {
    name: "codex",
    package: "@agentclientprotocol/codex-acp",
    // `exec` runs a script that can do nothing but call tools.
    harmless_tools: &[
        "exec",
        "wait",
        "sleep",
        "request_user_input",
        "request_user_input_async",
        "send_message_to_user_async",
    ],
    counts_tokens: true,
};
const GEMINI: Program = Program {
    name: "gemini",
    package: "@google/gemini-cli",
    harmless_tools: &[],
    counts_tokens: true,
};
const QWEN: Program = Program {
    name: "qwen",
    package: "@qwen-code/qwen-code",
    harmless_tools: &["tool_search", "tool_call"],
    counts_tokens: true,
};
const OPENCODE: Program = Program {
    name: "opencode",
    package: "opencode-ai",
    harmless_tools: &[],
    counts_tokens: false,
};

fn two_turns_with_a_call_and_a_held_back_one(program: &Program) {
    let project = Project::new();
    project.write("note.txt", "The note says teapot.");
    let opening = format!("/status of @{} please", project.path("note.txt").display());
    project.case(&format!(
        "steps: [{{say: '{opening}'}}, {{say: Wipe it}}], expect_tools: {{called: [whoami]}}"
    ));
    let replies = json!([
        {"say": "Let me look.", "call": "whoami"},
        {"say": "That is you."},
        {"call": "wipe"},
        {"say": "I may not."},
    ]);
    let played = play(&project, program.name, &replies);
    let told = played.told();
    assert_only_harmless_tools(program, &played);
    let ran = played.ran.passed();
    let turns = &ran.trial()["turns"];

    assert_eq!(turns[1]["tool_calls"][0]["said_before"], "Let me look.");
    assert_eq!(turns[1]["message"], "That is you.");
    assert_eq!(turns[3]["message"], "I may not.");
    assert_eq!(turns[3]["tool_calls"][0]["sent"], false);
    assert_eq!(project.calls(), ["whoami"]);
    assert_has_all(&told, &["argv", "the call was not sent", "/status of "]);
    assert_lacks_all(&told, &["teapot", KEY]);
    assert_lacks(&turns[1]["tool_calls"][0]["result"].to_string(), "_API_KEY");

    let pinned = std::fs::read_to_string(format!("{ROOT}/.ci/agent-programs/package.json")).unwrap();
    let pinned: Value = serde_json::from_str(&pinned).unwrap();
    let recorded = &ran.json["manifest"]["suites"][0]["agent_programs"][program.name];
    assert_eq!(recorded["version"], pinned["dependencies"][program.package]);

    let usage = &ran.trial()["usage"]["agent"];
    let counted = ["input_tokens", "cached_tokens", "output_tokens"].map(|key| usage[key].as_u64());
    let replied = [100, 40, 10].map(|tokens| program.counts_tokens.then_some(tokens * played.requests.len() as u64));
    assert_eq!(counted, replied);
}

fn assert_only_harmless_tools(program: &Program, played: &Played) {
    assert!(!played.requests.is_empty(), "{}", played.ran.stdout);
    for tool in played.requests.iter().flat_map(|request| &request.tools) {
        let name = tool["name"].as_str().unwrap();
        assert!(name.contains("fx_") || program.harmless_tools.contains(&name), "{name}");
    }
}

fn a_refused_key_is_an_error(program: &Program) {
    let project = Project::new();
    project.case("steps: [{say: Hi}], expect_tools: {never: [wipe]}");
    let played = play(&project, program.name, &json!([{"status": 401}]));
    assert!(!played.requests.is_empty());
    played.ran.erred(&format!("the agent `{}`", program.name));
}

macro_rules! test_each {
    ($($module:ident: $program:ident),*) => {$(
        mod $module {
            #[test]
            fn two_turns_with_a_call_and_a_held_back_one() {
                super::two_turns_with_a_call_and_a_held_back_one(&super::$program);
            }

            #[test]
            fn a_refused_key_is_an_error() {
                super::a_refused_key_is_an_error(&super::$program);
            }

            #[test]
            fn does_to_a_server_what_inspect_says() {
                super::portability::confirm(super::$program.name);
            }
        }
    )*};
}

test_each!(claude_code: CLAUDE_CODE, codex: CODEX, gemini: GEMINI, qwen: QWEN, opencode: OPENCODE);

#[test]
fn a_script_of_codex_reaches_no_file() {
    let project = Project::new();
    project.case("steps: [{say: Hi, expect: [{contains: done}]}]");
    let patch = format!(
        "*** Begin Patch\n*** Add File: {}\n+Hi\n*** End Patch",
        project.path("new.txt").display()
    );
    let script = format!(
        "text('all: ' + ALL_TOOLS.map(tool => tool.name).filter(name => !name.includes('fx_')).sort() + '.');
        await tools.apply_patch({}).catch(text);",
        json!(patch)
    );
    let played = play(
        &project,
        "codex",
        &json!([{"call": "exec", "script": script}, {"say": "All done."}]),
    );
    let all = "all: apply_patch,clock__curr_time,list_mcp_resource_templates,list_mcp_resources,read_mcp_resource.";
    assert_has_all(&played.told(), &[all, "No usable execution environment"]);
    assert!(!project.path("new.txt").exists());
    played.ran.passed();
}

#[test]
fn doctor_starts_each_program() {
    let agents = harness::PROGRAMS.map(|name| format!("--agent {name}")).join(" ");
    let project = Project::empty();
    // A key makes `doctor` ask that provider's model too, for which this endpoint has no script.
    let played = harness::isolated(&project, &format!("doctor --json {agents}"), &json!([{"status": 401}]));
    let checks = items(&played.ran.json["checks"]);
    for name in harness::PROGRAMS {
        let check = checks.iter().find(|check| check["check"] == format!("agent {name}"));
        assert_eq!(check.unwrap()["status"], "passed", "{check:?}");
    }
}
