//! Suite and server files: lookup, variables and mistakes.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

#[test]
fn files_of_the_python_tool_load_unchanged() {
    let model = Model::new();
    let site = Site::start(&["--tokens=abc12345"]);
    let project = Project::empty().with(&model);
    let case = json!({
        "test_id": "greet",
        "user_message": "Hi",
        "success_criteria": "It is done",
        "max_turns": null,
        "timeout_seconds": "60",
        "context_persistence": true,
        "metadata": null,
    });
    let suite = json!({
        "suite_id": "other",
        "name": "Basic",
        "description": null,
        "suite_type": null,
        "test_type": "basic",
        "created_at": "2025-09-01T10:00:00.123456",
        "parallelism": 1,
        "auth_required": false,
        "user_patience_level": "medium",
        "conversation_style": "natural",
        "test_cases": [case],
    });
    project.write("configs/suites/security-chat.json", suite.to_string());
    let url = format!("{}/mcp", site.origin);
    for server in [
        json!({
            "name": "New",
            "transport": "http",
            "url": url,
            "command": null,
            "env": null,
            "cwd": null,
            "authorization_token": "abc12345",
            "oauth": false,
            "tool_timeout": 60,
            "connection_timeout": 30,
        }),
        json!({
            "name": "Old",
            "type": "url",
            "url": url,
            "args": null,
            "authorization_token": "abc12345",
            "tool_configuration": {"enabled": true},
        }),
        json!({
            "name": "Local",
            "transport": "stdio",
            "url": null,
            "command": format!("{} --page=3", example("fixture")),
            "env": {"A": "1"},
            "authorization_token": "",
        }),
    ] {
        project.write("configs/servers/mine.json", server.to_string());
        assert_eq!(
            project.mcp_t("run security-chat mine --json").passed().json["server_config"]["name"],
            server["name"]
        );
    }
}

#[test]
fn an_id_is_looked_up_locally_then_in_configs_then_globally() {
    let project = Project::new();
    for folder in ["home/.config/mcp-t/suites", "configs/suites", "suites"] {
        project.write(
            &format!("{folder}/s.yml"),
            format!(
                "{{suite_id: s, name: {folder}, server: fx, test_cases: [{{test_id: c, steps: [{{call: echo}}]}}]}}"
            ),
        );
        assert_eq!(
            project.mcp_t("run s --json").passed().json["test_suite"]["name"],
            folder
        );
    }
    project.mcp_t("run demmo fx").refused("did you mean `demo`?");
    project.mcp_t("run s fxx").refused("did you mean `fx`?");
    project
        .mcp_t("run s localhost:3000/mcp")
        .refused("write http://localhost:3000/mcp");
    project.case("steps: [{call: echo}]").run("").refused("could be");
    project.mcp_t("run suites/s.yaml").refused("names no server");
}

#[test]
fn all_mistakes_are_shown_at_once_at_their_lines() {
    let project = Project::empty().server("comand: x");
    let ran = project
        .suite(
            "paralelism: 2
x-mine: 1
test_cases:
- test_id: a
  user_mesage: Hi
  max_turns: many
  success_criteria: Fine
- test_id: a
  steps: [{call: '${NOPE}'}]",
        )
        .run("");
    let ran = ran.refused("suites/s.yaml:3:1");
    let errors = items(&ran.json["errors"]);
    let wanted = [
        (3, "`parallelism`"),
        (7, "`user_message`"),
        (8, "whole number"),
        (10, "also on line 6"),
        (11, "--var NOPE="),
        (1, "`command`"),
    ];
    assert_eq!(errors.len(), wanted.len(), "{errors:?}");
    for (error, (line, help)) in errors.iter().zip(wanted) {
        assert_eq!(error["line"], line, "{error}");
        assert_has(error["help"].as_str().unwrap(), help);
    }
}

#[test]
fn a_case_that_could_not_fail_or_makes_no_sense_is_refused() {
    let project = Project::new();
    for (case, reason) in [
        ("user_message: Hi", "checks nothing"),
        ("user_message: Hi, success_criteria: []", "checks nothing"),
        ("user_message: Hi, success_criteria: ' '", "is empty"),
        ("steps: [{call: echo, args: {}}]", "did you mean `with`?"),
        ("steps: [{wait: 1}]", "checks nothing"),
        ("steps: [{call: echo}], success_criteria: Fine", "need a conversation"),
        ("steps: [{call: echo}], user_message: Hi", "not both"),
        ("steps: [{call: echo, list: tools}]", "has both"),
        (
            "steps: [{call: echo, with: {a: '${later}'}}, {call: echo, save: {later: $.text}}]",
            "`later` is not set",
        ),
        ("setup: [{say: Hi}], steps: [{call: echo}]", "belongs under `steps`"),
    ] {
        project.case(case).run("").refused(reason);
    }
    project.suite("format_version: 2").run("").refused("upgrade mcp-t");
}

