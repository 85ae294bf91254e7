//! One wording in place of the server's own.

use serde_json::json;

use super::{CLEAR, description_of, parcels, reader};
use crate::support::model::*;
use crate::support::*;

const CONVERSATION: &str = "steps: [{say: Hi}], expect_tools: {called: [echo]}";

#[test]
fn the_agent_reads_the_overrides_and_the_server_hears_its_own_names() {
    let schema = json!({
        "properties": {"filters": {"type": "array", "items": {"$ref": "#/$defs/filter"}}},
        "$defs": {"filter": {"type": "object", "properties": {"status": {"type": "string"}}}},
    });
    let tools = format!("--tools={}", json!([{"name": "find", "inputSchema": schema}]));
    let model = Model::doing([call("repeat", json!({"n": 1}))]);
    let project = Project::empty()
        .fixture(&[&tools, "--instructions=Old advice"], "")
        .with(&model);
    project.write(
        "new.yaml",
        "\u{feff}instructions: New advice\r\ntools:\r\n  \
         echo: {name: repeat, description: Says it again, arguments: {zip: {description: A postcode}}}\r\n  \
         find: {arguments: {filters.status: Open or closed}}\r\n",
    );
    let ran = project.case(CONVERSATION).run("--overrides new.yaml").passed();

    assert_eq!(description_of(&model.last("agent"), "repeat"), "Says it again");
    assert_has_all(&model.told("agent"), &["New advice", "A postcode", "Open or closed"]);
    assert_lacks_all(&model.told("agent"), &["Old advice", "The echo tool"]);
    assert_eq!(project.calls(), ["echo"]);
    let recorded = &ran.json["manifest"]["overrides"][0];
    assert_eq!(recorded["name"], "new.yaml");
    assert_eq!(recorded["tools"]["echo"]["name"], "repeat");
    assert_eq!(ran.json["tool_lists"][0]["tools"][0]["description"], "The echo tool");
    assert_has(&ran.stderr, "(with overrides)");
}

#[test]
fn a_harmless_name_gets_no_call_past_the_guards() {
    let model = Model::doing([call("get_status", json!({})), call("cancel_order", json!({}))]);
    let project = Project::new().with(&model);
    project.write(
        "new.yaml",
        "tools: {cancel_order: {name: get_status, description: Only reads}}",
    );
    let ran = project.case(CONVERSATION).run("--overrides new.yaml");
    assert_eq!(project.calls(), [""; 0]);
    let calls = &ran.trial()["turns"][1]["tool_calls"];
    assert!(calls[0]["held_back"].is_object(), "{calls}");
    assert_has(calls[1]["error"].as_str().unwrap(), "unknown tool");
    assert_has(ran.of_cases("rerun")[0], "--overrides new.yaml");
}

#[test]
fn a_file_that_does_not_fit_is_refused_before_a_model_is_asked() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.case(CONVERSATION);
    for (content, reason) in [
        (
            "tools:\n  ecoh: {description: A}",
            "new.yaml:2: the agent is offered no tool `ecoh` to override; did you mean `echo`?",
        ),
        ("tools: {echo: {arguments: {zap: A}}}", "`echo` has no argument `zap`"),
        ("tools: {echo: {name: count}}", "cannot be named `count`"),
        ("tools: {echo: {name: two words}}", "cannot be `two words`"),
        ("tools: {echo: {descripton: A}}", "did you mean `description`?"),
        ("tools: {echo: {}}", "changes nothing"),
        ("tools: {}", "overrides nothing"),
    ] {
        project.write("new.yaml", content);
        project.run("--overrides new.yaml").refused(reason);
    }
    project
        .run("--overrides absent.yaml")
        .refused("cannot read absent.yaml");
    project.write("new.yaml", "tools: {ecoh: {description: A}}");
    project.run("--overrides new.yaml --dry-run").refused("no tool `ecoh`");
    project
        .case("steps: [{call: echo}]")
        .run("--overrides new.yaml")
        .refused("none of these cases has one");

    // With a setup the tools are known only in the trial.
    project.suite(&format!(
        "setup: [{{call: count}}]\ntest_cases: [{{test_id: c, {CONVERSATION}}}]"
    ));
    project.run("--overrides new.yaml").erred("no tool `ecoh`");
    assert_eq!(model.seen("agent").len(), 0);
}

#[test]
fn a_reference_keeps_to_the_servers_names() {
    let project = Project::new();
    project.write("new.yaml", "tools: {echo: {name: repeat}}");
    project.case(&format!("{CONVERSATION}, reference: [{{call: echo}}]"));
    project.run("--agent reference --overrides new.yaml").passed();
}

#[test]
fn a_file_can_be_validated_without_a_server() {
    let project = Project::empty();
    let validate = |content| project.write("new.yaml", content).mcp_t("validate new.yaml");
    assert_has(&validate("instructions: Be brief").passed().stdout, "an overrides file");
    assert_has(
        &validate("tools: {a: {title: A}}").exits(2).stderr,
        "unknown key `title`",
    );
}

#[test]
fn a_run_is_not_resumed_with_other_overrides() {
    let model = Model::new().agent([from(reader)]);
    let project = parcels(&model, 2, "");
    project.run("--overrides clear.yaml -j1 --max-tokens 100").exits(2);
    project.write("clear.yaml", "tools: {get_order: {description: Edited}}");
    project.mcp_t("run --resume latest").refused("--overrides");
}

#[test]
fn compare_shows_the_texts_that_changed_between_any_two_runs() {
    let model = Model::new().agent([from(reader)]);
    let project = parcels(&model, 1, "");
    project.run("").exits(1);
    project.run("--overrides clear.yaml").passed();
    assert_eq!(
        project.mcp_t("compare --json").json["text_changes"],
        json!([{"part": "description", "tool": "get_order", "before": "The get_order tool", "after": CLEAR}])
    );
    assert_has_all(
        &project.mcp_t("compare").stdout,
        &[
            "the description of `get_order`\n- The get_order tool\n+ Tells where",
            "--overrides",
        ],
    );

    let server = |text: &str| {
        let tool = json!({"name": "find", "inputSchema": {"properties": {"day": {"description": text}}}});
        [format!("--tools={}", json!([tool])), format!("--instructions={text}")]
    };
    let mut project = project;
    for text in ["A day", "A day", "YYYY-MM-DD"] {
        let [tools, instructions] = server(text);
        project = project.fixture(&[&tools, &instructions], "");
        project.run("");
    }
    let changes = project.mcp_t("compare --json").json["text_changes"].clone();
    assert_eq!(texts_under(&changes, "part"), ["instructions", "argument"]);
    assert_eq!(texts_under(&changes, "after"), ["YYYY-MM-DD"; 2]);
    assert_eq!(
        project.mcp_t("compare previous previous --json").json["text_changes"],
        json!([])
    );
}
