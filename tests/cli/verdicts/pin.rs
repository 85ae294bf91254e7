use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

fn last_id(body: &Value) -> String {
    let ids = regex::Regex::new(r"[0-9a-f-]{36}").unwrap();
    ids.find_iter(&body["messages"].to_string())
        .last()
        .unwrap()
        .as_str()
        .to_owned()
}

fn with_last_id(tool: &'static str) -> Answer {
    from(move |body| call(tool, json!({"id": last_id(body)})))
}

#[test]
fn a_pinned_conversation_carries_its_ids_and_catches_a_change() {
    let model = Model::doing([
        call("create_order", json!({})),
        with_last_id("cancel_order"),
        with_last_id("get_order"),
        call("fail", json!({})),
        call("fail", json!({"code": -32000})),
    ]);
    let project = Project::new().with(&model);
    project
        .case("user_message: Hi, expect_tools: {called: [cancel_order]}")
        .run("")
        .passed();
    project.mcp_t("pin latest c --id pinned").passed();
    let ran = project.mcp_t("run pinned --json --trials 2").passed();
    assert_eq!(ran.trial()["steps"].as_array().unwrap().len(), 5);
    assert_eq!(ran.json["summary"]["usage"], json!({}));
    project.mcp_t("pin latest c --id again").refused("sent no call");
    project.mcp_t("pin previous c --id pinned").refused("already exists");
    project
        .fixture(&["--lazy"], "")
        .mcp_t("run pinned --json")
        .failed("step 3");
}

#[test]
fn fixtures_and_scripted_steps_are_kept_with_their_variables() {
    let model = Model::doing([with_last_id("cancel_order")]);
    let project = Project::empty()
        .fixture(&[], "tools: {allow: [cancel_order]}")
        .with(&model);
    let case = "each: [{n: 1}], setup: [{call: create_order, save: {order: $.data.id}}], steps: [{say: 'Cancel ${order}'}, {call: echo, with: {n: '${n}'}}],
verify: [{call: get_order, with: {id: '${order}'}, expect: [{contains: cancelled}]}]";
    let first = project.case(case).run("").passed().json["run_id"]
        .as_str()
        .unwrap()
        .to_owned();
    project.mcp_t("pin latest 'c[1]' --id pinned").passed();
    project.write("frames.jsonl", "").mcp_t("run pinned").passed();
    assert_eq!(project.calls(), ["create_order", "cancel_order", "echo", "get_order"]);
    std::fs::remove_file(project.path("suites/s.yaml")).unwrap();
    assert_has(
        &project
            .mcp_t(&format!("pin {first} 'c[1]' --id pinned --force"))
            .passed()
            .stdout,
        "no longer in its suite",
    );
    project.mcp_t("run pinned").passed();
}

#[test]
fn text_is_held_to_all_but_what_changes_and_stays_text() {
    let reply = |text: &str| call("reply", json!({"content": [{"type": "text", "text": text}]}));
    let model = Model::doing([
        reply("Made ticket AB-1234 at 2026-01-02T03:04:05Z for ${HOME} $<X>."),
        call("echo", json!({"ticket_id": "AB-1234"})),
        call("count", json!({})),
        call("whoami", json!({})),
    ]);
    let project = Project::new().with(&model);
    project
        .case("user_message: Hi, expect_tools: {called: [reply]}")
        .run("")
        .passed();
    project.mcp_t("pin latest c --id pinned --mask '$.data.env'").passed();
    project.mcp_t("run pinned").passed();
    let pinned = project.read("suites/pinned.yaml");
    assert_lacks(&pinned, "PATH");
    let rerun = |old: &str, new: &str| {
        project
            .write("suites/pinned.yaml", pinned.replacen(old, new, 1))
            .write("frames.jsonl", "")
            .mcp_t("run pinned --json")
    };
    rerun("AB-1234 at 2026-01", "CD-777 at 2027-05").passed();
    assert_has(&project.read("frames.jsonl"), "\"ticket_id\":\"CD-777\"");
    rerun("Z for", "Z against").failed("step 1");
    project
        .steps("{call: count, save: {n: {path: $.text, matches: 'x(.)'}}}")
        .failed("cannot save `n`: $.text is \"1\", which does not match x(.)");
}
