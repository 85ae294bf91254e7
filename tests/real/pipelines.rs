//! What mcp-t writes for other systems, checked by those systems' own tools and schemas.

mod runner;
mod workflow;

use crate::support::model::*;
use crate::support::*;
use crate::{installed, python};

fn check(project: &Project, program: &str, line: &str) -> Ran {
    Ran::of(project.command(program, line).spawn().unwrap())
}

#[test]
fn the_pipelines_pass_actionlint_shellcheck_and_their_schemas() {
    let project = Project::empty().server("command: node server.js");
    project.case("steps: [{list: tools}]").write("uv.lock", "");
    let actionlint = installed("tools/bin/actionlint");
    let shellcheck = installed("tools/bin/shellcheck");
    for flags in [
        "",
        "--shards 3 --source https://example.com/mcp-t.git",
        "--server \"node 'my server.js'\"",
    ] {
        for platform in ["github", "gitlab"] {
            project
                .mcp_t(&format!(
                    "ci-init --force --platform {platform} --checks test,compliance,audit,score --min-score 80 {flags}"
                ))
                .passed();
        }
        project
            .mcp_t(&format!("ci-init --force --platform kubernetes {flags}"))
            .passed();
        check(
            &project,
            &actionlint,
            &format!("-shellcheck {shellcheck} .github/workflows/mcp-t.yml"),
        )
        .passed();
        check(
            &project,
            &python("check-jsonschema"),
            "--builtin-schema vendor.gitlab-ci .gitlab-ci.yml",
        )
        .passed();
        let action = "--builtin-schema vendor.github-actions .github/actions/mcp-t/action.yml";
        check(&project, &python("check-jsonschema"), action).passed();
        check(
            &project,
            &python("kubernetes-validate"),
            "--strict mcp-t-job.yaml mcp-t-cronjob.yaml",
        )
        .passed();
    }
    project
        .mcp_t("ci-init --platform shell --checks test,audit,score --source ../mcp-t")
        .passed();
    check(&project, &shellcheck, "mcp-t-ci.sh").passed();
    project.write(
        "mcp-t-job.yaml",
        project.read("mcp-t-job.yaml").replace("restartPolicy", "restartPolice"),
    );
    assert_ne!(
        check(&project, &python("kubernetes-validate"), "--strict mcp-t-job.yaml").code,
        0
    );
}

#[test]
fn the_release_workflow_passes_actionlint() {
    check(
        &Project::empty(),
        &installed("tools/bin/actionlint"),
        &format!("'{ROOT}/.github/workflows/release.yml'"),
    )
    .passed();
}

#[test]
fn traces_fit_the_protocols_own_definitions() {
    let model = Model::doing([call("fail", serde_json::json!({}))]);
    let project = Project::new().with(&model);
    project
        .case("user_message: Hi, success_criteria: {text: Done, kind: words}, verify: [{call: echo}]")
        .run("--reporter otlp=traces.jsonl")
        .passed();
    assert_eq!(
        check(
            &project,
            &python("python"),
            &format!("{ROOT}/tests/real/read_traces.py traces.jsonl")
        )
        .passed()
        .stdout
        .trim(),
        "7"
    );
}
