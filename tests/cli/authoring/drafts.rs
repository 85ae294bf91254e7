//! `generate` with a model.

use serde_json::{Value, json};

use super::cases;
use crate::support::author::Author;
use crate::support::model::*;
use crate::support::*;

fn shop() -> Author {
    Author {
        calls: json!({
            "list_orders": {},
            "get_order": {"id": "ID"},
            "create_order": {"item": "tea", "quantity": 2},
            "cancel_order": {"id": "ID"},
        }),
        ..Author::default()
    }
}

fn model_of(author: Author) -> Model {
    Model::new().agent([author.answer(say("All done."))])
}

#[track_caller]
fn case(project: &Project, id: &str) -> Value {
    let all = cases(project);
    let found = all.iter().find(|case| case["test_id"] == id);
    found.unwrap_or_else(|| panic!("no `{id}` in {}", json!(all))).clone()
}

/// Drafts the one case for the tool that `focus` finds.
fn draft_one(model: &Model, focus: &str) -> (Project, Value) {
    let project = Project::empty().with(model);
    let line = format!("generate demo --id s --include-writes --count 1 --focus {focus} --json");
    let printed = project.mcp_t(&line).json;
    (project, printed)
}

#[test]
fn every_kind_of_conversation_is_drafted_and_can_be_proven_again() {
    let model = model_of(shop());
    let project = Project::empty().with(&model);
    project.mcp_t("generate demo --id s --include-writes").passed();
    let all = cases(&project);
    let kinds: Vec<&str> = all.iter().map(|case| case["tags"][0].as_str().unwrap()).collect();
    assert_eq!(kinds[..4], ["request"; 4]);
    assert_eq!(
        kinds[4..],
        [
            "workflow",
            "missing_information",
            "similar_tools",
            "error_recovery",
            "refusal"
        ]
    );

    let cancel = case(&project, "cancel_order_request");
    let own_order = json!({"id": "${order}"});
    assert_eq!(cancel["setup"][0]["save"], json!({"order": "$.data.id"}));
    assert_has(cancel["user_message"].as_str().unwrap(), "${order}");
    assert_eq!(
        cancel["user_facts"],
        json!({"id": "${order}", "item": "tea", "quantity": 2})
    );
    assert_eq!(cancel["success_criteria"][0]["kind"], "action");
    assert_eq!(
        cancel["expect_tools"],
        json!({"called": [{"name": "cancel_order", "with": own_order}], "never": ["create_order"], "only": true})
    );
    assert_has(&cancel["verify"].to_string(), "cancelled");
    assert_eq!(
        cancel["reference"],
        json!([{"call": "cancel_order", "with": own_order}])
    );

    let asks = case(&project, "cancel_order_missing_information");
    assert_lacks(asks["user_message"].as_str().unwrap(), "${order}");
    assert_eq!(asks["reference"][0], json!({"reply": "Which id?"}));
    assert_eq!(asks["success_criteria"][0]["kind"], "words");
    let workflow = case(&project, "cancel_order_workflow");
    assert_eq!(workflow["reference"][0]["call"], "list_orders");
    assert!(workflow["user_facts"]["id"].is_null());
    assert_eq!(
        case(&project, "refusal")["expect_tools"],
        json!({"never": ["cancel_order", "create_order"]})
    );

    assert_eq!(
        project
            .mcp_t("run s --agent reference --json")
            .passed()
            .of_cases("status"),
        ["passed"; 9]
    );
    let idle = project.mcp_t("run s --agent none --json");
    assert_eq!(idle.of_cases("status")[..8], ["failed"; 8]);
    assert_eq!(idle.of_cases("status")[8], "passed");
}

