use serde_json::Value;

use crate::support::*;

fn with_binary_on_path() -> Project {
    let project = Project::empty()
        .server("command: mcp-t demo-server")
        .env("PATH", &path_with_binary());
    project.case("steps: [{call: create_order, with: {item: '${ITEM:-tea}'}}]");
    project
}

fn sh(project: &Project, script: &str, env: &[(&str, &str)]) -> Ran {
    project.write("script", script);
    Ran::of(
        project
            .command("sh", "-eu script")
            .envs(env.iter().copied())
            .spawn()
            .unwrap(),
    )
}

fn yaml(project: &Project, name: &str) -> Value {
    serde_saphyr::from_str(&project.read(name)).unwrap()
}

#[test]
fn the_shell_pipeline_runs_every_check_and_fails_with_any() {
    let project = with_binary_on_path();
    project
        .mcp_t("ci-init --platform shell --checks test,audit,score --fail-on Medium --min-score 50")
        .passed();
    sh(&project, "./mcp-t-ci.sh", &[("ITEM", "soup")]).exits(1);
    for name in ["test.xml", "test.html", "audit.xml", "score.svg"] {
        assert!(project.path(&format!("mcp-t-reports/{name}")).exists(), "{name}");
    }
    sh(&project, "./mcp-t-ci.sh", &[]).passed();
    assert_has(&project.read("mcp-t-ci.sh"), "mcp-t audit fx --fail-on medium");
    project.mcp_t("ci-init --platform shell").refused("already exists");
    project
        .mcp_t("ci-init --platform shell --checks score --min-score 100 --force --server demo")
        .passed();
    sh(&project, "./mcp-t-ci.sh", &[]).exits(1);
}

#[test]
fn mcp_t_is_installed_from_the_source_that_is_set() {
    let project = with_binary_on_path();
    project
        .mcp_t("ci-init --platform shell --checks test --source 'vendor/mcp t'")
        .passed();
    let installed = |source| {
        sh(
            &project,
            "cargo() { echo \"cargo $*\"; }\n. ./mcp-t-ci.sh",
            &[("MCP_T_SOURCE", source)],
        )
        .passed()
        .stdout
    };
    assert_has(&installed(""), "cargo install --locked --path vendor/mcp t\n");
    assert_has(&installed("file:///repo#abc"), "--git file:///repo --rev abc mcp-t\n");
    assert_has(&installed("mcp-t@0.1.0"), "cargo install --locked mcp-t@0.1.0\n");
}

#[test]
fn each_engine_takes_the_shard_from_its_own_variable() {
    let project = with_binary_on_path();
    project.suite(
        "test_cases: [{test_id: a, steps: [{call: list_orders}]}, \
         {test_id: b, steps: [{call: get_order, with: {id: x}}]}]",
    );
    for platform in ["github", "gitlab", "kubernetes"] {
        project
            .mcp_t(&format!("ci-init --platform {platform} --checks test --shards 3"))
            .passed();
    }
    let github = yaml(&project, ".github/workflows/mcp-t.yml");
    let gitlab = yaml(&project, ".gitlab-ci.yml");
    let job = yaml(&project, "mcp-t-job.yaml");
    assert_eq!(
        [
            &github["jobs"]["shard"]["strategy"]["matrix"]["shard"][2],
            &gitlab["mcp-t-shard"]["parallel"],
            &job["spec"]["completions"]
        ],
        [3; 3]
    );
    let in_pod = job["spec"]["template"]["spec"]["containers"][0]["command"][2]
        .as_str()
        .unwrap()
        .replace("$$", "$")
        .replace("/shards", "mcp-t-shards");
    sh(
        &project,
        github["jobs"]["shard"]["steps"][2]["run"].as_str().unwrap(),
        &[("SHARD", "1")],
    )
    .passed();
    sh(
        &project,
        gitlab["mcp-t-shard"]["script"][0].as_str().unwrap(),
        &[("CI_NODE_INDEX", "2")],
    )
    .passed();
    let merge = || sh(&project, gitlab["mcp-t"]["script"][0].as_str().unwrap(), &[]);
    merge().refused("these are missing: 3");
    sh(&project, &in_pod, &[("JOB_COMPLETION_INDEX", "2")]).passed();
    assert_has(&merge().exits(1).stdout, "1 passed, 1 failed");
}

#[test]
fn what_would_not_work_or_would_leak_is_refused() {
    let project = with_binary_on_path();
    for (flags, why) in [
        ("--checks test --min-score 5", "--min-score has no use"),
        ("--platform shell --shards 2", "--shards needs"),
        ("--server 'run --token=abcdefgh123'", "holds a secret"),
        ("--source 'x${{ secrets.KEY }}'", "cannot start with"),
        ("--suite missing", "missing"),
        ("--pre-commit", "needs a git repository"),
    ] {
        project.mcp_t(&format!("ci-init {flags}")).refused(why);
    }
    assert!(!project.path(".github").exists());
    Project::empty().mcp_t("ci-init").refused("there is no suite here");
}

#[cfg(unix)]
#[test]
fn the_wizard_writes_a_pipeline_and_a_hook_that_stops_a_commit() {
    let project = with_binary_on_path();
    sh(
        &project,
        "git init -q . && git config user.name t && git config user.email t@example.com",
        &[],
    )
    .passed();
    let mut terminal = project.on_terminal("ci-init");
    terminal
        .answer("Where does it run?", "")
        .answer("What does it check?", "")
        .answer("lowest score", "")
        .answer("git URL", "")
        .answer("before each commit", terminal::DOWN)
        .answer("Which server?", "");
    terminal.ends("Next:", 0);
    assert_has(&project.read(".github/workflows/mcp-t.yml"), "--min-score 70");
    sh(&project, "git commit --allow-empty -m no", &[("ITEM", "soup")]).exits(1);
    sh(&project, "git commit --allow-empty -m yes", &[]).passed();
}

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
