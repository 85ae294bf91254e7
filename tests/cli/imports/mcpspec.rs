//! mcpspec collections.

use serde_json::json;

use super::{assert_as_named, run_both};
use crate::support::*;

const ORDER: &str = "call: echo, with: {id: 7, code: '7', name: Tea 😀, tags: [a, 1], word: é, suite_id: 1, \
                     test_cases: [], none: null, empty: [], box: {length: 9, my-key: 1}, mimeType: text/csv}";

fn collection(project: &Project, head: &str, tests: &[String]) {
    let tests: String = tests.iter().map(|test| format!("- {{{test}}}\n")).collect();
    project.write("mcpspec.yaml", format!("name: C\n{head}\ntests:\n{tests}"));
}

/// Tests of one call, each with the assertion `form`, in which `@` is a line of `passing` or `failing`.
fn assert_verdicts(call: &str, form: &str, passing: &str, failing: &str) {
    let lines = [("passed", passing), ("failed", failing)]
        .into_iter()
        .flat_map(|(status, lines)| lines.lines().map(move |line| (status, line.trim())));
    let tests = lines.map(|(status, line)| {
        format!(
            "name: {}, {call}, {}",
            json!(format!("{line} {status}")),
            form.replace('@', line)
        )
    });
    let project = Project::new();
    collection(&project, "", &tests.collect::<Vec<_>>());
    assert_as_named(&run_both(&project, "mcpspec.yaml", "fx"));
}

#[test]
fn each_assertion_type_passes_and_fails() {
    let passing = r"schema
        exists, path: $.none
        exists, path: $.box.my-key
        equals, path: $.id, value: 7
        equals, path: $.code, value: 7
        equals, path: $.none, value: null
        equals, path: $.box, value: {my-key: 1, length: 9}
        equals, path: $.tags.length, value: 2
        equals, path: $.box.length, value: 9
        equals, path: '$.content[0].type', value: text
        contains, path: $.tags, value: 1
        contains, path: $.name, value: Tea
        matches, path: $.name, pattern: '^T\w+'
        matches, path: $.tags, pattern: '^\[.a.,1\]$'
        matches, path: $.box, pattern: '{.length.:\d{1}'
        type
        type, path: $.none, expected: null
        type, path: $.id, expected: number
        length, path: $.name, value: 6
        length, path: $.tags, operator: gte, value: '2'
        latency, maxMs: 60000
        mimeType, expected: text/csv";
    let failing = r"schema, path: $.id
        exists, path: $.gone
        equals, path: $.id, value: '7'
        equals, path: $.box, value: {length: 9}
        equals, path: $.tags.length, value: 3
        contains, path: $.tags, value: b
        contains, path: $.name, value: tea
        contains, path: $.box, value: length
        matches, path: $.name, pattern: ^t
        matches, path: $.gone, pattern: '.*'
        matches, path: $.word, pattern: '^\w+$'
        type, path: $.tags
        length, path: $.tags, operator: lt, value: 2
        length, path: $.box, value: 2
        latency, maxMs: 0
        mimeType, expected: text/html";
    assert_verdicts(ORDER, "assertions: [{type: @}]", passing, failing);
    let passing = "exists: $.id\nequals: [$.id, 7]\ncontains: [$.tags, a]\nmatches: [$.id, ^7$]";
    assert_verdicts(
        ORDER,
        "expect: [{@}]",
        passing,
        "exists: $.x\nequals: [$.id, 8]\ncontains: [$.tags, b]\nmatches: [$.id, ^8]",
    );
}

#[test]
fn expressions_mean_what_their_authors_meant() {
    let passing = "response.tags.length > 0 and response.id == 7
        response.id === 7 && response.none == null
        response.empty
        -7 % 3 == -1 and roundTo(2.5, 0) == 3 and if(response.empty, .5, 0) == +0.5 and sign(-3) == -1
        not response.gone
        !response.none || false
        'a' in response.tags
        2 ^ 3 - response.id % 4 * 2 == 2 and -response.id < 0
        response.id > 5 ? response.tags[1] == 1 : false
        length(response.name) == 6 and indexOf('a', response.name) == 2 and indexOf(2, response.tags) == -1
        max(1, response.id) == 7 and min([4, 2]) == 2 and abs(-2) == floor(2.5) and round(sqrt(49.1)) == ceil(6.5)
        join('-', response.tags) == 'a-1' and response.box['my-key'] == 1 and PI > E";
    let failing = "response.id == 1 || response.id == 2
        response.id == '7'
        response.code > 1
        response.none
        response.gone
        response.gone != null
        response.gone.deeper == 1
        response.code > 60 * 60
        response.none < -10
        response.tags[1] == true
        true in response.tags
        sqrt(-1)
        max(5, response.name) > 10
        indexOf(1, response.gone) == -1
        response.tags.length == 3";
    assert_verdicts(ORDER, "assertions: [{type: expression, expr: \"@\"}]", passing, failing);
}