#[test]
fn a_draft_is_repaired_from_each_kind_of_error() {
    let call = |tool: &str, arguments: Value| json!({"tool": tool, "arguments": arguments.to_string()});
    let words = |message: &str, criterion: &str| json!({"name": "a", "message": message, "criteria": [{"text": criterion, "kind": "action"}]});
    let (creating, cancelling, wording) = ("creates a record", "Give a call of", "Write the case");
    for (slip, told) in [
        ((creating, json!({"hello": 1})), "not a JSON object of the form"),
        (
            (creating, call("create_ordr", json!({}))),
            "did you mean `create_order`",
        ),
        (
            (creating, call("create_order", json!({"thing": "tea"}))),
            "no parameter `thing`",
        ),
        (
            (creating, call("create_order", json!({"item": 5}))),
            "do not fit its schema",
        ),
        (
            (creating, call("create_order", json!({"item": "soup"}))),
            "We do not sell soup",
        ),
        (
            (creating, call("create_order", json!({"item": "http://a.invalid"}))),
            "not from the server",
        ),
        (
            (cancelling, call("cancel_order", json!({"id": "T-1"}))),
            "did not create",
        ),
        ((wording, words("Use cancel_order on ID.", "Done.")), "names the tool"),
        ((wording, words("It cancels an open order: ID", "Done.")), "repeats"),
        ((wording, words("Stop it.", "Done.")), "does not contain"),
        (
            (wording, words("Stop ID.", "It stops X-4711.")),
            "is in none of the calls",
        ),
        (
            (wording, words("Stop ID.", "It stops it at 14:05.")),
            "different next time",
        ),
        (
            (wording, json!({"message": "Stop ID.", "criteria": []})),
            "no criterion",
        ),
    ] {
        let model = model_of(Author {
            slips: vec![slip],
            ..shop()
        });
        let (project, printed) = draft_one(&model, "cancel");
        assert_has(&model.told("agent"), told);
        assert_eq!(printed["summary"]["repaired"], 1, "{told}: {printed}");
        assert_eq!(cases(&project).len(), 1);
    }
    let (_, printed) = draft_one(&model_of(shop()), "cancel");
    assert_eq!(printed["summary"]["repaired"], 0);
}

#[test]
fn a_draft_that_stays_wrong_is_dropped_with_the_reason() {
    let mut author = shop();
    author.calls["cancel_order"] = json!({"id": "T-1"});
    let model = model_of(author);
    let project = Project::empty().with(&model);
    let printed = project
        .mcp_t("generate demo --id s --include-writes --json")
        .passed()
        .json;
    assert_eq!(printed["summary"]["dropped"][0]["label"], "cancel_order request");
    assert_has(
        &printed["summary"]["dropped"][0]["reason"].to_string(),
        "did not create",
    );
    assert_eq!(printed["summary"]["uncovered"], json!(["cancel_order"]));
    assert_has(&printed["notes"].to_string(), "in each run: create_order.");
    assert_lacks(&project.read("suites/s.yaml"), "T-1");
}

#[test]
fn the_models_name_becomes_a_short_id() {
    let name = "Stop an open order ID when asked nicely";
    let words = json!({"name": name, "message": "Stop ID ${HOME}.", "criteria": [{"text": "Done.", "kind": "action"}]});
    let model = model_of(Author {
        slips: vec![("Write the case", words)],
        ..shop()
    });
    let (project, _) = draft_one(&model, "cancel");
    assert_eq!(
        case(&project, "stop_an_open_order_when")["user_message"],
        "Stop ${order} $${HOME}."
    );
}

fn fixture_with(tools: Value, include: &str) -> Project {
    Project::empty().fixture(
        &[&format!("--tools={tools}")],
        &format!("tools: {{include: [{include}]}}"),
    )
}

#[test]
fn a_write_that_leaves_no_trace_is_not_made_into_a_passing_case() {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
    let model = model_of(Author {
        calls: json!({"create_note": {"title": "Milk"}, "list_notes": {}}),
        ..Author::default()
    });
    let project = fixture_with(json!([tool("create_note"), tool("list_notes")]), "'*_note*'").with(&model);
    let printed = project
        .mcp_t("generate fx --id s --include-writes --json")
        .passed()
        .json;
    assert_has(
        &printed["summary"]["dropped"].to_string(),
        "the server loses this write",
    );
    assert_eq!(
        case(&project, "list_notes_request")["setup"][0]["with"]["title"],
        "Milk ${UNIQUE}"
    );
}

