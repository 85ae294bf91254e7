//! The kinds of step, and what surrounds them.

use serde_json::json;

use crate::support::*;

#[test]
fn read_prompt_and_send_have_the_same_view() {
    let project = Project::new();
    project
        .steps("{read: 'note://a', expect: [{path: $.text, equals: Note A}]}, {read: 'note://z', expect_error: -32002}")
        .passed();
    project
        .steps("{prompt: a, with: {who: Ann, n: 2}, expect: [{path: $.text, contains: '\"n\":\"2\"'}]}")
        .passed();
    project
        .steps(
            "{send: ping}, {send: {jsonrpc: '2.0', id: 1, method: nope}, expect_error: {code: -32601}}, \
             {send: notifications/x}, {send: ping}",
        )
        .passed();
    project
        .steps(
            "{send: {method: tools/call, params: {name: echo, arguments: {a: 1}}}, \
             expect: [{path: $.data.a, equals: 1}]}",
        )
        .passed();
    project.steps("{read: 'note://z'}").failed("JSON-RPC error -32002");
    assert!(
        project
            .frames()
            .iter()
            .any(|frame| frame["method"] == "notifications/x" && frame.get("id").is_none())
    );
}

#[test]
fn a_tool_error_fails_unless_it_is_the_one_expected() {
    let project = Project::new();
    project
        .steps("{call: fail, name: order some}")
        .failed("step 1, order some: got a tool error: Out of stock (suites/s.yaml:4)");
    project
        .steps("{call: echo, expect_error: true}")
        .failed("but it succeeded");
    for expected in ["true", "out of STOCK", "{message: stock}", "{matches: ^Out}"] {
        project
            .steps(&format!(
                "{{call: fail, expect_error: {expected}, expect: [{{path: $.error.kind, equals: tool}}]}}"
            ))
            .passed();
    }
    for expected in ["sold out", "{matches: ^stock}", "{code: -32602}", "{status: 401}"] {
        project
            .steps(&format!("{{call: fail, expect_error: {expected}}}"))
            .failed("but got a tool error");
    }
    project
        .steps("{call: fail, with: {code: -32000}, expect_error: {code: -32000, message: bad things}}")
        .passed();
}

#[test]
fn a_misspelt_tool_does_not_pass_for_an_expected_error() {
    let project = Project::new();
    project
        .steps("{call: ecoh, expect_error: true}")
        .erred("did you mean `echo`?");
    project.steps("{call: ecoh}").failed("did you mean `echo`?");
    project
        .steps("{call: ecoh, expect_error: ecoh}, {call: no_such_tool, expect_error: true}")
        .passed();
}

#[test]
fn saved_values_keep_their_types_and_are_never_expanded_again() {
    let project = Project::new();
    let first = "{call: echo, with: {n: 9007199254740993, zip: '000123', o: {a: [1]}, raw: '$${n}'}, \
                 save: {n: $.data.n, zip: $.data.zip, o: $.data.o, raw: $.data.raw}}";
    project
        .steps(&format!(
            "{first}, {{call: echo, with: {{n: '${{n}}', z: '${{zip}}', o: '${{o}}', s: '#${{n}}', raw: '${{raw}}'}}}}"
        ))
        .passed();
    let sent = project.frames().pop().unwrap();
    assert_eq!(
        sent["params"]["arguments"],
        json!({"n": 9007199254740993_u64, "z": "000123", "o": {"a": [1]}, "s": "#9007199254740993", "raw": "${n}"})
    );
    project
        .steps("{call: echo, save: {id: $.data.id}}")
        .failed("cannot save `id`");
}

#[test]
fn text_from_a_variable_takes_the_type_that_the_tool_asks_for() {
    let project = Project::new();
    project.case(
        "steps: [{call: echo, with: {n: '${N}', on: '${ON}', zip: '${N}'}, \
         expect: [{path: $.data, equals: {n: '${N}', on: true, zip: '12'}}]}]",
    );
    project.run("--var N=12 --var ON=True").passed();
    project
        .steps("{call: echo, with: {n: '12'}, expect: [{path: $.data.n, type: string}]}")
        .passed();
}

