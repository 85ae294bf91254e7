//! Each limit of docs/limits.md gives a clear refusal, under a cap on memory and time.

use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const RUN: &str = "run s fx --json";

fn with_fault(fault: &str, is_http: bool) -> Project {
    let program = example("unreliable");
    let server = match is_http {
        true => {
            json!({
                "command": [program, "${PORT}"],
                "url": "http://127.0.0.1:${PORT}/mcp",
                "headers": {"x-fault": fault},
            })
        }
        false => json!({"command": [program], "env": {"FAULT": fault, "API_TOKEN": "x".repeat(99)}}),
    };
    let project = Project::empty().server(&server.to_string());
    project.case("steps: [{call: look}]");
    project
}

#[test]
fn files_past_a_limit_are_refused() {
    let project = Project::new();
    let aliases: String = (1..30)
        .map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let step =
        |assertion: String| format!("test_cases: [{{test_id: c, steps: [{{call: echo, expect: [{assertion}]}}]}}]");
    for (suite, reason) in [
        (format!("# {}", "x".repeat(16 << 20)), "16 MiB"),
        (
            format!("x-deep: {}{}", "[".repeat(65), "]".repeat(65)),
            "more than 64 levels",
        ),
        (format!("x-deep: {}", "[".repeat(100_000)), "suites/s.yaml:3"),
        (
            format!("x-0: &a0 [x]\n{aliases}metadata: {{a: *a29}}"),
            "aliases expand to over 64 MiB",
        ),
        (
            format!(
                "test_cases: [{{test_id: c, steps: [{{call: echo}}], each: [{}]}}]",
                "{},".repeat(100_001)
            ),
            "100000",
        ),
        (
            step(format!("{{expression: '{}1 == 1'}}", "1 + ".repeat(100_000))),
            "over the limit of 20000",
        ),
        (
            step(format!("{{expression: '{}1 == 1'}}", "1+".repeat(9000))),
            "over the limit of 2000 operators",
        ),
        (
            step(format!("{{path: '${}', exists: true}}", "[?@".repeat(10_000))),
            "nest 8 deep",
        ),
        (step("{matches: '((a{1000}){1000}){1000}'}".to_owned()), "size limit"),
    ] {
        project.suite(&suite).capped(RUN).refused(reason);
    }
    project
        .write("deep.json", "[".repeat(100_000))
        .capped("run deep.json fx")
        .refused("deep.json:1");
    project.capped("run /dev/zero fx").exits(2);
}

#[test]
fn an_expression_cannot_use_up_the_memory() {
    let project = Project::new();
    for expression in [
        "('x' * 9999999999) == text",
        "([1] * 9999999999) | list == []",
        "range(99999999) | list == []",
    ] {
        let ran = project
            .case(&format!(
                "steps: [{{call: echo, expect: [{{expression: \"{expression}\"}}]}}]"
            ))
            .capped(RUN);
        assert!(
            matches!(ran.of_cases("status")[..], ["failed" | "error"]),
            "{expression}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_frame_past_the_limit_fails_the_call_on_every_transport() {
    for (fault, is_http) in [
        ("endless-frame 0", false),
        ("endless-frame 0", true),
        ("endless-frame 1", true),
    ] {
        with_fault(&format!("tools/call {fault}"), is_http)
            .capped(RUN)
            .failed("limit of 64 MiB");
    }
    with_fault("tools/call deep 0", false)
        .capped(RUN)
        .failed("recursion limit");
}

#[test]
fn a_list_past_a_limit_fails() {
    for (fault, reason) in [
        ("endless-pages", "1000 pages"),
        ("many-tools", "10000 tools"),
        ("large-pages", "64 MiB"),
    ] {
        with_fault(&format!("tools/list {fault} 0"), false)
            .capped(RUN)
            .failed(&format!("limit of {reason}"));
    }
    let ran = with_fault("tools/list many-tools 0", false).capped("run compliance fx --json");
    assert!(matches!(ran.code, 1 | 2), "{}", ran.stderr);
    assert_has(&ran.stdout, "limit of 10000 tools");
}

#[test]
fn only_the_end_of_stderr_is_kept() {
    // More than the cap on memory goes through.
    with_fault("tools/call loud 12000", false).capped(RUN).passed();
    let project = with_fault("tools/call loud 20", false);
    project
        .case("steps: [{call: look, expect_log: [{not_contains: fire}]}]")
        .capped(RUN)
        .erred("log");
}

#[test]
fn a_model_past_a_limit_is_cut_off() {
    let model = Model::new().agent([calls(&[("count", "{}"); 20_000])]);
    let project = Project::new().with(&model);
    project.case(CHAT).capped(RUN).failed("max_tool_calls");
    assert!(project.calls().len() <= 25);
    let model = Model::new().agent([Answer::Endless]);
    Project::new()
        .with(&model)
        .case(CHAT)
        .capped(&format!("{RUN} --model-retries 0"))
        .erred("limit of 32 MiB");
}

#[test]
fn a_low_limit_on_open_files_is_raised_for_the_cases_in_flight() {
    let project = Project::new();
    project.case("trials: 40, steps: [{call: sleep, with: {ms: 500}}]");
    project.under("ulimit -S -n 40", &format!("{RUN} --jobs 40")).passed();
}

#[test]
fn no_id_leads_a_file_out_of_its_folder() {
    let model = Model::new();
    let outer = Project::empty();
    let project = Project::new().with(&model);
    let outside = outer.path("escaped").display().to_string();
    for id in [
        format!("../../../../../../../..{outside}"),
        outside,
        "..".to_owned(),
        r"..\..\x".to_owned(),
    ] {
        let case = json!({
            "test_id": id,
            "steps": [{"say": "Hi"}, {"call": "echo", "expect": [{"snapshot": id}]}],
            "success_criteria": "Done",
        });
        project.write(
            "suites/s.json",
            json!({"suite_id": id, "name": "S", "test_cases": [case]}).to_string(),
        );
        project.run("--update-snapshots --record tapes").passed();
        for line in [
            "label latest ID pass",
            "baseline save ID",
            "pin latest ID --id ID",
            "generate fx --no-model --id ID",
            "record delete ID",
        ] {
            // It may take the id or refuse it, as long as it knows the command.
            let ran = project.mcp_t(&line.replace("ID", &shlex::try_quote(&id).unwrap()));
            assert!(!ran.stderr.contains("Usage:"), "{}", ran.stderr);
        }
        let names = |project: &Project| {
            let entries = std::fs::read_dir(project.path("")).unwrap().flatten();
            entries
                .map(|entry| entry.file_name().display().to_string())
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(Vec::from_iter(names(&outer)), [""; 0]);
        assert_eq!(
            Vec::from_iter(names(&project)),
            ["frames.jsonl", "servers", "suites", "tapes", "test_results"]
        );
    }
}