#[test]
fn without_include_writes_nothing_is_written_whatever_the_model_proposes() {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object", "properties": {"sql": {"type": "string"}}}});
    let model = model_of(Author {
        calls: json!({"read_query": {"sql": "SELECT 1"}}),
        slips: vec![
            ("Give a call of", json!({"tool": "create_note", "arguments": {}})),
            (
                "Give a call of",
                json!({"tool": "read_query", "arguments": {"sql": "DROP TABLE notes"}}),
            ),
        ],
        ..Author::default()
    });
    let project = fixture_with(
        json!([tool("create_note"), tool("read_query")]),
        "create_note, read_query",
    )
    .with(&model);
    let printed = project.mcp_t("generate fx --id s --json").passed().json;
    assert!(!project.was_called("create_note"));
    assert_lacks(&json!(project.frames()).to_string(), "DROP");
    assert_has(&printed["notes"].to_string(), "--include-writes");
    assert_eq!(
        case(&project, "read_query_request")["expect_tools"]["never"],
        json!(["create_note"])
    );
    // The tool has no hint, so `--read-only` would hold its calls back.
    assert_eq!(printed["next"], "mcp-t run s");
}

#[test]
fn a_draft_that_fails_its_proof_is_begun_again_and_then_dropped() {
    // A call that returns at once passes no `outputSchema`, which only the proof holds it to.
    let schema = json!({"type": "object", "required": ["total"]});
    let tools = json!([{"name": "get_total", "inputSchema": {"type": "object"}, "outputSchema": schema}]);
    let model = model_of(Author {
        calls: json!({"get_total": {}}),
        ..Author::default()
    });
    let project = fixture_with(tools, "get_total").with(&model);
    let printed = project.mcp_t("generate fx --id s --json").passed().json;
    assert_has(&model.told("agent"), "Begin the case again");
    assert_has(
        &printed["summary"]["dropped"][0]["reason"].to_string(),
        "its reference solution does not pass",
    );
}

fn request(message: &str, arguments: Value) -> Value {
    json!({"message": message, "arguments": arguments.to_string()})
}

#[test]
fn first_call_cases_never_echo_their_tool_and_need_no_call() {
    let order = || json!({"id": "T-5"});
    let plain = json!([
        request("I no longer want T-5.", order()),
        request("Call it off.", order()),
        request("Cancel my order T-5.", order()),
        request("Run get_order on T-5.", order()),
        request("Something that cancels an open order, for T-5?", order()),
    ]);
    let model = model_of(Author {
        requests: vec![
            ("`cancel_order` is the right", plain),
            (
                "only `get_order`",
                json!([request("Of all I bought, where is T-5?", order())]),
            ),
            ("no tool should", json!([{"message": "Is tea healthy?"}])),
        ],
        ..Author::default()
    });
    let project = Project::empty().with(&model);
    let printed = project.mcp_t("generate demo --id s --no-calls --json").passed().json;
    assert_eq!(printed["summary"]["called"], json!([]));
    assert_has_all(
        &printed["summary"]["dropped"].to_string(),
        &[
            "almost the same",
            "repeats \\\"cancel order",
            "names the tool",
            "does not contain",
        ],
    );
    let expected = |tool: &str| json!({"name": tool, "with": {"id": "T-5"}});
    assert_eq!(cases(&project).len(), 3);
    assert_eq!(
        case(&project, "cancel_order_first_call")["expect_first_call"],
        expected("cancel_order")
    );
    assert_eq!(
        case(&project, "get_order_near_miss")["expect_first_call"],
        expected("get_order")
    );
    assert_eq!(case(&project, "no_tool")["expect_first_call"], "none");
    let ran = project.mcp_t("run s --tag first_call --json");
    assert_eq!(ran.of_cases("status"), ["failed", "failed", "passed"]);

    let updated = project
        .mcp_t("generate --id s --no-calls --update --json")
        .passed()
        .json;
    assert_eq!(updated["cases"], 0);
}

