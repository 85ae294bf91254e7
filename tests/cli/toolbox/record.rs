use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_replay_carries_new_ids_and_finds_a_change() {
    let project = Project::new().fixture(
        &["--next-id=AB-1001", "--price=3"],
        "env: {API_KEY: a-long-secret-value}",
    );
    let script = ".call create_order\n\
                  .call cancel_order id=AB-1001\n\
                  .call get_order id=AB-1001\n\
                  .call fail code=1\n\
                  .call fail {\"code\": -32000}\n\
                  .save shop\n\
                  .call whoami\n\
                  .save all";
    project.piped("record start fx", script).passed();
    assert_lacks(&project.read("recordings/all.json"), "a-long-secret-value");
    assert_eq!(
        project.mcp_t("record list --json").passed().json["recordings"][1]["steps"],
        5
    );
    let replay = |flags: &str, server: &str| {
        project.mcp_t(&format!(
            "record replay shop --json {flags} -- {} {server}",
            example("fixture")
        ))
    };
    assert_eq!(
        replay("", "--price=3").passed().json["steps"][0]["masked"],
        json!(["$.data.id"])
    );
    assert_eq!(
        replay("", "--price=3 --lazy").exits(1).json["summary"],
        json!({"matched": 4, "changed": 1, "error": 0})
    );
    assert_has(
        replay("", "--price=4").exits(1).json["steps"][0]["message"]
            .as_str()
            .unwrap(),
        "+     \"price\": \"4\"",
    );
    replay("--mask price", "--price=4").passed();
    replay("--strict", "--price=3").exits(1);
    replay("--strict --mask '$.data.id'", "--price=3").passed();
    replay("", "--exit-at-start").refused("cannot connect");
    project.mcp_t("record delete all").passed();
    project.mcp_t("record delete all").refused("has no recording");
}

#[test]
fn recordings_of_mcpspec_load_and_only_what_changes_in_a_text_is_masked() {
    let project = Project::new();
    let replay = |then: &str, now: &str| {
        let step = json!({
            "tool": "reply",
            "input": {"content": [{"type": "text", "text": now}], "structuredContent": {"a": 1}},
            "output": [{"type": "text", "text": then}],
        });
        project.write(
            "home/.local/share/mcpspec/recordings/theirs.json",
            format!(
                "\u{feff}{}",
                json!({"id": "1", "name": "theirs", "tools": [{"name": "reply"}], "steps": [step]})
            ),
        );
        project.mcp_t("record replay theirs fx").code
    };
    assert_eq!(
        replay(
            "Job JB-1234 ran at 2026-01-02T03:04:05Z in 12 ms",
            "Job JB-9876 ran at 2027-02-03T04:05:06Z in 7 ms"
        ),
        0
    );
    for (then, now) in [
        ("The sum is 1234567", "The sum is 1234568"),
        ("Job JB-1234 ran", "Job JB-1234 failed"),
        ("{\"id\": 1}", "{\"id\": \"1\"}"),
        ("{\"a\": 1}", "{\"a\": 1, \"b\": 2}"),
    ] {
        assert_eq!(replay(then, now), 1, "{then}");
    }
    assert_has(&project.mcp_t("record list").passed().stdout, "theirs");
    project
        .write("bad.json", "{\"steps\": [],}")
        .mcp_t("record replay bad.json fx")
        .refused("line 1");
    project
        .write("empty.json", "{\"steps\": []}")
        .mcp_t("record replay empty.json fx")
        .refused("nothing to replay");
}

#[test]
fn the_proxy_changes_nothing_and_records_what_a_client_does() {
    for era in ["--discover=modern", "--legacy"] {
        for project in [
            Project::new().fixture(&[era], ""),
            Project::empty().http_fixture(&[era], ""),
        ] {
            project.case(
                "steps: [{call: count}, {call: count, expect: [{equals: 2}]}, \
                 {call: ask, with: {method: elicitation/create, \
                 params: {message: Sure, requestedSchema: {type: object, properties: {}}}}, answer: accept, \
                 expect: [{contains: accept}]}]",
            );
            let through = format!("run s -- {BINARY} record proxy heard fx");
            project.mcp_t(&through).passed();
            project.mcp_t(&through).passed();
            assert_eq!(
                project.mcp_t("record list --json").passed().json["recordings"][0]["steps"],
                6,
                "{era}"
            );
            project.mcp_t(&format!("run s -- {BINARY} mock heard")).passed();
        }
    }
    Project::new()
        .fixture(&["--exit-at-start"], "")
        .case("steps: [{call: count}]")
        .mcp_t(&format!("run s --json -- {BINARY} record proxy heard fx"))
        .erred("SHOP_DB");
}

/// A step in which the server once said `then`, and will say `now`.
fn changed(then: Value, now: Value) -> Value {
    let result = |data: Value| json!({"content": [{"type": "text", "text": data.to_string()}]});
    json!({"method": "tools/call", "params": {"name": "reply", "arguments": result(now)}, "result": result(then)})
}

#[test]
fn only_ids_are_carried_and_a_name_is_no_id() {
    let project = Project::new();
    let replay = |steps: Value, flags: &str| {
        project.write("r.json", json!({"format_version": 1, "steps": steps}).to_string());
        project.mcp_t(&format!("record replay r.json fx {flags}"))
    };
    let mut by_id = changed(json!({"id": 1}), json!({}));
    by_id["params"] = json!({"name": "echo", "arguments": {"id": 1}});
    replay(
        json!([changed(json!({"elapsed_ms": 1}), json!({"elapsed_ms": 2})), by_id]),
        "",
    )
    .passed();
    assert_eq!(
        project.frames().last().unwrap()["params"]["arguments"],
        json!({"id": 1})
    );
    let alike = changed(
        json!({"price": 1000, "views": 1000}),
        json!({"price": 2000, "views": 2000}),
    );
    replay(json!([alike]), "--strict --mask price").exits(1);
    replay(
        json!([changed(json!({"owner_id": "alice"}), json!({"owner_id": "mallory"}))]),
        "",
    )
    .exits(1);
    replay(json!([{"method": "tools/call", "params": "x", "result": {}}]), "").refused("`params` of step 1");
}

#[test]
fn proxies_share_a_recording_and_keep_secrets_out_of_it() {
    let project = Project::new();
    let steps = "steps: [{call: echo, with: {password: hunter2hunter2, page_token: second-page}}, \
                 {call: reply, with: {content: [{type: text, text: '{\"access_token\": \"opens-the-door\"}'}]}}, \
                 {wait: 600ms}]";
    project.suite(&format!(
        "test_cases: [{{test_id: a, {steps}}}, {{test_id: b, {steps}}}]"
    ));
    project
        .mcp_t(&format!("run s -j2 -- {BINARY} record proxy heard fx"))
        .passed();
    assert_eq!(
        project.mcp_t("record list --json").passed().json["recordings"][0]["steps"],
        4
    );
    assert_lacks_all(&project.read("recordings/heard.json"), &["hunter2", "opens-the-door"]);
    assert_has(&project.read("recordings/heard.json"), "second-page");
}

#[test]
fn a_mock_of_mcpspecs_recording_promises_no_structured_content() {
    let project = Project::new();
    let tool = json!({"name": "t", "outputSchema": {"type": "object"}});
    project.write(
        "r.json",
        json!({"tools": [tool], "steps": [{"tool": "t", "output": []}]}).to_string(),
    );
    project
        .case("steps: [{call: t}]")
        .mcp_t(&format!("run s -- {BINARY} mock r.json"))
        .passed();
}
