use crate::support::*;

#[test]
fn clean_prunes_old_runs_and_never_a_baseline() {
    let project = Project::new();
    project.case("steps: [{call: echo}]").run("--trace").passed();
    project.mcp_t("baseline save main").passed();
    let newest = project.run("").passed().json["run_id"].clone();
    assert_eq!(
        project.mcp_t("clean --keep 1 --dry-run --json").passed().json["files"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(project.mcp_t("clean --keep 1 --json").passed().json["deleted"], 1);
    assert_eq!(std::fs::read_dir(project.path("test_results/runs")).unwrap().count(), 2);
    assert_eq!(project.mcp_t("show run --json").passed().json["run_id"], newest);
    project.mcp_t("compare --baseline main").passed();
}

#[test]
fn failed_reruns_the_last_failures_with_what_they_need() {
    let project = Project::new();
    project.suite(
        "lock: l\n\
         test_cases:\n\
         - {test_id: maker, export: n, steps: [{call: count, save: {n: $.data}}]}\n\
         - {test_id: fine, steps: [{call: echo}]}\n\
         - {test_id: broken, steps: [{call: '${TOOL}', with: {n: '${n}'}}]}",
    );
    project.run("--failed --var TOOL=fail").refused("needs an earlier run");
    project.run("--var TOOL=fail").exits(1);
    assert_eq!(
        project.mcp_t("run --failed --json").exits(1).of_cases("test_id"),
        ["maker", "broken"]
    );
    assert_eq!(
        project.run("--failed --var TOOL=echo").passed().of_cases("test_id"),
        ["maker", "broken"]
    );
    project.mcp_t("run --failed").refused("nothing to run again");
}

#[test]
fn watch_reruns_on_a_change_and_not_on_what_the_run_wrote() {
    let project = Project::new();
    let watching = project.case("steps: [{call: echo}]").start("run s fx --watch");
    let runs = || project.files("test_results/runs", ".md").len();
    wait_until(|| runs() == 1);
    std::thread::sleep(std::time::Duration::from_millis(1200));
    project.case("steps: [{call: count}]");
    wait_until(|| runs() == 2);
    project.write("src/server.py", "changed");
    wait_until(|| runs() == 3);
    signal(&watching, "-INT");
    assert_eq!(Ran::of(watching).code, 130);
    assert_eq!(project.calls(), ["echo", "count", "count"]);
}

#[test]
fn the_newest_run_is_found_whatever_the_time_zone_and_whatever_lies_beside_it() {
    let project = Project::new().env("TZ", "EAST-12");
    project
        .case("steps: [{call: echo}]")
        .run("--reporter json=test_results/runs/release.json")
        .passed();
    let project = project.env("TZ", "UTC0");
    let newest = project.write("test_results/runs/mine.json", "{}").run("").passed().json["run_id"].clone();
    assert_eq!(project.mcp_t("clean --keep 1 --json").passed().json["deleted"], 1);
    assert_eq!(project.mcp_t("show run --json").passed().json["run_id"], newest);
    project.mcp_t("clean --keep 0").passed();
    assert_eq!(std::fs::read_dir(project.path("test_results/runs")).unwrap().count(), 2);
}

#[test]
fn failed_remembers_past_a_narrower_run_and_takes_up_what_was_cut_off() {
    let project = Project::new();
    project.suite(
        "test_cases: [{test_id: a, steps: [{call: echo}]}, {test_id: b, steps: [{call: fail}]}, \
         {test_id: c, steps: [{call: echo}]}]",
    );
    project.run("-j1 --fail-fast").exits(1);
    project.run("--case a").passed();
    assert_eq!(project.run("--failed").exits(1).of_cases("test_id"), ["b", "c"]);
}
