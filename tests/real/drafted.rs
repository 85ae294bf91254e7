//! `generate` with a model, on servers that others wrote.

use serde_json::{Value, json};

use crate::checks::project;
use crate::live_model::MODEL;
use crate::setting;
use crate::support::author::Author;
use crate::support::model::{Model, say};
use crate::support::*;

/// What was kept passes with its reference, twice in a row, and fails with no work, apart from refusals.
fn assert_proven(project: &Project) {
    for _ in 0..2 {
        let ran = project.mcp_t("run s --agent reference --jobs 1 --json").passed();
        assert!(ran.of_cases("status").contains(&"passed"));
    }
    let idle = project.mcp_t("run s --agent none --jobs 1 --json");
    for result in idle.results().iter().filter(|result| result["model"] == "none") {
        let is_idling_right = ["refusal", "no_tool"]
            .iter()
            .any(|tag| result["tags"].to_string().contains(tag));
        assert_eq!(result["status"] == "passed", is_idling_right, "{}", result["test_id"]);
    }
}

#[test]
fn a_scripted_author_covers_the_memory_server_and_leaves_nothing_behind() {
    let calls = json!({
        "create_entities": {"entities": [{"name": "Ada_MARK", "entityType": "person", "observations": ["likes tea"]}]},
        "add_observations": {"observations": [{"entityName": "Ada_MARK", "contents": ["plays chess"]}]},
        "delete_entities": {"entityNames": ["Ada_MARK"]},
        "read_graph": {},
    });
    let author = Author {
        calls,
        ..Author::default()
    };
    let model = Model::new().agent([author.answer(say(""))]);
    let project = project("memory").with(&model);
    let mut server = project.read_json("servers/fx.yaml");
    server["tools"] = json!({"include": ["create_entities", "add_observations", "delete_entities", "read_graph"]});
    project.write("servers/fx.yaml", server.to_string());
    let printed = project
        .mcp_t("generate fx --id s --include-writes --count 4 --json")
        .passed()
        .json;
    let suite = project.read("suites/s.yaml");
    println!("{printed:#}\n{suite}");
    assert_eq!(printed["summary"]["dropped"], json!([]));
    assert_has_all(&suite, &["Ada_${UNIQUE}", "verify:", "teardown:", "plays chess"]);
    assert_proven(&project);
    assert_lacks(&project.mcp_t("call fx read_graph").passed().stdout, "Ada");
}

/// Prints the share of the drafts that was kept. Only that these are sound is asserted.
fn measure(project: Project, arguments: &str) {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let project = project.env("LLAMACPP_BASE_URL", &format!("{}/v1", setting("LOCAL_LLM_URL")));
    let line = format!("generate --id s --model llamacpp/smollm3 --model-timeout 300 --json {arguments}");
    let printed: Value = project.mcp_t(&line).passed().json;
    println!("{}\n{printed:#}", project.read("suites/s.yaml"));
    let kept = printed["cases"].as_u64().unwrap();
    let drafted = kept + printed["summary"]["dropped"].as_array().unwrap().len() as u64;
    println!(
        "{arguments}: kept {kept} of {drafted}, {} of them after a repair",
        printed["summary"]["repaired"]
    );
    if printed["summary"]["kept"].as_u64() > Some(0) {
        assert_proven(&project);
    }
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn live_model_share_of_conversations_kept_on_the_shop() {
    measure(Project::empty(), "demo --include-writes --count 6");
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn live_model_share_of_conversations_kept_on_the_time_server() {
    measure(project("time"), "fx --count 4");
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn live_model_share_of_first_call_cases_kept_on_the_shop() {
    measure(Project::empty(), "demo --no-calls --count 18");
}