#[test]
fn the_reply_is_read_by_its_blocks_and_an_error_never_passes_for_one() {
    let image = "{type: image, data: AA==, mimeType: image/png}";
    let passing = format!(
        "call: reply, with: {{content: []}}, expect: [{{equals: [$, {{}}]}}]
        call: reply, with: {{content: [{{type: text, text: hi}}]}}, expect: [{{equals: [$.content, hi]}}, {{equals: ['$.content[0].text', hi]}}]
        call: reply, with: {{content: [{image}]}}, expect: [{{equals: [$.type, image]}}]
        call: reply, with: {{content: [{{type: text, text: a}}, {image}]}}, assertions: [{{type: mimeType, expected: image/png}}]
        tool: echo, input: {{a: 1}}, rawResponse: true, expect: [{{contains: [$.text, ':1']}}]
        call: echo, with: {{zip: 1.10, n: 3, on: true}}, expect: [{{equals: [$, {{zip: '1.10', n: 3, on: true}}]}}]
        call: echo, with: {{zip: 10115, a: '${{HOME}}'}}, expect: [{{equals: [$.zip, '10115']}}, {{matches: [$.a, HOME]}}]
        call: fail, expectError: true
        call: fail, with: {{code: -32602}}, expectError: 'true'"
    );
    let failing = "call: fail\n\
                   call: count\n\
                   call: echo, expectError: true\n\
                   call: fail, expectError: true, expect: [{contains: [$.text, Other]}]\n\
                   call: crash, expectError: true";
    assert_verdicts("tags: []", "@", &passing, failing);
    let project = crate::compliance::specimen(crate::compliance::Over::Stdio, &[], "");
    collection(
        &project,
        "",
        &[
            "name: r, type: resource, call: 'notes://a', expect: [{equals: [$.text, A]}]".to_owned(),
            "name: r, call: zzz, expectError: true".to_owned(),
        ],
    );
    let ran = run_both(&project, "mcpspec.yaml", "fx").passed();
    assert_eq!(ran.of_cases("test_id"), ["r", "r (2)"]);
    assert_has(&ran.json["results"][1].to_string(), "does not list `zzz`");
}

#[test]
fn tests_share_a_connection_and_what_they_extract_even_in_parallel() {
    let tests = [
        "name: make, call: create_order, tags: ['@slow'], extract: [{name: order, path: $}, {name: data, path: $.id}]",
        "name: read, call: get_order, with: {id: '{{order.id}}'}, \
         assertions: [{type: expression, expr: response.id == data and response.status == state}]",
        "name: text, call: echo, tags: [fast], with: {a: '${{price}} {{FROM_SHELL}}', n: '{{price}}'}, \
         expect: [{equals: [$, {a: $5 here, n: 5}]}]",
        "name: type, call: echo, with: {a: '{{order}}'}, expect: [{equals: [$.a.id, '{{data}}']}]",
    ];
    let head = "defaultEnvironment: dev\n\
                environments: {dev: {variables: {price: 5, state: open}}, \
                prod: {variables: {price: 6, state: open}}}";
    let project = Project::new().env("FROM_SHELL", "here");
    collection(&project, head, &tests.map(str::to_owned));
    run_both(&project, "mcpspec.yaml", "fx --parallel 4").passed();
    project.mcp_t("test --server fx --json --env prod").failed("$6 here");
    assert_eq!(
        project
            .mcp_t("test --server fx --json --tag slow @fast mcpspec.yaml")
            .passed()
            .of_cases("test_id"),
        ["make", "text"]
    );
    project
        .mcp_t("test --server fx --tag nothing")
        .refused("matches no case");
    project.mcp_t("test --server fx --json --case read").erred("order__id");
    Project::new()
        .write("mcpspec.yaml", project.read("mcpspec.yaml"))
        .mcp_t("test --server fx")
        .refused("FROM_SHELL");
}

#[test]
fn a_variable_is_a_value_in_an_expression_and_never_a_stale_one() {
    let holds = |name: &str, expression: &str| {
        format!(
            "name: {name}, call: echo, with: {{x: 5, s: '{{{{odd}}}}'}}, \
             assertions: [{{type: expression, expr: \"{expression}\"}}]"
        )
    };
    let tests = [
        holds(
            "a passed",
            "response.x == n and response.x == {{n}} and n + 1 > 5 and n in [5] and response.s == odd and 'a' != \
             '-{{odd}}'",
        ),
        holds("b failed", "response.x != n"),
        holds("c failed", "'y' == odd"),
        "name: d passed, call: create_order, extract: [{name: id, path: $.id}]".to_owned(),
        "name: e failed, call: echo, extract: [{name: id, path: $.id}]".to_owned(),
        "name: f error, call: get_order, with: {id: '{{id}}'}".to_owned(),
    ];
    let project = Project::new();
    collection(
        &project,
        r#"environments: {dev: {variables: {n: 5, odd: 'C:\new" or "y'}}}"#,
        &tests,
    );
    assert_as_named(&run_both(&project, "mcpspec.yaml", "fx --env dev"));
}

