//! Profiles, what is checked before a run, and `doctor`.

use serde_json::json;

use super::{ONE_TURN, seen, with_script};
use crate::support::*;

/// With nothing on its PATH, so that no real program can start.
fn bare_project() -> Project {
    let project = Project::new().env("PATH", "/nonexistent").env("OPENAI_MODEL", "m");
    project.case(ONE_TURN);
    project
}

#[test]
fn a_missing_program_or_key_gets_the_line_that_installs_or_sets_it() {
    let project = bare_project();
    for (agent, package, key) in [
        (
            "claude-code",
            "@agentclientprotocol/claude-agent-acp",
            "ANTHROPIC_API_KEY",
        ),
        ("codex", "@agentclientprotocol/codex-acp", "OPENAI_API_KEY"),
        ("gemini", "@google/gemini-cli", "GEMINI_API_KEY"),
        ("qwen", "@qwen-code/qwen-code", "OPENAI_API_KEY"),
        ("opencode", "opencode-ai", "OPENAI_API_KEY"),
    ] {
        let tested = std::fs::read_to_string(format!("{ROOT}/.ci/agent-programs/package.json")).unwrap();
        let tested: serde_json::Value = serde_json::from_str(&tested).unwrap();
        let install = format!(
            "npm install -g {package}@{}",
            tested["dependencies"][package].as_str().unwrap()
        );
        let export = format!("export {key}=");
        let ran = project.run(&format!("--agent {agent}")).refused(&install);
        assert_has(&ran.stderr, &export);
        let diagnosis = project.mcp_t(&format!("doctor --agent {agent}")).exits(2);
        assert_has_all(&diagnosis.stdout, &[&install, &export]);
    }
}

#[test]
fn an_agent_that_has_nothing_to_do_need_not_be_installed() {
    let project = bare_project();
    project.mcp_t("run s fx --dry-run --agent codex").passed();
    project.case("steps: [{call: echo}]").run("--agent codex").passed();
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn doctor_starts_a_program_and_sends_it_no_message() {
    let project = Project::new();
    project.write(".env", "ACME_KEY=acme-secret-5678");
    with_script(&project, json!({}), "api_key_name: ACME_KEY");
    let healthy = project.mcp_t("doctor --agent scripted").passed();
    assert_has(&healthy.stdout, "opens a session; version 1.2.3; model small");
    assert!(seen(&project, "session/prompt").is_empty());

    let login = json!({"error": {"code": -32000, "message": "Authentication required"}});
    with_script(&project, json!({"start": [login]}), "api_key_name: ACME_KEY");
    let locked_out = project.mcp_t("doctor --agent scripted").exits(2);
    assert_has(&locked_out.stdout, "check the key in ACME_KEY");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_profile_sets_up_the_program_for_the_trials_home_and_servers() {
    let project = Project::new();
    project.write("script.json", "{}").write("work/notes.txt", "");
    let profile = format!(
        r#"acp: [python3, {ROOT}/tests/cli/agents/scripted_agent.py, {script}, "--allow=${{SERVER}}"]
own_tools_off: true
cwd: work
env:
  SETTINGS: ${{AGENT_HOME}}/.acme
  UNSET: ${{NOT_SET:-}}
  RULES: {{"${{SERVER}}_*": allow, model: "${{NOT_SET:-}}"}}
files:
  .acme/settings.json: {{colour: "${{COLOUR}}"}}
  policy.toml: deny = true
session_meta: {{servers: ["${{SERVER}}"]}}
mode: careful"#,
        script = project.path("script.json").display()
    );
    // A user's profile comes before the built-in one of its name.
    project.write("home/.config/mcp-t/agents/codex.yml", profile.replace('\n', "\r\n"));
    project.case(ONE_TURN).run("--agent codex --var COLOUR=blue").passed();

    let place = &seen(&project, "place")[0];
    let env = &place["env"];
    assert_eq!(env["SETTINGS"], format!("{}/.acme", env["HOME"].as_str().unwrap()));
    assert_eq!(env["RULES"], r#"{"fx_*":"allow"}"#);
    assert_eq!(env["UNSET"], json!(null));
    let files = json!({".acme/settings.json": r#"{"colour":"blue"}"#, "policy.toml": "deny = true"});
    assert_eq!(place["in_home"], files);
    assert_eq!(place["in_cwd"], json!(["notes.txt"]));
    assert_eq!(place["arguments"], json!(["--allow=fx"]));
    assert_eq!(seen(&project, "session/new")[1]["_meta"], json!({"servers": ["fx"]}));
    assert_eq!(seen(&project, "session/set_mode")[0]["modeId"], "careful");
}

#[test]
fn a_mistake_in_a_profile_gets_its_line() {
    let project = bare_project();
    for (profile, message) in [
        ("version: a\nacp: x\nown_tool_off: true", "own_tools_off"),
        ("version: a\nurl: http://localhost\nmode: a", "`mode`"),
        ("version: a\nacp: x\nfiles: {../a: b}", "not a file in the agent's home"),
        ("version: a\nacp: x\nserver_tool_mark: mcp", "cannot be `mcp`"),
        ("version: a\nacp: x\napi_key_name: [sk-1]", "the variable's name"),
        ("version: a\n\nacp: ''", "the command is empty"),
        ("\n\nacp: x\ncommand: y", "exactly one of"),
    ] {
        project.write("agents/mine.yaml", profile);
        let ran = project.run("--agent agents/mine.yaml").refused(message);
        assert_has(&ran.stderr, "agents/mine.yaml:3");
        project.mcp_t("validate agents/mine.yaml").exits(2);
    }
    project.write("agents/mine.yaml", "acp: x");
    project.mcp_t("validate agents/mine.yaml").passed();
}

#[test]
fn a_mistake_in_the_flag_says_what_to_write() {
    let project = bare_project();
    project.run("--agent claude_code").refused("`claude-code`");
    project.run("--agent acp:").refused("no command after its colon");
    project.run("--agent 'command:a \"b'").refused("never closed");
    project
        .run("--agent command:nothing")
        .refused("needs the program `nothing`");
    project.run("--agent http://").refused("--agent cannot be");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_is_neither_recorded_nor_replayed() {
    let project = Project::new();
    with_script(&project, json!({}), "").case(ONE_TURN);
    project.write("tapes/.keep", "");
    for flag in ["--record", "--replay"] {
        let ran = project.run(&format!("--agent scripted {flag} tapes"));
        ran.refused("asks its model itself");
    }
    project
        .mcp_t("run demo --agent scripted")
        .refused("the demo needs a model");
}