#[test]
fn run_gives_a_command_s_output_and_exit_code() {
    let project = Project::new();
    project.steps(r#"{run: [sh, -c, 'echo "{\"dir\": \"$PWD\", \"m\": \"$M\"}"'], env: {M: x}, cwd: suites, expect: [{path: $.data.dir, matches: suites$}, {path: $.data.m, equals: x}]}"#).passed();
    project
        .steps("{run: [sh, -c, 'echo broken >&2; exit 5']}")
        .failed("exit code 5: broken");
    project
        .steps("{run: [sh, -c, 'sleep 600 & exit 5'], expect_error: 5}")
        .passed();
    project.steps("{run: sleep 600, timeout: 100ms}").failed("timed out");
    project.steps("{run: echo hi | grep bye}").refused("has no shell");
    project.steps("{run: no-such-program-x}").erred("was not found");
}

#[test]
fn eventually_polls_until_the_step_holds() {
    let project = Project::new();
    let ran = project
        .steps("{call: count, eventually: {timeout: 60, interval: 1ms}, expect: [{path: $.data, equals: 4}]}")
        .passed();
    assert_eq!(ran.trial()["steps"][0]["attempts"], 4);
    project
        .steps("{call: count, eventually: 200ms, expect: [{path: $.data, equals: 0}]}")
        .failed("attempt");
}

#[test]
fn teardown_runs_whatever_happened() {
    for (case, status, code) in [
        ("setup: [{call: fail}], steps: [{call: echo}]", "error", 2),
        ("steps: [{call: fail}, {call: echo}]", "failed", 1),
        ("steps: [{call: sleep}], timeout_seconds: 1", "error", 2),
    ] {
        let project = Project::new();
        assert_eq!(
            project
                .case(&format!("{case}, teardown: [{{call: fail}}, {{call: wipe}}]"))
                .run("")
                .exits(code)
                .of_cases("status"),
            [status]
        );
        assert_eq!(project.calls()[1..], ["fail", "wipe"]);
    }
    Project::new()
        .case("steps: [{call: echo}], teardown: [{call: fail}]")
        .run("")
        .erred("teardown step 1");
}

#[test]
fn a_teardown_step_whose_value_was_never_saved_is_not_sent() {
    let project = Project::new();
    let ran = project
        .case("steps: [{call: fail, save: {id: $.data.id}}], teardown: [{call: wipe, with: {id: '${id}'}}]")
        .run("")
        .failed("Out of stock");
    assert_eq!(ran.trial()["steps"][1]["status"].as_str(), Some("skipped"));
    assert_eq!(project.calls(), ["fail"]);
}

#[test]
fn a_suite_s_setup_runs_once_and_its_values_reach_cases_and_teardown() {
    let project = Project::new();
    let case = |id| format!("- {{test_id: {id}, steps: [{{call: get_order, with: {{id: '${{order}}'}}}}]}}");
    let cases = format!("isolation: suite\ntest_cases:\n{}\n{}", case("a"), case("b"));
    project
        .suite(&format!(
            "setup: [{{call: create_order, save: {{order: $.data.id}}}}]\n\
             teardown: [{{call: cancel_order, with: {{id: '${{order}}'}}}}]\n\
             {cases}"
        ))
        .run("")
        .passed();
    assert_eq!(
        project.calls(),
        ["create_order", "get_order", "get_order", "cancel_order"]
    );
    let ran = project
        .suite(&format!(
            "setup: [{{call: fail, save: {{order: $.text}}}}]\nteardown: [{{call: wipe}}]\n{cases}"
        ))
        .run("")
        .erred("the suite could not be set up");
    assert_eq!(ran.of_cases("status"), ["error", "error"]);
    assert_eq!(project.calls().pop(), Some("wipe".to_owned()));
    let ran = project
        .suite("teardown: [{call: fail}]\ntest_cases: [{test_id: a, steps: [{call: echo}]}]")
        .run("")
        .exits(2);
    assert_has(&ran.json["errors"].to_string(), "teardown step 1");
}

#[test]
fn each_turns_rows_into_cases() {
    let project = Project::new();
    let steps = "steps: [{call: echo, with: {a: '${a}'}, expect: [{path: $.data.a, lt: '${limit}'}]}]";
    project.suite(&format!(
        "test_cases:\n\
         - {{test_id: x, each: [{{a: 1, limit: 2}}, {{a: 3, limit: 2}}], {steps}}}\n\
         - {{test_id: 'y${{a}}', each: [{{a: 1, limit: 2}}], {steps}}}\n\
         - {{test_id: z, each: {{small: {{a: 1, limit: 2}}}}, {steps}}}"
    ));
    let ran = project.run("").failed("is 3, expected < 2");
    assert_eq!(ran.of_cases("test_id"), ["x[1]", "x[2]", "y1", "z[small]"]);
    assert_eq!(ran.of_cases("status"), ["passed", "failed", "passed", "passed"]);
    assert_eq!(project.run("--case x").exits(1).of_cases("test_id"), ["x[1]", "x[2]"]);
    assert_eq!(
        project.run("--case 'x[1]' --case 'z*'").passed().of_cases("test_id"),
        ["x[1]", "z[small]"]
    );
    project
        .case(&format!("each: [{{a: 1, limit: many}}], {steps}"))
        .run("")
        .refused("write a number");
}

#[test]
fn expect_log_sees_only_what_was_logged_during_the_step() {
    let sources = [
        ("stderr", "from: stderr"),
        ("notify", "from: notifications"),
        ("file", "file: app.log"),
    ];
    in_parallel(sources, |(stream, source)| {
        let project = Project::new();
        let log = |line: &str, test: &str| {
            format!("{{call: log, with: {{{stream}: {line}}}, expect_log: [{{{source}, {test}}}]}}")
        };
        project
            .steps(&format!(
                "{}, {}",
                log("first", "contains: first"),
                log("second", "matches: sec.nd, not_contains: first")
            ))
            .passed();
        project
            .steps(&log("first", "not_contains: first"))
            .failed("must not contain");
    });
    let project = Project::new();
    project
        .steps(
            "{call: log, with: {stderr: here}, expect_log: here}, \
             {call: log, with: {notify: there}, expect_log: [there]}",
        )
        .passed();
    project
        .steps("{call: log, with: {notify: here}, expect_log: [{from: stderr, contains: here}]}")
        .failed("the step's log does not contain");
}

#[test]
fn a_log_that_cannot_be_read_is_an_error_and_not_a_pass() {
    Site::start(&[])
        .project("")
        .steps("{call: echo, expect_log: [{from: stderr, not_contains: panic}]}")
        .erred("there is no log to read");
    Project::new()
        .steps("{call: echo, expect_log: [{file: none.log, not_contains: panic}]}")
        .erred("cannot read the log");
}

#[test]
fn a_service_runs_for_its_case_and_its_address_reaches_the_server() {
    let project = Project::empty().fixture(&[], "env: {API: '${api_url}'}");
    let service = format!(
        "services: {{api: {{command: ['{}', '--http=${{PORT}}'], url: 'http://127.0.0.1:${{PORT}}', \
         connection_timeout: 20}}}}",
        example("fixture")
    );
    let ran = project
        .case(&format!(
            "{service}, steps: [{{call: whoami, \
             expect: [{{path: $.data.env.API, equals: '${{api_url}}', contains: 127.0.0.1}}]}}, \
             {{run: 'echo ${{api_url}}'}}]"
        ))
        .run("")
        .passed();
    let address = ran.trial()["steps"][1]["result"]["stdout"]
        .as_str()
        .unwrap()
        .trim()
        .trim_start_matches("http://");
    assert_eq!(
        std::net::TcpStream::connect(address).unwrap_err().kind(),
        std::io::ErrorKind::ConnectionRefused
    );
    project
        .case(&format!(
            "{}, steps: [{{call: echo}}]",
            service.replace("--http", "--exit-at-start")
        ))
        .run("")
        .erred("the service `api` exited with status 7");
}

#[test]
fn a_log_check_sees_secrets_and_not_the_server_s_start() {
    let project = Project::empty()
        .fixture(&["--stderr-flood"], "")
        .env("DB_PASSWORD", "hunter2hunter2");
    project
        .steps("{call: log, with: {notify: '${DB_PASSWORD}'}, expect_log: [{not_contains: '${DB_PASSWORD}'}]}")
        .failed("[redacted]");
    project
        .steps("{call: echo, expect_log: [{not_contains: xxx}]}")
        .passed();
}

#[test]
fn a_list_in_a_variable_is_a_list_or_is_refused() {
    let project = Project::new();
    let step = "steps: [{list: tools, expect: [{path: '$.data[*].name', not_contains: '${bad}'}]}]";
    assert_eq!(
        project
            .case(&format!("each: [{{bad: [x, y]}}, {{bad: [x, wipe]}}], {step}"))
            .run("")
            .exits(1)
            .of_cases("status"),
        ["passed", "failed"]
    );
    project
        .case("each: [{bad: [wipe]}], user_message: Hi, expect_tools: {never: '${bad}'}")
        .run("")
        .refused("cannot take a list");
}

#[test]
fn a_call_does_not_pass_unchecked_when_its_tool_cannot_be_listed() {
    Project::empty()
        .fixture(&["--no-list"], "")
        .steps("{call: typed}")
        .failed("listing tools");
}