#[test]
fn the_server_is_a_line_or_keys_on_any_transport() {
    let site = Site::start(&[]);
    let program = example("fixture");
    let seen = "name: a, call: whoami, expect: [{equals: [$.env.FROM_SHELL, here]}, {equals: ['$.argv[0]', here]}]";
    let project = Project::empty().env("FROM_SHELL", "here");
    for (server, test) in [
        (format!("{program}  {{{{FROM_SHELL}}}}"), seen),
        (
            format!("{{transport: stdio, command: {program}, args: ['{{{{FROM_SHELL}}}}'], env: {{A: 1}}}}"),
            &seen.replace("FROM_SHELL, here", "A, 1"),
        ),
        (
            format!("{{transport: streamable-http, url: '{}/mcp'}}", site.origin),
            "name: a, call: echo",
        ),
        (
            format!("{{transport: sse, url: '{}/sse'}}", site.origin),
            "name: a, call: echo",
        ),
    ] {
        collection(&project, &format!("server: {server}"), &[test.to_owned()]);
        run_both(&project, "mcpspec.yaml", "").passed();
    }
    collection(
        &project,
        &format!("server: {{command: {program}, timeouts: {{call: 100}}}}"),
        &["name: a, call: sleep".to_owned()],
    );
    project.mcp_t("test --json").failed("100 ms");
    collection(
        &project,
        "server: {command: sleep, args: [60], timeouts: {connect: 100}}",
        &["name: a, call: echo".to_owned()],
    );
    project.mcp_t("test --json").erred("100 ms");
}

#[test]
fn only_silence_is_retried() {
    let project = Project::empty().fixture(&[], "tools: {read_only: [sleep]}");
    let tests = [
        "name: a, call: sleep, timeout: 50, retries: 1",
        "name: b, call: fail, retries: 2",
    ];
    collection(&project, "", &tests.map(str::to_owned));
    let ran = project.mcp_t("test --server fx --json").failed("timed out after 50 ms");
    assert_eq!(project.calls(), ["sleep", "sleep", "fail"]);
    assert_has(&ran.warnings(), "attempt 1 was repeated");
    let late = format!(
        "server: {{command: sh, args: [-c, 'echo >>starts; test $(wc -l <starts) -gt 2 && exec {}']}}",
        example("fixture")
    );
    collection(&project, &late, &["name: a, call: echo, retries: 3".to_owned()]);
    assert_has(&project.mcp_t("test --json").passed().warnings(), "cannot connect");
}

#[test]
fn what_would_be_ignored_is_refused_at_its_line() {
    let project = Project::new();
    for (keys, cause) in [
        ("asertions: []", "did you mean `assertions`"),
        ("assertions: []", "checks nothing"),
        ("assertions: [{type: equal}]", "did you mean `equals`"),
        ("assertions: [{type: equals, path: $.a}]", "needs `value`"),
        ("assertions: [{type: length, operator: ge, value: 1}]", "operator"),
        ("assertions: [{type: exists, path: '$.a[*]'}]", "`.key` and `[0]`"),
        (
            "assertions: [{type: expression, expr: respnse.a}]",
            "nothing is called `respnse`",
        ),
        (
            "assertions: [{type: expression, expr: random(1)}]",
            "no function `random`",
        ),
        ("expect: [{matches: [$.a, '(?=a)']}]", "not a valid regular expression"),
        ("expect: [{equals: $.a}]", "[PATH, VALUE]"),
    ] {
        collection(&project, "", &[format!("name: a, call: echo, {keys}")]);
        assert_has(
            &project.mcp_t("test --server fx").refused(cause).stderr,
            "mcpspec.yaml:4",
        );
    }
}

#[test]
fn test_takes_several_files_and_a_command() {
    let project = Project::empty();
    project.mcp_t("test").refused("nothing to test here");
    project
        .write(
            "a.yaml",
            "\u{feff}Name: A\r\nTests:\r\n- &t {name: a, call: echo}\r\n- {<<: *t, name: b}",
        )
        .write("b.yml", "name: B\ntests: [{name: c, call: fail}]");
    let ran = project
        .mcp_t(&format!("test a.yaml b.yml --json -- {}", example("fixture")))
        .failed("(b.yml:2)");
    assert_eq!(ran.of_cases("suite_id"), ["a", "a", "b"]);
    assert_has(
        ran.json["results"][2]["rerun"].as_str().unwrap(),
        "mcp-t run b.yml --case c",
    );
}

#[cfg(unix)]
#[test]
fn ci_output_is_plain_even_on_a_terminal() {
    for (flag, is_plain) in [("--ci", true), ("", false)] {
        let project = Project::new();
        collection(&project, "", &["name: a, call: echo".to_owned()]);
        let mut terminal = project.on_terminal(&format!("test --server fx {flag}"));
        terminal.ends("Report:", 0);
        assert_eq!(terminal.is_plain(), is_plain);
    }
}
