use serde_json::{Value, json};

use crate::support::*;

fn losses(score: &Value) -> Vec<&Value> {
    items(&score["categories"])
        .iter()
        .flat_map(|category| category["losses"].as_array().unwrap())
        .chain(score.get("ceiling").filter(|loss| !loss.is_null()))
        .collect()
}

fn specimen(flags: &str) -> Project {
    Project::empty().server(&format!(
        "command: {} {flags}\nidentities: {{bob: {{env: {{A: b}}}}}}",
        example("specimen")
    ))
}

#[test]
fn every_lost_point_has_a_fix_and_what_was_not_measured_says_so() {
    let tools = json!([
        {
            "name": "wordy",
            "description": "word ".repeat(4000),
            "inputSchema": {"type": "object", "properties": {"vague": {}}},
        },
        {"name": "broken", "inputSchema": {"type": "string"}},
    ]);
    let project = Project::new().fixture(&[&format!("--tools={tools}")], "");
    let score = project
        .mcp_t("score fx --json --min-score 95 --badge out/b.svg")
        .exits(1)
        .json;
    let mut lost = 0.0;
    for loss in losses(&score) {
        assert!(loss["fix"].as_str().unwrap().len() > 10, "{loss}");
        lost += loss["points"].as_f64().unwrap();
    }
    assert_eq!(score["score"], (100.0 - lost).floor());
    for problem in [
        "description of under three words: broken",
        "arguments have no description",
        "invalid input schema: broken",
        "no type: wordy.vague",
        "whether they write",
        "no output schema",
        "of which `wordy` takes",
        "TOOL-2",
    ] {
        assert_has(&json!(losses(&score)).to_string(), problem);
    }
    assert_eq!(score["categories"][3].get("score"), Some(&Value::Null));
    assert_eq!(score["measured"], 90.0);
    assert!(
        project
            .calls()
            .iter()
            .all(|tool| tool == "echo" || tool.contains("mcp")),
        "{:?}",
        project.calls()
    );
    assert_has(
        roxmltree::Document::parse(&project.read("out/b.svg"))
            .unwrap()
            .root_element()
            .attribute("aria-label")
            .unwrap(),
        &format!("{}/100", score["score"].as_f64().unwrap()),
    );
    assert!(!project.path("test_results").exists());
}

#[test]
fn a_sound_server_scores_high_a_lax_or_vulnerable_one_lower_and_a_dead_one_not_at_all() {
    let sound = Project::empty().mcp_t("score demo --min-score 85 --json").passed().json;
    assert_eq!(
        [0, 3].map(|index| sound["categories"][index]["score"].as_f64()),
        [Some(100.0); 2]
    );
    let lax = json!([
        {
            "name": "lax",
            "annotations": {"readOnlyHint": true},
            "inputSchema": {"type": "object", "required": ["city"]},
        },
    ]);
    let project = Project::new().fixture(&[&format!("--tools={lax}")], "");
    assert_eq!(
        project.mcp_t("score fx --json").passed().json["categories"][3]["score"],
        0.0
    );
    project
        .piped("record start demo", ".call list_orders\n.save r")
        .passed();
    assert_has(
        &project
            .mcp_t(&format!("score -- {BINARY} mock r --latency 120"))
            .passed()
            .stdout,
        "`list_orders` takes",
    );
    let vulnerable = specimen("--hazards --break=INJ-1 --tools=shout")
        .mcp_t("score fx --json --identity bob")
        .passed()
        .json;
    assert!(vulnerable["score"].as_f64().unwrap() <= 40.0, "{vulnerable}");
    assert!(json!(losses(&vulnerable)).to_string().contains("INJ-1"), "{vulnerable}");
    let dead = project.mcp_t("score false --json --badge b.svg").exits(2);
    assert!(dead.json["score"].is_null());
    assert!(!project.path("b.svg").exists());
}

