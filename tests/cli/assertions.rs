//! Each assertion, holding and failing.

use serde_json::json;

use crate::support::*;

const REPLY: &str = "{content: [{type: text, text: Two teas}, {type: image, mimeType: image/png, data: AAAA}, {type: text, text: ready}],
  structuredContent: {total: 6, price: 3.0, none: null, tags: [hot, green], empty: [], items: [{name: tea, n: 2}], deep: {a: {b: 1, c: 2}}}}";

/// An assertion that holds, one that does not, and what its failure says.
const PAIRS: &[(&str, &str, &str)] = &[
    (
        "path: $.text, equals: \"Two teas\\nready\"",
        "path: $.text, equals: Two teas",
        "+ \"Two teas\\nready\"",
    ),
    (
        "path: $.data.price, equals: 3",
        "path: $.data.total, equals: '6'",
        "- \"6\"\n+ 6",
    ),
    (
        "path: $.data.none, equals: null",
        "path: $.data.missing, equals: null",
        "matches nothing; $.data is {",
    ),
    (
        "path: $.data.total, not_equals: 7",
        "path: $.data.total, not_equals: 6",
        "must differ",
    ),
    (
        "path: $.data, subset: {deep: {a: {b: 1}}, tags: [green]}",
        "path: $.data, subset: {deep: {a: {b: 2}}}",
        "-       \"b\": 2\n+       \"b\": 1",
    ),
    (
        "path: $.text, contains: teas",
        "path: $.text, contains: Teas",
        "does not contain \"Teas\"",
    ),
    (
        "path: '$.data.items[*].name', contains: tea",
        "path: '$.data.items[*].name', contains: te",
        "it is [\"tea\"]",
    ),
    (
        "path: $.data.tags, not_contains: [cold, black]",
        "path: $.data.tags, not_contains: [cold, hot]",
        "must not contain \"hot\"",
    ),
    (
        "path: $.data.empty, not_contains: x",
        "path: $.data.tagz, not_contains: x",
        "matches nothing",
    ),
    (
        "path: $.data.items, contains_item: {n: 2}",
        "path: $.data.items, contains_item: {n: 3}",
        "has no item like",
    ),
    (
        "path: $.data.tags, contains_all: [green, hot]",
        "path: $.data.tags, contains_all: [green, cold]",
        "has no item equal to \"cold\"",
    ),
    (
        "path: $.data.none, exists: true",
        "path: $.data.missing, exists: true",
        "matches nothing",
    ),
    (
        "path: $.data.missing, absent: true",
        "path: $.data.none, exists: false",
        "must be absent",
    ),
    (
        "path: $.text, matches: '^Two \\w+'",
        "path: $.text, matches: ^teas",
        "does not match /^teas/",
    ),
    (
        "path: $.text, not_matches: error",
        "path: $.data.items, not_matches: error",
        "must be text",
    ),
    (
        "path: $.data.price, type: integer",
        "path: $.data.tags, type: object",
        "it is the array",
    ),
    (
        "path: $.data.tags, length: 2",
        "path: $.data.tags, length: {gt: 2}",
        "has length 2, expected > 2",
    ),
    (
        "path: '$.data.empty[*]', length: 0",
        "path: $.data.missing, length: 0",
        "matches nothing",
    ),
    (
        "path: $.data.total, lt: 7",
        "path: $.data.total, lt: 6",
        "is 6, expected < 6",
    ),
    (
        "path: $.data.total, lte: 6",
        "path: $.data.total, lte: 5.5",
        "expected ≤ 5.5",
    ),
    ("path: $.data.total, gt: 5", "path: $.data.total, gt: 6", "expected > 6"),
    ("path: $.data.total, gte: 6", "path: $.text, gte: 6", "must be a number"),
    (
        "path: $.data, schema: {required: [total]}",
        "path: $.data, schema: {properties: {tags: {items: {type: number}}}}",
        "at /tags/0",
    ),
    ("mime_type: image/*", "mime_type: image/jpeg", "it has image/png"),
    (
        "expression: 'data.total == data.price * data.items[0].n and ms >= 0'",
        "expression: data.total > data.price * 2",
        "data.total is 6",
    ),
    (
        "expression: \"'hot' in data.tags and data.tags|length == 2\"",
        "expression: data.totl != 1",
        "data.totl is missing",
    ),
    (
        "path: '$.data.tags[*]', not_equals: [hot]",
        "path: '$.data.tags[*]', not_equals: hot",
        "must be comparable",
    ),
    (
        "path: $.data.items, not_contains: {name: scone}",
        "path: $.data.items, not_contains: {name: tea}",
        "must not contain",
    ),
    (
        "path: $.data.tags, not_contains: null",
        "path: $.data.items, not_contains: tea",
        "a list of values like",
    ),
    ("not_contains: cold", "not_contains: green", "must not contain"),
    (
        "expression: 5 < text|length",
        "expression: data.none < 5",
        "orders a none against a number",
    ),
    (
        "path: $.data.tags, matches: ^gr",
        "path: $.data.tags, not_matches: ree",
        "must not match",
    ),
    ("contains: ready", "subset: {total: 7}", "the reply does not have"),
];

