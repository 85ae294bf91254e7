use serde_json::json;

use crate::support::*;

#[test]
fn nested_and_recursive_schemas_are_unfolded_and_text_stays_text() {
    let node = json!({
        "type": "object",
        "required": ["label"],
        "properties": {
            "label": {"type": "string", "maxLength": 9, "description": "A | b"},
            "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
        },
    });
    let schema = json!({
        "type": "object",
        "$defs": {"Node": node},
        "properties": {"tree": {"$ref": "#/$defs/Node"}, "size": {"anyOf": [{"enum": ["s", "m"]}, {"type": "null"}]}},
    });
    let tools = json!([
        {"name": "plant", "description": "<script>alert(1)</script> ![x](http://127.0.0.1/x)", "inputSchema": schema},
    ]);
    let project = Project::new().fixture(&[&format!("--tools={tools}")], "");
    let page = project.mcp_t("docs fx").passed().stdout;
    for row in [
        "| tree.label | string | yes | A \\| b (maxLength: 9) |",
        "| tree.children | list of object |",
        "| size | \"s\" or \"m\" or null |",
        "&lt;script>alert(1)&lt;/script> !\\[x\\]",
    ] {
        assert_has(&page, row);
    }
    project.mcp_t("docs fx --format html --output site").passed();
    assert_has(&project.read("site/index.html"), "&lt;script&gt;");
    assert_lacks(&project.read("site/index.html"), "<script");
    assert!(project.calls().is_empty());
    let others = project
        .mcp_t(&format!("docs -- {}", example("specimen")))
        .passed()
        .stdout;
    assert_has(&others, "## Resources");
    assert_has(&others, "## Prompts");
}

#[test]
fn examples_come_from_passing_cases_on_the_same_server() {
    let project = Project::empty();
    project
        .suite(
            "test_cases: [{test_id: a, steps: [{call: create_order, with: {item: tea}, expect: [{equals: 0}]}]}, \
             {test_id: b, steps: [{call: create_order, with: {item: scone, quantity: 7}}]}]",
        )
        .mcp_t("run s demo")
        .exits(1);
    assert_has(&project.mcp_t("docs demo").passed().stdout, "\"total_cents\": 1925");
    let examples = |line: &str| project.mcp_t(&format!("docs --json {line}")).passed().json["examples"].clone();
    assert_eq!(
        ["demo", "demo --no-examples", &format!("-- {}", example("fixture"))].map(examples),
        [1, 0, 0]
    );
}

#[test]
fn a_long_number_in_an_example_stays_a_number() {
    let reply = r#"--reply="result":{"content":[],"structuredContent":{"price":0.10000000000000001}}"#;
    let project = Project::new().fixture(&[reply], "");
    project.steps("{call: reply}").passed();
    assert_has(&project.mcp_t("docs fx").passed().stdout, "\"price\": 0.1");
}
