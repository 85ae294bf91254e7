use serde_json::json;

use crate::support::*;

#[test]
fn a_replay_carries_new_ids_and_finds_a_change() {
    let project = Project::new().fixture(&["--next-id=AB-1001", "--price=3"], "env: {API_KEY: a-long-secret-value}");
    let script = ".call create_order\n.call cancel_order id=AB-1001\n.call get_order id=AB-1001\n.call fail code=1\n.call fail {\"code\": -32000}\n.save shop\n.call whoami\n.save all";
    project.piped("record start fx", script).passed();
    assert_lacks(&project.read("recordings/all.json"), "a-long-secret-value");
    assert_eq!(project.mcp_t("record list --json").json["recordings"][1]["steps"], 5);
    let replay = |flags: &str, server: &str| {
        project.mcp_t(&format!("record replay shop --json {flags} -- {} {server}", example("fixture")))
    };
    assert_eq!(replay("", "--price=3").passed().json["steps"][0]["masked"], json!(["$.data.id"]));
    assert_eq!(
        replay("", "--price=3 --lazy").exits(1).json["summary"],
        json!({"matched": 4, "changed": 1, "error": 0})
    );
    assert_has(
        replay("", "--price=4").exits(1).json["steps"][0]["message"].as_str().unwrap(),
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
        let step = json!({"tool": "reply", "input": {"content": [{"type": "text", "text": now}], "structuredContent": {"a": 1}}, "output": [{"type": "text", "text": then}]});
        project.write(
            "home/.local/share/mcpspec/recordings/theirs.json",
            format!("\u{feff}{}", json!({"id": "1", "name": "theirs", "tools": [{"name": "reply"}], "steps": [step]})),
        );
        project.mcp_t("record replay theirs fx").code
    };
    assert_eq!(
        replay("Job JB-1234 ran at 2026-01-02T03:04:05Z in 12 ms", "Job JB-9876 ran at 2027-02-03T04:05:06Z in 7 ms"),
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
    assert_has(&project.mcp_t("record list").stdout, "theirs");
    project.write("bad.json", "{\"steps\": [],}").mcp_t("record replay bad.json fx").refused("line 1");
    project.write("empty.json", "{\"steps\": []}").mcp_t("record replay empty.json fx").refused("nothing to replay");
}

#[test]
fn the_proxy_changes_nothing_and_records_what_a_client_does() {
    for era in ["--discover=modern", "--legacy"] {
        for project in [Project::new().fixture(&[era], ""), Project::empty().http_fixture(&[era], "")] {
            project.case("steps: [{call: count}, {call: count, expect: [{equals: 2}]}, {call: ask, with: {method: elicitation/create, params: {message: Sure, requestedSchema: {type: object, properties: {}}}}, answer: accept, expect: [{contains: accept}]}]");
            let through = format!("run s -- {BINARY} record proxy heard fx");
            project.mcp_t(&through).passed();
            project.mcp_t(&through).passed();
            assert_eq!(project.mcp_t("record list --json").json["recordings"][0]["steps"], 6, "{era}");
            project.mcp_t(&format!("run s -- {BINARY} mock heard")).passed();
        }
    }
    Project::new()
        .fixture(&["--exit-at-start"], "")
        .case("steps: [{call: count}]")
        .mcp_t(&format!("run s --json -- {BINARY} record proxy heard fx"))
        .erred("SHOP_DB");
}