#[test]
fn every_assertion_holds_and_fails() {
    let case = |(index, assertion)| {
        format!(
            "- {{test_id: c{index}, steps: [{{call: reply, with: {}, expect: [{{{assertion}}}]}}]}}\n",
            REPLY.replace('\n', "")
        )
    };
    let cases: String = PAIRS
        .iter()
        .flat_map(|(holds, fails, _)| [holds, fails])
        .enumerate()
        .map(case)
        .collect();
    let ran = Project::new()
        .suite(&format!("isolation: suite\ntest_cases:\n{cases}"))
        .run("")
        .exits(1);
    let statuses = ran.of_cases("status");
    let messages = ran.of_cases("message");
    for (index, (holds, fails, cause)) in PAIRS.iter().enumerate() {
        assert_eq!(
            statuses[2 * index..][..2],
            ["passed", "failed"],
            "{holds}; {fails}: {:?}",
            &messages[2 * index..][..2]
        );
        assert_has(messages[2 * index + 1], cause);
        assert_has(messages[2 * index + 1], &format!("(suites/s.yaml:{})", 2 * index + 6));
    }
}

#[test]
fn a_broken_assertion_is_refused_before_anything_starts() {
    let project = Project::new();
    for (assertion, reason) in [
        ("path: $.text, containz: a", "did you mean `contains`?"),
        ("path: $.text, matches: '('", "not a valid regular expression"),
        ("path: $.text", "checks nothing"),
        ("subset: {}", "checks nothing"),
        ("path: $.text, contains: ''", "checks nothing"),
        ("path: $.status, absent: true", "write $.data.status"),
        ("path: '$.data[', exists: true", "not a JSONPath"),
        ("path: $.data, type: text", "choose from string"),
        ("schema: {type: 7}", "not a usable JSON Schema"),
        ("expression: 'data.total >'", "write for example"),
        ("expression: dta.total > 1", "did you mean `data`?"),
    ] {
        let ran = project
            .steps(&format!("{{call: echo, expect: [{{{assertion}}}]}}"))
            .refused(reason);
        assert_eq!(items(&ran.json["errors"]).len(), 1, "{assertion}");
    }
    assert!(project.frames().is_empty());
    project
        .steps("{call: echo, expect: [{expression: text}]}")
        .erred("must be true or false");
    project
        .steps("{call: echo, expect: [{expression: text|nofilter}]}")
        .erred("is not usable");
}

#[test]
fn structured_content_is_held_to_the_output_schema_unasked() {
    let project = Project::new();
    project.steps("{call: typed, with: {data: {total: 1}}}").passed();
    project
        .steps("{call: typed, with: {data: {sum: 1}}}")
        .failed("breaks its own `outputSchema`");
    project.steps("{call: typed}").failed("no structured content");
}

#[test]
fn schemas_obey_their_draft_resolve_local_references_and_fetch_nothing() {
    let with_schema = |schema: serde_json::Value| Project::empty().fixture(&[&format!("--output-schema={schema}")], "");
    let tree = with_schema(json!({
        "$ref": "#/$defs/node",
        "$defs": {"node": {"required": ["n"], "properties": {"next": {"$ref": "#/$defs/node"}}}},
    }));
    tree.steps("{call: typed, with: {data: {n: 1, next: {n: 2}}}}").passed();
    tree.steps("{call: typed, with: {data: {n: 1, next: {next: {}}}}}")
        .failed("at /next");
    let tuple = with_schema(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"p": {"items": [{"type": "string"}]}},
    }));
    tuple.steps("{call: typed, with: {data: {p: [a, 1]}}}").passed();
    tuple.steps("{call: typed, with: {data: {p: [1]}}}").failed("at /p/0");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    with_schema(json!({"$ref": format!("http://{}/s.json", listener.local_addr().unwrap())}))
        .steps("{call: typed, with: {data: {}}}")
        .erred("cannot be used");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_snapshot_is_written_only_on_request_and_ignores_what_is_masked() {
    let project = Project::new();
    let snapshots =
        "{path: $.data, snapshot: order, mask: [$.data.id]}, {path: $.text, snapshot: true, mask: ['[0-9a-f-]{36}']}";
    project
        .steps(&format!("{{call: create_order, expect: [{snapshots}]}}"))
        .erred("has no snapshot yet");
    assert_has(
        &project.run("--update-snapshots").passed().warnings(),
        "suites/snapshots/s/c/order.json",
    );
    project.run("").passed();
    let project = project.fixture(&["--price=9"], "");
    project.run("").failed("+   \"price\": \"9\"");
    project.run("--update-snapshots").passed();
    project.run("").passed();
}

#[test]
fn names_in_a_list_are_compared_whole_and_a_near_thing_is_pointed_out() {
    let project = Project::new();
    project.steps("{list: tools, expect: [{contains: get_order}]}").passed();
    project
        .steps("{list: tools, expect: [{contains: get_ord}]}")
        .failed("has no item equal to");
    assert_has(
        &project
            .steps("{list: tools, expect: [{not_contains: get_ord}]}")
            .passed()
            .warnings(),
        "`not_matches` looks inside",
    );
}
