//! What `ci-init` writes, run by a shell.

mod installing;
mod readiness;

use serde_json::Value;

use crate::support::model::*;
use crate::support::*;

const CONVERSATIONS: &str = "models: {agent: {model: openai/scripted, price: '${PRICE:-1/1}'}}
test_cases: [{test_id: c, user_message: My orders?, expect_tools: {called: [list_orders]}}]";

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

/// What the shell gets in the pods of a Kubernetes Job.
fn script_of(job: &Value) -> String {
    let command = &job["spec"]["template"]["spec"]["containers"][0]["command"];
    command[2].as_str().unwrap().replace("$$", "$")
}

#[test]
fn the_shell_pipeline_runs_every_check_and_fails_with_any() {
    let project = with_binary_on_path();
    project
        .mcp_t("ci-init --platform shell --checks test,audit,score --fail-on Medium --min-score 50")
        .passed();
    sh(&project, "./mcp-t-ci.sh", &[("ITEM", "soup")]).exits(1);
    for name in [
        "test.xml",
        "test.html",
        "test.sarif",
        "audit.xml",
        "audit.sarif",
        "score.svg",
    ] {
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
    let in_pod = script_of(&job);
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
        ("--checks audit --max-cost 1", "--max-cost has no use"),
        ("--source mcp-t@0.1.0", "in no registry"),
        ("--source https://me:abcdefgh123@git.test/x", "secrets.MCP_T_SOURCE"),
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
#[ignore = "needs git; .ci/run runs it"]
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
fn every_platform_replays_without_a_model_and_runs_live_within_its_budget() {
    let project = with_binary_on_path();
    project.suite(CONVERSATIONS);
    for platform in ["shell", "gitlab", "kubernetes"] {
        project
            .mcp_t(&format!("ci-init --platform {platform} --checks test --max-cost 2"))
            .passed();
    }
    let gitlab = yaml(&project, ".gitlab-ci.yml");
    let of_gitlab = |job: &str| gitlab[job]["script"][0].as_str().unwrap().to_owned();
    let job = yaml(&project, "mcp-t-job.yaml");
    let cron_job = yaml(&project, "mcp-t-cronjob.yaml");
    let replaying = ["./mcp-t-ci.sh".to_owned(), of_gitlab("mcp-t"), script_of(&job)];
    let live = [
        "./mcp-t-ci.sh live".to_owned(),
        of_gitlab("mcp-t-live"),
        script_of(&cron_job["spec"]["jobTemplate"]),
    ];
    let model = Model::doing([call("list_orders", serde_json::json!({}))]);
    let with_model = [("OPENAI_BASE_URL", model.url.as_str())];

    for script in &replaying {
        assert_has(
            &sh(&project, script, &with_model).exits(2).stdout,
            "there is no recording",
        );
    }
    assert!(model.seen("agent").is_empty());
    sh(&project, "mcp-t run s fx --record recordings", &with_model).passed();
    for script in &replaying {
        assert_has(&sh(&project, script, &[]).passed().stdout, "(replayed)");
    }
    sh(&project, "./mcp-t-ci.sh lvie", &[]).refused("usage:");

    for script in &live {
        sh(&project, script, &[]).refused("OPENAI_API_KEY");
        for (price, code) in [("1/1", 0), ("999999/999999", 2)] {
            let model = Model::doing([call("list_orders", serde_json::json!({}))]);
            let ran = sh(&project, script, &[("OPENAI_BASE_URL", &model.url), ("PRICE", price)]).exits(code);
            assert_eq!(ran.stdout.contains("--max-cost"), code == 2, "{}", ran.stdout);
            assert!(!model.seen("agent").is_empty());
        }
    }
    assert_has(&project.read("mcp-t-ci.sh"), "--max-cost 2 ");
}

#[test]
fn a_baseline_forgives_what_it_knows_and_nothing_else() {
    let project = with_binary_on_path();
    project.suite(
        "test_cases: [{test_id: a, steps: [{call: create_order, with: {item: '${ITEM:-tea}'}}]}, \
         {test_id: known, steps: [{call: get_order, with: {id: x}}]}]",
    );
    project.mcp_t("ci-init --platform shell --checks test").passed();
    assert_has(
        &sh(&project, "./mcp-t-ci.sh", &[]).exits(1).stderr,
        "every failure counts",
    );
    project.mcp_t("baseline save main").passed();
    assert_has(&sh(&project, "./mcp-t-ci.sh", &[]).passed().stdout, "1 forgiven");
    sh(&project, "./mcp-t-ci.sh", &[("ITEM", "soup")]).exits(1);
}