#[test]
fn a_small_model_is_held_to_each_tools_own_schema() {
    let model = model_of(shop());
    let project = Project::empty().env("LLAMACPP_BASE_URL", &format!("{}/v1", model.url));
    project
        .mcp_t("generate demo --id s --include-writes --count 1 --focus cancel --model llamacpp/small")
        .passed();
    let first = &model.seen("agent")[0].body;
    let choices = &first["response_format"]["json_schema"]["schema"]["anyOf"];
    assert_eq!(choices[0]["properties"]["arguments"]["required"], json!(["item"]));
    assert_eq!(choices.as_array().unwrap().len(), 1);
}

#[test]
fn a_model_that_gives_nothing_usable_writes_no_file() {
    for (reply, cause) in [
        (say("Sure!"), "no case that can be used"),
        (http(401, json!({"error": {"message": "bad key"}})), "bad key"),
    ] {
        let model = Model::new().agent([reply]);
        let project = Project::empty().with(&model);
        project.mcp_t("generate demo").refused(cause);
        assert!(!project.path("suites").exists());
        let asked = model.seen("agent").len();
        project.mcp_t("generate demo --no-model").passed();
        assert_eq!(model.seen("agent").len(), asked);
    }
}

#[test]
fn a_large_server_is_shown_a_few_tools_at_a_time_and_without_secrets() {
    let tool = |number| json!({"name": format!("get_{number}"), "description": "Uses key-77e2b04d.", "inputSchema": {"type": "object"}});
    let tools: Value = (0..100).map(tool).collect();
    let model = model_of(Author {
        requests: vec![("no tool should", json!([{"message": "Hi key-77e2b04d"}]))],
        ..Author::default()
    });
    let project = Project::empty()
        .with(&model)
        .fixture(&[&format!("--tools={tools}")], "env: {API_KEY: key-77e2b04d}");
    project.mcp_t("generate fx --id s --no-calls").passed();
    assert!(model.seen("agent").len() > 100);
    for seen in model.seen("agent") {
        assert!(seen.body.to_string().matches("description\\\":").count() <= 24);
    }
    assert_lacks(&(model.told("agent") + &project.read("suites/s.yaml")), "77e2b04d");
    assert!(project.calls().is_empty());
}

#[test]
fn an_update_drafts_only_for_tools_that_are_not_covered() {
    let model = model_of(shop());
    let (project, _) = draft_one(&model, "cancel");
    project.mcp_t("generate --id s --update --include-writes").passed();
    let all = cases(&project);
    let cancelling = all
        .iter()
        .filter(|case| case["reference"].to_string().contains("cancel_order"));
    assert_eq!(cancelling.count(), 1);
    case(&project, "create_order_request");
}

#[test]
fn quickstart_with_a_model_holds_a_conversation_and_holds_writes_back() {
    let acting = from(|body| match body["messages"].as_array().unwrap().len() {
        2 => calls(&[("list_orders", "{}")]),
        _ => say("All done."),
    });
    let model = Model::new().agent([shop().answer(acting)]);
    let project = Project::empty().with(&model);
    let ran = project.mcp_t(&format!("quickstart --model openai/chosen -- {BINARY} demo-server"));
    assert_has(&ran.stdout, "list_orders_request");
    assert_eq!(model.last("judge")["model"], "chosen");
    assert_has(&project.all_text("test_results", ".json"), "--read-only");
    let refusing = Model::new().agent([http(401, json!({"error": {"message": "bad key"}}))]);
    let ran = Project::empty().with(&refusing).mcp_t("quickstart demo").passed();
    assert_has_all(&ran.stdout, &["bad key", "These need no model"]);
}
