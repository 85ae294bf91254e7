//! mcp-autotest folders.

use serde_json::{Value, json};

use super::{assert_as_named, run_both};
use crate::support::*;

const INITIALIZE: &str = "{jsonrpc: '2.0', id: 1, method: initialize, \
                          params: {protocolVersion: '2024-11-05', capabilities: {}, \
                          clientInfo: {name: theirs, version: '1'}}}";

fn call(id: u32, tool: &str, arguments: &str) -> String {
    format!("{{jsonrpc: '2.0', id: {id}, method: tools/call, params: {{name: {tool}, arguments: {arguments}}}}}")
}

fn text(id: u32, text: &str) -> String {
    format!("{{id: {id}, result: {{content: [{{text: {text}}}]}}}}")
}

fn folder(project: &Project, name: &str, cases: &[String]) {
    project.write(&format!("testdata/{name}_test.yaml"), cases.join("\n---\n"));
}

#[test]
fn values_and_patterns_match_by_type() {
    let sent = call(
        1,
        "reply",
        "{n: 1000000, s: '1', t: Größe a/b 42, list: [1, {a: 1, b: 2}], none: null, q: {$regex: '{.{'}}",
    );
    let expected = [
        ("passed", r"n: 1000000.0, list: [1, {a: 1}], none: null"),
        ("passed", r"t: !!re '\d+'"),
        ("passed", r#"t: !!ere "Größe a\\/b /[0-9]+/""#),
        ("passed", "t: !!re GRÖ"),
        ("passed", "list: [&one 1, {a: *one}]"),
        ("failed", "list: [&one 1, {b: *one}]"),
        ("failed", "s: 1"),
        ("failed", "n: !!re '1'"),
        ("failed", "list: [1]"),
        ("failed", "gone: null"),
        ("failed", "t: !!ere 'Gr.ße /a/'"),
        ("failed", "t: !!ere 'none/x|42/'"),
        ("failed", "t: {$regex: a}"),
        ("passed", r"q: {$regex: !!re '\Q{.\E{'}"),
    ];
    let case = |(number, (status, keys)): (usize, &(&str, &str))| {
        format!("case: {number} {status}\nin: {sent}\nout: {{jsonrpc: '2.0', id: 1, result: {{{keys}}}}}")
    };
    for project in [Project::new(), Project::empty().http_fixture(&[], "")] {
        folder(
            &project,
            "a",
            &expected.iter().enumerate().map(case).collect::<Vec<_>>(),
        );
        project.write("testdata/seed.yaml", "rows: []");
        let ran = run_both(&project, "testdata", "fx");
        assert_as_named(&ran);
        assert_has(ran.of_cases("message")[6], "at $.result.s: expected 1, got \"1\"");
        assert_has(ran.of_cases("message")[6], "testdata/a_test.yaml:27");
        let warned = |index: usize| {
            ran.json["results"][index]
                .to_string()
                .contains("only if letter case is ignored")
        };
        assert!(warned(3));
        assert!(!warned(1));
    }
}

#[test]
fn messages_pair_by_id_and_order_across_cases_and_files() {
    let slow = call(1, "sleep", "{ms: 100}");
    let progress = "{method: notifications/progress, params: {progress: 0}}";
    let first = [
        format!("case: no out passed\nin: {}", call(1, "count", "{}")),
        format!(
            "case: by id passed\nin_a: {slow}\nin_b: {}\nout_a: {}\nout_b: {}",
            call(2, "count", "{}"),
            text(1, "awake"),
            text(2, "'2'")
        ),
        format!(
            "case: notice passed\nin: {slow}\nout_1: {progress}\nout_2: {}",
            text(1, "awake")
        ),
        format!(
            "case: error passed\nin: {}\nout: {{error: {{code: -32602}}}}",
            call(1, "gone", "{}")
        ),
        format!("case: other id failed\nin: {}\nout: {{id: 2}}", call(1, "echo", "{}")),
        format!(
            "case: one too many failed\nin: {}\nout_1: {{id: 1}}\nout_2: {{id: 2}}",
            call(1, "echo", "{}")
        ),
        format!(
            "case: asks passed\nin: {}\nout: {{id: 9, method: roots/list}}",
            call(9, "ask", "{method: roots/list}")
        ),
        format!(
            "case: answers passed\nin: {{jsonrpc: '2.0', id: 9, result: {{roots: []}}}}\nout: {}",
            text(9, "!!re roots")
        ),
    ];
    in_parallel([Project::new(), Project::empty().http_fixture(&[], "")], |project| {
        folder(&project, "a", &first);
        let second = format!(
            "case: shares the server passed\nin: {}\nout: {}",
            call(1, "count", "{}"),
            text(1, "'3'")
        );
        folder(&project, "b", &[second]);
        assert_as_named(&project.mcp_t("run testdata fx --json --jobs 4"));
    });
}

#[test]
fn the_session_is_opened_unless_the_file_does_so() {
    let names = |project: &Project| -> Vec<Value> {
        let openings = project
            .frames()
            .into_iter()
            .filter(|frame| frame["method"] == "initialize");
        openings
            .map(|frame| frame["params"]["clientInfo"]["name"].clone())
            .collect()
    };
    let list = "in: {jsonrpc: '2.0', id: 1, method: tools/list}\nout: {result: {}}".to_owned();
    let own = format!(
        "in: {INITIALIZE}\n\
         in_2: {{jsonrpc: '2.0', method: notifications/initialized}}\n\
         out: {{result: {{protocolVersion: '2024-11-05'}}}}"
    );
    for project in [Project::new(), Project::empty().http_fixture(&[], "")] {
        folder(&project, "b", &[own.clone(), list.clone()]);
        project.mcp_t("test --server fx").passed();
        assert_eq!(names(&project), ["theirs"]);
        folder(&project, "a", std::slice::from_ref(&list));
        run_both(&project, "testdata", "fx").passed();
        assert_eq!(names(&project)[1..3], [json!("mcp-t"), json!("theirs")]);
    }
}

#[test]
fn a_batch_is_sent_as_one() {
    let batch = "in: [{jsonrpc: '2.0', id: 1, method: tools/list}, \
                 {jsonrpc: '2.0', id: 2, method: prompts/list}]\n\
                 out_2: {id: 2, result: {prompts: [{}]}}\n\
                 out_1: {id: 1, result: {}}";
    for (flag, code) in [("", 0), ("--break=RPC-11", 1)] {
        let project = crate::compliance::specimen(crate::compliance::Over::Stdio, &[flag], "");
        folder(&project, "a", &[batch.to_owned()]);
        run_both(&project, "testdata", "fx").exits(code);
    }
}

#[test]
fn silence_a_crash_and_a_server_that_is_down_never_pass() {
    let project = Project::empty().fixture(&[], "tool_timeout: 1");
    let cases = [("sleep", "failed"), ("crash", "failed"), ("echo", "error")];
    folder(
        &project,
        "a",
        &cases.map(|(tool, status)| format!("case: {tool} {status}\nin: {}", call(1, tool, "{}"))),
    );
    assert_as_named(&project.mcp_t("run testdata fx --json"));
    folder(&project, "a", &[format!("in: {INITIALIZE}")]);
    project
        .mcp_t(&format!("run testdata {} --json", closed_port()))
        .erred("cannot connect");
}

#[test]
fn a_command_can_serve_the_url() {
    let project = Project::empty();
    let origin = closed_port();
    folder(
        &project,
        "a",
        &[format!("in: {}\nout: {}", call(1, "count", "{}"), text(1, "'1'"))],
    );
    project
        .mcp_t(&format!(
            "run testdata -u {origin}/mcp -- {} --http={}",
            example("fixture"),
            origin.rsplit(':').next().unwrap()
        ))
        .passed();
}

#[test]
fn what_would_be_ignored_is_refused() {
    let project = Project::new();
    for (case, cause) in [
        ("case: a\nin: {}\nouput: {}", "`ouput` would be ignored"),
        ("case: a", "sends nothing"),
        ("in: {a: !!re b}", "cannot be sent"),
        ("in: {}\nout: {a: !!ere 'a/b'}", "not closed"),
        ("in: {}\nout: {a: !!re '('}", "not a valid regular expression"),
        ("case: a\nin: {", "not valid YAML"),
    ] {
        folder(&project, "a", &[case.to_owned()]);
        project.mcp_t("run testdata fx").refused(cause);
    }
    std::fs::remove_file(project.path("testdata/a_test.yaml")).unwrap();
    project.mcp_t("run testdata fx").refused("holds no");
}
