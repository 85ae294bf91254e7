use serde_json::Value;

use crate::support::*;

fn recorded() -> Project {
    let project = Project::new();
    project
        .piped(
            "record start fx",
            ".call count\n\
             .call echo n=1 zip=a\n\
             .call count\n\
             .call fail {\"code\": -32000}\n\
             .call sleep {\"ms\": 200}\n\
             .save r",
        )
        .passed();
    project
}

fn answers(project: &Project, flags: &str, calls: &str) -> Vec<Value> {
    let script: String = calls.split(';').map(|call| format!(".call {call}\n")).collect();
    let ran = project
        .piped(&format!("inspect --json -- {BINARY} mock r {flags}"), &script)
        .passed();
    ran.json["commands"]
        .as_array()
        .unwrap()
        .iter()
        .map(|command| command["output"].clone())
        .collect()
}

#[test]
fn each_mode_picks_its_answer_and_a_miss_is_never_a_wrong_one() {
    let project = recorded();
    let texts = |flags, calls| {
        answers(&project, flags, calls)
            .iter()
            .map(|answer| answer["text"].as_str().unwrap().chars().take(24).collect())
            .collect::<Vec<String>>()
    };
    let echo = r#"{"n":1,"zip":"a"}"#;
    let miss = "The recording has no ans";
    assert_eq!(
        texts("", "count;count;count;echo zip=a n=1;echo n=2;fail {\"code\": -32000}"),
        ["1", "2", "2", echo, miss, "JSON-RPC error -32000: B"]
    );
    assert_eq!(texts("--mode tool", "echo n=2;whoami"), [echo, miss]);
    assert_eq!(
        texts("--mode sequential", "whoami;whoami;whoami;whoami;whoami;whoami")[..2],
        ["1", echo]
    );
    assert_eq!(
        texts("--mode sequential", "count;count;count;count;count;count")[5],
        miss
    );
    let empty = answers(&project, "--on-missing empty", "echo n=2").remove(0);
    assert_eq!(empty["text"], "");
    assert_eq!(empty["is_error"], false);
    // Only lower bounds, which a slow machine cannot break.
    assert!(answers(&project, "--latency original", "sleep {\"ms\": 200}")[0]["ms"].as_f64() >= Some(200.0));
    assert!(answers(&project, "--latency 150", "count")[0]["ms"].as_f64() >= Some(150.0));
    project.mcp_t("mock none").refused("no recording or run `none`");
}

#[test]
fn a_stored_run_is_mocked_well_enough_to_pass_again() {
    let project = Project::empty();
    let id = project.mcp_t("run demo --json").passed().json["run_id"]
        .as_str()
        .unwrap()
        .to_owned();
    project.mcp_t(&format!("run demo -- {BINARY} mock {id}")).passed();
    project
        .mcp_t(&format!(
            "call list_orders -- {BINARY} mock {id} --case create_then_read"
        ))
        .exits(1);
}

#[test]
fn the_mock_passes_the_compliance_suite_on_both_transports_in_every_revision() {
    let project = Project::empty().server(&format!("command: {}", example("specimen")));
    let listed = |command: &str, key: &str| {
        project.piped("inspect fx --json", command).passed().json["commands"][0]["output"][0][key]
            .as_str()
            .unwrap()
            .to_owned()
    };
    project
        .piped(
            "record start fx",
            &format!(
                ".read {}\n.prompt {}\n.save r",
                listed(".resources", "uri"),
                listed(".prompts", "name")
            ),
        )
        .passed();
    project.write("servers/stdio.yaml", format!("command: {BINARY} mock r"));
    project.write(
        "servers/http.yaml",
        format!("command: {BINARY} mock r --http ${{PORT}}\nurl: http://127.0.0.1:${{PORT}}/mcp"),
    );
    for server in ["stdio", "http"] {
        project
            .mcp_t(&format!("run compliance {server} --protocol-version all --json"))
            .passed();
    }
}
