//! The HTML report in a browser.

mod evidence;
mod facts;

use serde_json::{Value, json};

use crate::browser::browse;
use crate::support::model::*;
use crate::support::*;

fn report_address(project: &Project) -> String {
    format!("file://{}", project.path("report.html").display())
}

/// Plays a scene on the report of the latest run. The run's JSON stands beside it, as `run.json`.
fn browse_report(script: &str, scene: &str, project: &Project) {
    project
        .mcp_t("report --reporter html=report.html --reporter json=run.json")
        .passed();
    browse(script, scene, &report_address(project));
}

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPj/HwADBwIAMCbHYQAAAABJRU5ErkJggg==";

/// An agent that cancels an order in two trials of three, and otherwise only says so.
pub fn shop() -> (Project, Model) {
    let turn = std::sync::atomic::AtomicUsize::new(0);
    let agent = move |body: &Value| match (
        body["messages"][1]["content"].as_str().unwrap().contains("picture"),
        body["messages"].as_array().unwrap().len(),
    ) {
        (true, 2) => calls(&[
            ("create_order", r#"{"customer": 9007199254740993}"#),
            (
                "reply",
                &json!({"content": [{"type": "image", "mimeType": "image/png", "data": PIXEL}]}).to_string(),
            ),
        ]),
        (true, _) => say("Your order is placed. Here it is, with a picture."),
        (_, 2) if turn.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 3 == 1 => {
            call("echo", json!({"zip": "A-1042"}))
        }
        (_, 2) => call("cancel_order", json!({"id": "A-1042"})),
        _ => say("Order A-1042 has been cancelled."),
    };
    let judge = say(&verdicts(&[
        ("pass", "here it  is"),
        ("pass", r#"\"status\":\"open\""#),
    ]));
    let model = Model::new()
        .agent([Answer::After(std::time::Duration::from_millis(30), from(agent).into())])
        .judge([judge]);
    let project = Project::new().fixture(&["--next-id=A-1042"], "").with(&model);
    project.suite(
        "models: {agent: {price: 2/10}}\ntest_cases:
- {test_id: lists_tools, steps: [{list: tools}]}
- {test_id: shows_a_picture, user_message: Order a tea and show me a picture., success_criteria: [The agent shows the picture., An order is open.]}
- {test_id: cancels_an_order, trials: 3, setup: [{call: create_order}], user_message: Please cancel order A-1042., expect_tools: {called: [cancel_order]}}
- {test_id: refuses_politely, description: Its tools refuse, steps: [{call: fail}]}",
    );
    (project, model)
}

#[test]
fn the_report_leads_with_failures_finds_names_first_and_keeps_its_theme() {
    let (project, _model) = shop();
    project.run("").exits(1);
    browse_report("viewer.mts", "report", &project);
}

#[test]
fn each_trial_shows_its_own_verdict_and_all_stand_side_by_side() {
    let order = || call("create_order", json!({}));
    let mut answers = Vec::new();
    for trial in 1..=8 {
        match trial {
            5 => answers.push(http(400, json!({"error": {"message": "The model is away."}}))),
            _ => answers.extend([order(), say("All done.")]),
        }
    }
    let pass = say(&verdicts(&[("pass", "open")]));
    let fail = say(&verdicts(&[("fail", "open")]).replace("So it says.", "Not the right order."));
    let judge = [&pass, &pass, &fail, &pass, &fail, &pass].map(Clone::clone);
    let model = Model::new().agent(answers).judge(judge);
    let project = Project::new().with(&model);
    project.suite(
        "test_cases: [{test_id: orders, trials: 8, user_message: Order a tea., success_criteria: It is ordered.}]",
    );
    project.run("-j1").exits(1);
    browse_report("viewer.mts", "trials", &project);
}

#[test]
fn steps_and_turns_keep_their_order_and_the_keyboard_scrolls_them() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.suite(&format!(
        "test_cases:
- {{test_id: mixes, steps: [{{call: count}}, {{say: First}}, {{call: echo}}, {{say: Second}}]}}
- {{test_id: long, steps: {}}}",
        json!(vec![json!({"call": "count"}); 60])
    ));
    project.run("").passed();
    browse_report("viewer.mts", "script", &project);
}

#[test]
fn a_run_whose_every_field_is_hostile_stays_text() {
    fn planted(key: &str, value: &Value) -> Value {
        let is_ours = [
            "status",
            "state",
            "speaker",
            "phase",
            "verdict",
            "kind",
            "role",
            "completion_reason",
            "timestamp",
            "severity",
            "confidence",
            "direction",
            "origin",
            "cause_kind",
        ];
        match value {
            _ if key == "held_back" => value.clone(),
            Value::String(_) if key == "spec" => "javascript:alert(1)".into(),
            Value::String(text) if !is_ours.contains(&key) => format!("{text}{HOSTILE}").into(),
            Value::Array(items) => items.iter().take(8).map(|item| planted(key, item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (key.clone(), planted(key, field)))
                .collect(),
            other => other.clone(),
        }
    }
    let (project, _model) = shop();
    let mut run = project.run("").json;
    for (suite, fault) in [
        ("compliance", "--break=RPC-1"),
        ("security --check INJ-1", "--hazards --break=INJ-1"),
    ] {
        let more = project
            .mcp_t(&format!("run {suite} --json -- {} {fault}", example("specimen")))
            .json;
        run["results"].as_array_mut().unwrap().push(more["results"][0].clone());
    }
    project
        .write("hostile.json", planted("", &run).to_string())
        .mcp_t("report hostile.json --output report.html")
        .passed();
    browse("viewer.mts", "hostile", &report_address(&project));
}

#[test]
fn checks_show_by_revision_and_findings_with_their_proof() {
    let project = Project::empty();
    for (name, faults) in [
        ("compliance", "--break=RPC-10"),
        ("security", "--hazards --break=INJ-1"),
    ] {
        let suite = std::fs::read_to_string(format!("{ROOT}/suites/{name}.yaml")).unwrap();
        let server = json!({"command": format!("{} {faults}", example("specimen"))});
        project.write(&format!("all/{name}.yaml"), format!("{suite}server: {server}\n"));
    }
    let server = json!({"command": format!("{} --hazards --break=SEC-3", example("specimen"))});
    project.write(
        "all/lenient.yaml",
        format!("suite_id: lenient\nname: Lenient\nsuite_type: security\nauth_method: auto\nserver: {server}\ntest_cases: [{{test_id: lenient, vulnerability_checks: [secrets]}}]"),
    );
    project
        .mcp_t("run all --protocol-version all --case protocol --case injection --case lenient")
        .exits(1);
    browse_report("viewer.mts", "checks", &project);
}

#[test]
fn ten_thousand_cases_are_listed_a_part_at_a_time_and_all_are_searched() {
    let project = Project::empty().server(&format!("command: {}", example("fixture")));
    let rows: Value = (0..10_000).map(|n| json!({"n": n})).collect();
    project
        .suite(&format!(
            "isolation: suite\n\
             test_cases: [{{test_id: c, each: {rows}, steps: [{{call: echo, with: {{n: 'needle-${{n}}'}}}}]}}]"
        ))
        .mcp_t("run s fx")
        .passed();
    browse_report("viewer.mts", "large", &project);
}

#[test]
fn a_report_that_was_cut_short_says_so_and_does_not_search_half_of_the_run() {
    let project = Project::empty().server(&format!("command: {}", example("fixture")));
    project
        .suite("test_cases: [{test_id: first, steps: [{call: echo}]}, {test_id: second, steps: [{call: echo}]}]")
        .mcp_t("run s fx --reporter html=report.html")
        .passed();
    let whole = std::fs::read(project.path("report.html")).unwrap();
    std::fs::write(project.path("report.html"), &whole[..whole.len() - 100]).unwrap();
    browse("viewer.mts", "cut", &report_address(&project));
}
