//! What a run stores and prints.

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const MIXED: &str = "test_cases:
- {test_id: good, steps: [{call: echo}]}
- {test_id: it's bad, steps: [{call: fail}]}
- {test_id: unknown, steps: [{run: no-such-program-x}]}
- {test_id: later, skip: not yet, steps: [{call: echo}]}";

#[test]
fn json_prints_the_run_as_stored() {
    let project = Project::new();
    let ran = project.suite(MIXED).run("--verbose").exits(1);
    assert_eq!(ran.stdout, project.all_text("test_results", ".json"));
    assert_eq!(
        ran.json,
        project
            .mcp_t(&format!(
                "show run {} --json",
                &ran.json["run_id"].as_str().unwrap()[..8]
            ))
            .passed()
            .json
    );
    let counts = ["passed", "failed", "error", "skipped", "total_tests", "pass_rate"]
        .map(|key| ran.json["summary"][key].as_f64().unwrap());
    assert_eq!(counts, [1.0, 1.0, 1.0, 1.0, 4.0, 0.25]);
    assert_eq!(ran.json["format_version"], 1);
    assert_eq!(ran.json["results"][0]["success"], true);
    assert_eq!(ran.json["results"][1]["success"], false);
    assert_eq!(std::fs::read_dir(project.path("test_results/runs")).unwrap().count(), 2);
    assert_eq!(
        project.read("test_results/.gitignore"),
        "*\n!/baselines/\n!/baselines/*.json\n"
    );
}

#[test]
fn the_terminal_gives_each_cause_and_a_rerun_command_that_works() {
    let project = Project::new();
    let ran = project.suite(MIXED).mcp_t("run s fx --var A=1").exits(1);
    assert_has_all(
        &ran.stdout,
        &[
            "│ good",
            "not yet",
            "Out of stock",
            "1 passed, 1 failed, 1 error, 1 skipped",
        ],
    );
    let rerun = ran
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("rerun: mcp-t "))
        .unwrap();
    assert_has(rerun, "--var A=1");
    assert_eq!(
        project.mcp_t(&format!("{rerun} --json")).exits(1).of_cases("test_id"),
        ["it's bad"]
    );
}

