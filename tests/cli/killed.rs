//! What a run leaves behind when it is killed, and how it is finished.

use serde_json::json;

use crate::support::*;

#[cfg(target_os = "linux")]
fn is_running(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", id.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[cfg(target_os = "linux")]
#[test]
fn no_server_service_or_step_outlives_a_kill() {
    let port = closed_port().rsplit(':').next().unwrap().to_owned();
    let project = Project::empty().server(&format!("command: sh server.sh\nurl: http://127.0.0.1:{port}/mcp"));
    project.write(
        "server.sh",
        format!("echo $$ > server.pid; exec {} --http={port}", example("fixture")),
    );
    project.write("service.sh", "trap '' TERM; echo $$ > service.pid; exec sleep 100");
    project.write(
        "step.sh",
        "test -e step.pid && exit
        sleep 100 & echo $! > child.pid
        setsid sh -c 'echo $$ > detached.pid; exec sleep 100' &
        echo $$ > step.pid; wait",
    );
    project.suite(
        "services: {helper: {command: sh service.sh}}
test_cases:
- {test_id: a, steps: [{call: echo}]}
- {test_id: b, steps: [{call: echo}, {run: sh step.sh}]}",
    );
    let running = project.start("run s fx -j1");
    let files = ["server.pid", "service.pid", "step.pid", "child.pid", "detached.pid"];
    wait_until(|| files.iter().all(|file| project.read_so_far(file).ends_with('\n')));
    let ids = files.map(|file| project.read(file));
    assert!(ids.iter().all(|id| is_running(id)));

    signal(&running, "-KILL");
    Ran::of(running);
    assert_eq!(
        project.mcp_t("run --resume latest --json").passed().of_cases("status"),
        ["passed", "passed"]
    );
    wait_until(|| !ids.iter().any(|id| is_running(id)));
}

#[test]
fn trials_that_erred_for_a_taken_port_are_made_by_the_next_resume() {
    let holder = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let project = Project::empty().fixture(
        &[&format!("--http={port}")],
        &format!("url: http://127.0.0.1:{port}/mcp"),
    );
    project.suite("teardown: [{call: echo}]\ntest_cases: [{test_id: a, trials: 2, steps: [{call: count}]}]");
    let first = project.run("").erred("already listens");
    assert_has(&first.json["errors"].to_string(), "already listens");
    drop(holder);
    let resumed = project.mcp_t("run --resume latest --json").passed();
    assert_eq!(resumed.json["run_id"], first.json["run_id"]);
    assert_eq!(resumed.json["results"][0]["trial_counts"]["passed"], 2);
}

#[test]
fn a_resume_does_not_try_a_failure_again() {
    let project = Project::new();
    project.steps("{call: fail}").exits(1);
    project.mcp_t("run --resume latest").exits(1);
    assert_eq!(project.calls(), ["fail"]);
}

#[test]
fn a_resume_keeps_to_the_selected_cases() {
    let project = Project::new();
    project.suite(
        "test_cases:
- {test_id: a, steps: [{call: count}]}
- {test_id: b, tags: [slow], steps: [{call: fail}]}
- {test_id: c, steps: [{call: count}]}",
    );
    project.run("").exits(1);
    for selection in ["--failed", "--case b", "--tag slow"] {
        for resume in ["run --resume latest --json", "run s fx --resume latest --json"] {
            project.run(selection).exits(1);
            for _ in 0..2 {
                assert_eq!(
                    project.mcp_t(resume).exits(1).of_cases("test_id"),
                    ["b"],
                    "{selection}, {resume}"
                );
            }
        }
    }
    assert_eq!(project.calls().iter().filter(|tool| *tool == "count").count(), 2);
    project.run("--resume latest --case a").refused("has the case `b`");
}

#[test]
fn a_resume_keeps_to_the_selected_checks() {
    let project = Project::empty().server("command: sh server.sh");
    project
        .write("server.sh", "exit 1")
        .mcp_t("run compliance fx --check TOOL-5")
        .exits(2);
    project.write("server.sh", format!("exec {}", example("specimen")));
    let resumed = project.mcp_t("run compliance fx --resume latest --json").passed().json;
    let results = resumed["results"].as_array().unwrap();
    let checks = results
        .iter()
        .filter_map(|result| result["checks"].as_array())
        .flatten();
    assert_eq!(checks.map(|check| &check["id"]).collect::<Vec<_>>(), ["TOOL-5"]);
}

/// Makes a run of the cases `a` and `b`, and gives the lines that its journal had.
fn journal_lines(project: &Project) -> Vec<String> {
    project.suite("test_cases: [{test_id: a, steps: [{call: echo}]}, {test_id: b, steps: [{call: count}]}]");
    let mut run = project.run("-j1").passed().json;
    let results = run.as_object_mut().unwrap().remove("results").unwrap();
    run["state"] = json!("unfinished");
    vec![run.to_string(), results[0].to_string(), results[1].to_string()]
}

#[test]
fn a_damaged_line_is_reported_by_each_reader_and_made_again() {
    let project = Project::new();
    let lines = journal_lines(&project);
    project.write(
        "cut.jsonl",
        format!("{}\n{}\n{}\n", lines[0], &lines[1][..40], lines[2]),
    );
    assert_has(
        &project.mcp_t("show run cut.jsonl").exits(2).stdout,
        "line 2 of its file is damaged",
    );
    let shown = project.mcp_t("show run cut.jsonl --json").exits(2);
    assert_eq!(shown.of_cases("test_id"), ["b"]);
    assert_has(&shown.json["errors"].to_string(), "line 2");
    for reader in [
        "report cut.jsonl",
        "compare latest cut.jsonl",
        "pin cut.jsonl b",
        "judge cut.jsonl",
    ] {
        project.mcp_t(reader).refused("line 2 of its file is damaged");
    }
    let resumed = project.mcp_t("run --resume cut.jsonl --json").passed();
    assert_has(&resumed.stderr, "1 damaged line");
    assert_eq!(project.calls(), ["echo", "count", "echo"]);
}

#[test]
fn a_last_line_that_is_cut_inside_a_character_is_no_damage() {
    let project = Project::new();
    let lines = journal_lines(&project);
    let whole = format!("{}\n{}\n{{\"test_id\": \"é", lines[0], lines[1]);
    project.write("cut.jsonl", &whole.as_bytes()[..whole.len() - 1]);
    assert_eq!(
        project.mcp_t("show run cut.jsonl --json").passed().of_cases("test_id"),
        ["a"]
    );
}

#[test]
fn a_search_of_the_stored_runs_names_one_that_it_cannot_read() {
    let project = Project::new();
    project.steps("{call: fail}").exits(1);
    project.write(
        "test_results/runs/2999-01-01_00-00-00-000_broken.json",
        r#"{"run_id": "b", "timestamp": "2999-01-01T00:00:00Z""#,
    );
    for (line, code) in [("run s fx --failed", 1), ("coverage s fx", 0), ("explain TOOL-5", 0)] {
        assert_has(&project.mcp_t(line).exits(code).stderr, "Left out: cannot read the run");
    }
}
