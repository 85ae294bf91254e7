//! The generated GitHub workflow's steps, on a third-party server.

use serde_json::json;

use super::runner::{Job, Runner};
use crate::npm;
use crate::support::model::*;
use crate::support::*;

const SUITE: &str = "models: {agent: {model: openai/scripted, price: 1/1}}
test_cases:
- {test_id: chat, user_message: What do you know?, expect_tools: {called: [read_graph]}}
- {test_id: empty, steps: [{call: read_graph, expect: [{path: $.data.entities, equals: []}]}]}";
const KNOWN_FAILURE: &str = "\n- {test_id: known, steps: [{call: open_nodes}]}";

fn model() -> Model {
    Model::doing([call("read_graph", json!({}))])
}

fn commit(project: &Project) {
    let script = "git add . && git -c user.name=t -c user.email=t@example.com commit -qm change";
    project.shell(script).passed();
}

/// A repository with a pipeline that installs from a wheel, whose program leads to the binary under test.
fn repository(flags: &str) -> Project {
    let server = format!(
        "command: {}\nenv: {{MEMORY_FILE_PATH: '${{PWD}}/memory.jsonl'}}",
        npm("mcp-server-memory")
    );
    let project = Project::empty().server(&server);
    project.suite(SUITE);
    project.write("scripts/mcp-t", format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n"));
    project
        .shell("git init -q . && python3 -m zipfile -c mcp_t.whl scripts")
        .passed();
    project.mcp_t(&format!("ci-init --source mcp_t.whl {flags}")).passed();
    commit(&project);
    project
}

fn record(project: &Project) {
    let model = model();
    let url = &model.url;
    project
        .shell(&format!(
            "OPENAI_BASE_URL={url} '{BINARY}' run s fx --record recordings"
        ))
        .passed();
    commit(project);
}

fn runner<'a>(repository: &'a Project, storage: &'a Project) -> Runner<'a> {
    Runner {
        repository,
        context: &[],
        machine: &[],
        storage,
    }
}

#[track_caller]
fn assert_ends(job: &Job, failed: &[&str], logged: &str) {
    assert_eq!(job.failed, failed, "{}", job.log);
    assert_has(&job.log, logged);
}

#[test]
fn a_pull_request_replays_against_the_committed_baseline() {
    let project = repository("");
    let storage = Project::empty();
    let pull_request = || runner(&project, &storage).run("mcp-t");
    assert_ends(&pull_request(), &["test"], "there is no recording");

    record(&project);
    let job = pull_request();
    assert_ends(&job, &[], "2 passed (replayed)");
    assert_eq!(job.scanned, ["mcp-t-reports/test.sarif", "mcp-t-reports/audit.sarif"]);
    for ending in [".html", ".xml", ".sarif"] {
        assert_eq!(storage.files("mcp-t-reports", ending).len(), 2, "{ending}");
    }

    commit(project.suite(&format!("{SUITE}{KNOWN_FAILURE}")));
    assert_ends(&pull_request(), &["test"], "every failure counts");
    project
        .shell(&format!("'{BINARY}' run s fx --replay recordings"))
        .exits(1);
    project.mcp_t("baseline save main").passed();
    commit(&project);
    assert_ends(&pull_request(), &[], "1 forgiven");

    let entity = r#"{"type": "entity", "name": "left over", "entityType": "note", "observations": []}"#;
    commit(project.write("memory.jsonl", entity));
    assert_ends(&pull_request(), &["test"], "::error file=suites/s.yaml");
}

#[test]
fn only_the_scheduled_job_gets_the_key_and_it_fails_without_one() {
    let project = repository("--checks test");
    let storage = Project::empty();
    assert_ends(&runner(&project, &storage).run("live"), &["live"], "OPENAI_API_KEY");

    let model = model();
    let with_key = Runner {
        context: &[("secrets.OPENAI_API_KEY", "key-of-the-test")],
        machine: &[("OPENAI_BASE_URL", &model.url)],
        ..runner(&project, &storage)
    };
    assert_ends(&with_key.run("mcp-t"), &["test"], "there is no recording");
    assert!(model.seen("agent").is_empty());
    let job = with_key.run("live");
    assert_ends(&job, &[], "2 passed");
    assert_eq!(
        model.seen("agent")[0].headers["authorization"],
        "Bearer key-of-the-test"
    );
    assert_eq!(job.scanned, ["mcp-t-reports/live.sarif"]);
    assert_eq!(storage.files("mcp-t-live-reports", "").len(), 3);
    assert_eq!(
        project
            .read(".github/workflows/mcp-t.yml")
            .matches("secrets.OPENAI_API_KEY")
            .count(),
        1
    );
}

#[test]
fn the_verdict_of_shards_needs_them_all() {
    let project = repository("--checks test --shards 2");
    record(&project);
    let storage = Project::empty();
    for (shard, failed, logged) in [("1", &["test"][..], "missing: 2"), ("2", &[], "2 passed")] {
        let runner = Runner {
            context: &[("matrix.shard", shard)],
            ..runner(&project, &storage)
        };
        assert_ends(&runner.run("shard"), &[], "1 passed");
        assert_ends(&runner.run("mcp-t"), failed, logged);
    }
}

#[test]
fn a_build_is_cached_even_by_a_job_that_fails() {
    let project = repository("--checks test");
    let storage = Project::empty();
    let cargo = "#!/bin/sh\necho Compiling\ninstall -D scripts/mcp-t .mcp-t-install/bin/mcp-t\n";
    storage.write("bin/cargo", cargo).shell("chmod +x bin/cargo").passed();
    let path = format!("{}:{}", storage.path("bin").display(), std::env::var("PATH").unwrap());
    let url = format!("file://{}", project.path("").display());
    let runner = Runner {
        context: &[("vars.MCP_T_SOURCE", &url)],
        machine: &[("PATH", &path)],
        ..runner(&project, &storage)
    };
    assert_ends(&runner.run("mcp-t"), &["test"], "Compiling");
    let again = runner.run("mcp-t");
    assert_ends(&again, &["test"], "there is no recording");
    assert_lacks(&again.log, "Compiling");
    record(&project);
    assert_ends(&runner.run("mcp-t"), &[], "Compiling");
}

#[test]
fn a_server_starts_from_what_its_lock_file_installs() {
    let with_npm = r#"echo '{"scripts": {"build": "touch built"}}' > package.json; npm install --offline"#;
    let with_uv = r#"printf '[project]\nname = "s"\nversion = "1"\nrequires-python = ">=3"\n' > pyproject.toml
        printf 'version = 1\nrequires-python = ">=3"\n[[package]]\nname = "s"\nversion = "1"\nsource = { virtual = "." }\n' > uv.lock"#;
    let in_environment = "command -v python | grep -qF /.venv/";
    let kinds = [
        (with_npm, "test -f built"),
        (with_uv, in_environment),
        ("touch requirements.txt", in_environment),
    ];
    // pip has to find its index as it does on this machine.
    let of_pip: Vec<_> = std::env::vars().filter(|(name, _)| name.starts_with("PIP_")).collect();
    let machine: Vec<_> = of_pip.iter().map(|(name, value)| (&**name, &**value)).collect();
    for (make_lock_file, is_installed) in kinds {
        let project = repository("--checks test").server("command: sh server.sh");
        project.write("server.sh", format!("{is_installed} && exec mcp-t demo-server"));
        commit(project.case("steps: [{call: list_orders}]"));
        let storage = Project::empty();
        let runner = Runner {
            machine: &machine,
            ..runner(&project, &storage)
        };
        assert_ends(&runner.run("mcp-t"), &["test"], "1 error");

        project.shell(make_lock_file).passed();
        project
            .mcp_t("ci-init --force --checks test --source mcp_t.whl")
            .passed();
        commit(&project);
        assert_ends(&runner.run("mcp-t"), &[], "1 passed");
    }
}