#[test]
fn variables_have_four_spellings_and_expand_once() {
    let project = Project::new().env("A", "a: \"${B}\n").env("EMPTY", "");
    project
        .steps("{call: echo, with: {v: ['${A}', '$<A>', '${EMPTY:-x}', '$<NO:-y>', '<${EMPTY}>', '$${A} $$<A> $5']}}")
        .passed();
    assert_eq!(
        project.frames().pop().unwrap()["params"]["arguments"]["v"],
        json!(["a: \"${B}\n", "a: \"${B}\n", "x", "y", "<>", "${A} $<A> $5"])
    );
    let ran = project
        .suite(
            "parallelism: ${JOBS:-2}\nauth_required: $<ON:-false>\ntest_cases: [{test_id: c, steps: [{call: echo}]}]",
        )
        .run("")
        .passed();
    assert_eq!(ran.json["test_suite"]["parallelism"], 2);
}

#[test]
fn the_first_source_of_a_variable_wins() {
    let project = Project::empty()
        .fixture(&["${C}"], "")
        .env("A", "process")
        .env("B", "process")
        .env("C", "process")
        .env("D", "process");
    project.write(".env", "\u{feff}D=dotenv\r\nE=dotenv\r\n");
    let steps = "[{call: echo, with: {a: saved}, save: {A: $.data.a}}, \
                 {call: whoami, with: {v: '${A} ${B} ${C} ${D} ${E}'}, \
                 expect: [{path: $.data.argv, contains: env}]}]";
    project.suite(&format!(
        "environments:
  ci: {{A: env, B: env, C: env}}
  prod: {{A: '${{UNSET}}'}}
test_cases: [{{test_id: c, steps: {steps}}}]"
    ));
    project.run("--var A=flag --var B=flag --env ci").passed();
    assert_eq!(
        project.frames().pop().unwrap()["params"]["arguments"]["v"],
        "saved flag env process dotenv"
    );
    project.run("--env cii").refused("did you mean `ci`?");
    project
        .case("steps: [{call: echo}]")
        .run("--env ci")
        .refused("there is no environment");
}

#[test]
fn unique_is_one_value_within_a_trial_and_another_in_the_next() {
    let project = Project::empty().fixture(&[], "env: {U: '${UNIQUE}'}");
    project
        .case(
            "each: [{n: 1}, {n: 2}], \
             steps: [{call: whoami, with: {u: '${UNIQUE}'}, expect: [{path: $.data.env.U, equals: '${UNIQUE}'}]}]",
        )
        .run("")
        .passed();
    let seen: std::collections::HashSet<_> = project
        .frames()
        .iter()
        .filter_map(|frame| frame["params"]["arguments"]["u"].as_str().map(str::to_owned))
        .collect();
    assert_eq!(seen.len(), 2);
}

#[test]
fn a_file_as_editors_save_it_gives_the_same_result() {
    let project = Project::new();
    let text = "\u{feff}Suite_ID: s\r\n\
                name: S \r\n\
                parallelism: '2'\r\n\
                ISOLATION: Suite\r\n\
                test_cases:\r\n\
                - test_id: c\r\n  \
                steps: [{list: TOOLS}]\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(
            project.write("suites/s.yaml", bytes).run("").passed().json["test_suite"]["isolation"],
            "suite"
        );
    }
    project
        .write("suites/s.yaml", b"name: caf\xe9")
        .run("")
        .refused("line 1 is not UTF-8");
    project
        .write("suites/s.yaml", "```yaml\nname: S\n```")
        .run("")
        .refused("remove the lines with");
    project
        .write("suites/s.yaml", "name:\u{a0}S\nsuite_id: s")
        .run("")
        .refused("no-break spaces");
}

#[test]
fn a_path_with_spaces_works_and_a_trailing_comma_gets_its_line() {
    let project = Project::new();
    let suite = |comma| {
        format!(
            "{{\"suite_id\": \"s\", \"name\": \"S\",\n\
             \"test_cases\": [\n\
             {{\"test_id\": \"c\", \"steps\": [{{\"call\": \"echo\"}}]}}{comma}\n\
             ]}}"
        )
    };
    std::fs::copy(project.path("servers/fx.yaml"), project.path("my server.yaml")).unwrap();
    let line = "run 'my suites/a suite.json' 'my server.yaml'";
    project.write("my suites/a suite.json", suite("")).mcp_t(line).passed();
    project
        .write("my suites/a suite.json", suite(","))
        .mcp_t(line)
        .refused("a suite.json:3");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 2,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    })]

    #[test]
    fn a_damaged_suite_loads_or_gets_an_error_with_its_file(
        edits in proptest::collection::vec((0..100_000_usize, 0..12_usize, r#"([-:,&*!|>#'"\[\]{}\n\t $界0]|\$\{|\$<|<<: |1e999|null){0,3}"#), 90),
    ) {
        let project = Project::empty();
        for (number, (at, cut, planted)) in edits.into_iter().enumerate() {
            let name = ["demo", "git", "memory", "per-user-tools", "security", "compliance"][number % 6];
            let mut text = std::fs::read_to_string(format!("{ROOT}/suites/{name}.yaml")).unwrap();
            let start = text.floor_char_boundary(at % text.len());
            text.replace_range(start..text.floor_char_boundary(start + cut), &planted);
            project.write(&format!("suites/s{number}.yaml"), text);
        }
        let ran = project.mcp_t("validate --json").exits(2);
        let errors = ran.json["errors"].as_array().unwrap();
        let has_file = |error: &serde_json::Value| format!("{} {}", error["file"], error["message"]).contains("suites/s");
        assert!(!errors.is_empty(), "{errors:?}");
assert!(errors.iter().all(has_file), "{errors:?}");
    }
}