#[test]
fn colour_needs_a_terminal_or_a_wish_and_logs_need_rust_log() {
    let output = |project: Project| {
        let ran = project.suite(MIXED).mcp_t("run s fx -v").exits(1);
        ran.stdout + &ran.stderr
    };
    let plain = output(Project::new());
    assert!(!plain.contains('\x1b'));
    assert_lacks(&plain, "DEBUG");
    assert_has(&output(Project::new().env("CLICOLOR_FORCE", "1")), "\x1b[");
    assert_lacks(
        &output(Project::new().env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")),
        "\x1b[",
    );
    assert_has(
        &output(Project::new().env("RUST_LOG", "mcp_t=debug")),
        "started a process",
    );
}

#[test]
fn global_results_go_to_the_global_folder() {
    let project = Project::new();
    project.case("steps: [{call: echo}]").run("--global").passed();
    assert!(!project.path("test_results").exists());
    assert!(
        project
            .all_text("home/.local/share/mcp-t/results/runs", ".md")
            .contains("1 passed")
    );
    assert_eq!(
        project.mcp_t("list runs --global --json").passed().json["runs"][0]["summary"]["passed"],
        1
    );
    project.mcp_t("show run --global").passed();
    project.mcp_t("show run latest").refused("there are no runs");
}

#[test]
fn secrets_reach_no_file_log_or_model_while_assertions_see_them() {
    let secrets = [
        "bearer-MARKER-1",
        "header-MARKER-2",
        "env/\"MARKER\"3",
        "query-MARKER-4",
        "flag-MARKER-5",
        "model-MARKER-6",
        "card-4111",
    ];
    let model = Model::doing([call("whoami", json!({})), call("echo", json!({"http_status": 500}))]);
    let server = format!(
        "url: http://127.0.0.1:${{PORT}}/mcp?api_key={}\nauthorization_token: {}\nheaders: {{X-Api-Key: {}}}\nenv: {}",
        secrets[3],
        secrets[0],
        secrets[1],
        json!({"DB_PASSWORD": secrets[2], "CARD": "${CARD}"})
    );
    let project = Project::empty()
        .fixture(&["--http=${PORT}"], &server)
        .with(&model)
        .env("OPENAI_API_KEY", secrets[5])
        .env("RUST_LOG", "trace")
        .env("CARD", secrets[6]);
    let steps = "[{call: whoami, with: {a: '${MY_TOKEN}'}, \
                 expect: [{path: $.data.headers.authorization, contains: MARKER-1}]}, \
                 {call: whoami, expect: [{path: $.data, equals: {}}]}]";
    project.suite(&format!(
        "redact: ['card-\\d+']\n\
         test_cases:\n\
         - {{test_id: a, user_message: 'Use ${{MY_TOKEN}}', success_criteria: Fine}}\n\
         - {{test_id: b, steps: {steps}}}"
    ));
    let ran = project
        .mcp_t(&format!(
            "run s fx -v --trace --record test_results/tape --var MY_TOKEN={}",
            secrets[4]
        ))
        .exits(1);
    assert_has(&ran.stdout, "step 2, call whoami");
    let shown = project.mcp_t("show server fx").passed().stdout
        + &project.mcp_t("list").passed().stdout
        + &project.mcp_t("doctor fx").passed().stdout;
    // A pattern hides nothing from the agent.
    let told = model.told("agent").replace("card-4111", "");
    for text in [
        ran.stdout,
        ran.stderr,
        project.all_text("test_results", ""),
        told,
        shown,
    ] {
        assert_has(&text, "[redacted]");
        let text = text.replace("\"MARKER-1", "").replace("MARKER-1\\", "");
        for part in ["-MARKER", "MARKER\\", "MARKER\"", "4111\\", "card-4111"] {
            assert_eq!(text.lines().find(|line| line.contains(part)), None);
        }
    }
}

#[test]
fn a_redact_pattern_cannot_damage_the_stored_run() {
    let project = Project::new();
    project
        .suite("redact: ['\\d{4}', passed]\ntest_cases: [{test_id: c, steps: [{call: echo, with: {pin: '1234'}}]}]")
        .run("")
        .passed();
    assert_eq!(
        project.mcp_t("show run --json").passed().trial()["steps"][0]["input_params"]["pin"],
        "[redacted]"
    );
}

#[test]
fn text_from_servers_and_models_stays_text() {
    let attack = "\u{1b}[2J\u{1b}]0;x\u{7}\0<script>x</script> ![i](http://a.invalid/i) | \n```\n# Heading";
    let model = Model::new().agent([
        call("reply", json!({"content": [{"type": "text", "text": attack}]})),
        say(&format!("All done. {attack}")),
    ]);
    let project = Project::new().with(&model).env("CLICOLOR_FORCE", "1");
    let ran = project.case(CHAT).mcp_t("run s fx -v").passed();
    let markdown = project.all_text("test_results", ".md");
    for text in [&ran.stderr, &project.mcp_t("show run").passed().stdout, &markdown] {
        assert_lacks_all(text, &["\u{1b}[2J", "\u{1b}]", "\u{7}", "\0"]);
    }
    let outside_code: String = markdown.split("````").step_by(2).collect();
    assert_lacks_all(&outside_code, &["<script>", "![i]", "\n# Heading"]);
}

#[test]
fn a_deeply_nested_reply_is_stored_and_can_be_shown() {
    let project = Project::new();
    let deep = format!("{}1{}", "[".repeat(120), "]".repeat(120));
    project
        .write("deep", &deep)
        .steps("{run: cat deep, save: {d: $.data}}, {call: reply, with: {content: [], structuredContent: '${d}'}}")
        .passed();
    project.mcp_t("show run").passed();
}

#[test]
fn a_trace_has_every_frame() {
    let project = Project::new();
    project.case("steps: [{call: echo}]").run("--trace").passed();
    let lines: Vec<Value> = project
        .all_text("test_results", ".trace.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let frames = |direction: &str| {
        lines
            .iter()
            .filter(|line| line["direction"] == direction)
            .map(|line| line["frame"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(frames("sent"), project.frames());
    assert_eq!(frames("received").len(), 4);
    assert_eq!(
        project.mcp_t("list runs --json").passed().json["runs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn the_committed_sample_run_opens_whole() {
    let path = format!("{ROOT}/test_results/sample/run.json");
    let stored: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    let shown = Project::empty().mcp_t(&format!("show run '{path}' --json")).passed();
    assert_kept(&stored, &shown.json, "$");
}

#[test]
fn a_very_large_case_is_stored_whole_and_reported_as_it_is_stored() {
    let steps = vec![format!("{{call: echo, with: {{text: {}}}}}", "x".repeat(20_000)); 60].join(", ");
    for (redact, description) in [("[]", "card-1234"), (r"['card-\d+']", "[redacted]")] {
        let project = Project::new();
        project.suite(&format!(
            "redact: {redact}\ntest_cases: [{{test_id: c, description: card-1234, steps: [{steps}]}}]"
        ));
        let ran = project.run("--reporter tap=run.tap").passed();
        assert!(ran.stdout.lines().any(|line| line.len() > 1 << 20));
        assert_eq!(ran.of_cases("description"), [description]);
        assert_eq!(ran.trial()["steps"].as_array().unwrap().len(), 60);
        assert_eq!(
            project.mcp_t("report --reporter tap").passed().stdout,
            project.read("run.tap")
        );
    }
}
