//! What `inspect` and `score` say of the agent programs. `tests/real` holds it against the programs themselves.

use serde_json::{Value, json};

use crate::support::*;

/// For each agent, the kinds of its effects.
fn kinds(programs: &Value) -> Value {
    let of_program = |program: &Value| {
        let kinds: Vec<&str> = program["effects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|effect| effect["kind"].as_str().unwrap())
            .collect();
        (program["agent"].as_str().unwrap().to_owned(), kinds.join(" "))
    };
    items(programs).iter().map(of_program).collect()
}

fn inspected(project: &Project) -> Value {
    project.piped("inspect fx --json", ".agents").passed().json["commands"][0]["output"].clone()
}

#[test]
fn each_loss_is_named_for_the_programs_that_cause_it() {
    let flags = awkward::flags();
    let project = Project::new().fixture(&[&flags[0], &flags[1]], "");
    let programs = inspected(&project);
    assert_eq!(
        kinds(&programs),
        json!({
            "claude-code": "schema_refused names_collide names_rewritten description_cut description_cut \
                            instructions_cut text_dropped behind_search",
            "codex": "names_rewritten instructions_cut constraints_dropped behind_search",
            "gemini": "name_reserved names_collide names_rewritten structured_content_dropped",
            "qwen": "names_rewritten instructions_dropped behind_search",
            "opencode": "names_collide names_rewritten structured_content_dropped",
        })
    );
    assert_eq!(programs[0]["effects"][0]["tools"], json!(["spaced", "mistyped"]));
    assert_has(
        &project.piped("inspect fx", ".agents").stdout,
        "keeps only one of a.b, a_b: each becomes fx_a_b",
    );
}

#[test]
fn a_plain_server_loses_nothing_and_score_says_the_same() {
    let project = Project::new().fixture(&["--output-schema=null"], "");
    let programs = inspected(&project);
    assert_eq!(
        kinds(&programs),
        json!({"claude-code": "behind_search", "codex": "behind_search", "gemini": "", "qwen": "behind_search", "opencode": ""})
    );
    assert_eq!(project.mcp_t("score fx --json").json["portability"], programs);
}