#[test]
fn security_earns_points_only_for_what_was_probed() {
    let security = |flags: &str| {
        let score = specimen(&format!("--hazards {flags}"))
            .mcp_t("score fx --json")
            .passed()
            .json;
        assert_has(&score["skipped_security_checks"].to_string(), "AUTH-1");
        score["categories"][6].clone()
    };
    assert_eq!(security("--tools=echo")["score"], 100.0);
    let half = security("--tools=echo,save_note");
    assert_eq!(half["score"], 75.0);
    assert_has(
        half["losses"][0]["problem"].as_str().unwrap(),
        "1 of 2 tools were not probed",
    );
    for flags in ["--tools=save_note", "--tools=echo,status --break=unflagged-error"] {
        let none = security(flags);
        assert_eq!(none["score"], Value::Null);
        assert_has(none["not_measured"].as_str().unwrap(), "no tool could be probed");
    }
    assert_eq!(security("--tools=echo --break=SEC-3")["score"], 95.0);
}

#[test]
fn an_audit_goes_as_far_as_its_mode() {
    let project = Project::new();
    project.mcp_t("audit fx").passed();
    project.mcp_t("audit fx --mode active --dry-run").passed();
    project
        .mcp_t("audit fx --mode active --rules injection --exclude-tools 'e*'")
        .exits(2);
    assert_eq!(project.calls(), [""; 0]);
    specimen("--hazards --break=POI-2")
        .mcp_t("audit fx --fail-on suspected")
        .exits(1);

    let project = specimen("--hazards --break=INJ-1 --tools=shout");
    project.mcp_t("audit fx").passed();
    let ran = project
        .mcp_t("audit fx --mode ACTIVE --rules injection --identity bob --json")
        .exits(1);
    let again = ran.json["results"][0]["findings"][0]["reproduce"].as_str().unwrap();
    assert_has(again, "--identity bob");
    project.mcp_t(again.trim_start_matches("mcp-t ")).exits(1);
    project
        .mcp_t("audit fx --rules injections")
        .refused("did you mean `injection`");
    project
        .mcp_t("audit fx --mode aggressive")
        .refused("--acknowledge-risk");
    let project = specimen("--hazards --break=INJ-3 --tools=sort_lines");
    project.mcp_t("audit fx --mode active --rules injection").passed();
    project
        .mcp_t("audit fx --mode aggressive --acknowledge-risk --allow-tool '*' --check INJ-3")
        .exits(1);
    project
        .mcp_t("audit fx --mode aggressive --acknowledge-risk --allow-tool '*' --check INJ-3 --fail-on critical")
        .passed();
}

#[test]
fn a_server_that_dies_on_a_call_meets_no_minimum_and_gets_no_badge() {
    let project = Project::new().fixture(&[], "tools: {read_only: [crash]}");
    assert_eq!(
        project
            .mcp_t("score fx --min-score 1 --badge b.svg --json")
            .exits(2)
            .json["is_in_doubt"],
        true
    );
    assert_has(
        &project.mcp_t("score fx --badge b.svg").exits(2).stdout,
        "could be too high",
    );
    assert!(!project.path("b.svg").exists());
}

#[test]
fn overlapping_descriptions_and_unstated_formats_and_units_are_named() {
    let tool = |name: &str, description: &str, properties: Value| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}});
    let unclear = json!({
        "dueDate": {"type": "string", "description": "When it is due"},
        "timeout": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    });
    let clear = json!({
        "start_date": {"type": "string", "format": "date"},
        "end_date": {"type": "string", "description": "Such as 2026-01-31"},
        "timeout": {"type": "integer", "description": "In seconds"},
        "delay_ms": {"type": "integer"},
        "title": {"type": "string"},
    });
    let tools = json!([
        tool("find_docs", "Find documents in the library.", unclear),
        tool("search_docs", "Searches the library for documents", json!({})),
        tool("new_issue", "Create a new issue in a repository", clear),
        tool("new_branch", "Create a new branch in a repository", json!({})),
        tool(
            "read_note",
            "Reads the text of a stored note, unlike read_page",
            json!({})
        ),
        tool("read_page", "Reads the text of a stored note or page", json!({})),
    ]);
    let project = Project::new().fixture(&[&format!("--tools={tools}")], "");
    assert_eq!(
        project.mcp_t("score fx --json").json["wording"],
        json!({
            "overlapping_tools": [["find_docs", "search_docs"]],
            "arguments_without_format": ["find_docs.dueDate"],
            "arguments_without_unit": ["find_docs.timeout"],
        })
    );
    assert_has(
        &project.mcp_t("score fx").stdout,
        "hint tools whose descriptions overlap: find_docs and search_docs",
    );
}
