//! A pipeline's files for each platform.

use std::path::Path;

use serde_json::Value;

use super::commands::{IMAGE_WITH_RUST, INSTALL, LIVE, Pipeline, REPORTS};
use super::{github, gitlab, kubernetes};
use crate::suite::file::{Problems, to_yaml};
use crate::util::text;

const SCRIPT: &str = "mcp-t-ci.sh";
const CHECKS: &str = "# Tests the MCP server. Conversations are replayed, so this needs no key.\n";
const LIVE_RUN: &str = "# The live job asks real models, on a schedule and within a budget.\n";
const SETUP: &str = "# Add here whatever else the server needs in order to start.\n";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Platform {
    Github,
    Gitlab,
    Shell,
    #[value(alias = "k8s")]
    Kubernetes,
}

impl Platform {
    /// The file in which jobs are set up.
    pub fn setup_path(self) -> &'static str {
        match self {
            Self::Github => github::ACTION,
            Self::Gitlab => gitlab::PIPELINE,
            Self::Shell => SCRIPT,
            Self::Kubernetes => kubernetes::JOB,
        }
    }

    pub(super) fn checks_out_afresh(self) -> bool {
        matches!(self, Self::Github | Self::Gitlab)
    }

    /// Each file's path and text.
    pub(super) fn render(self, pipeline: &Pipeline) -> Result<Vec<(&'static str, String)>, Problems> {
        let live = if pipeline.runs_suite() { LIVE_RUN } else { "" };
        let image = image(pipeline);
        Ok(match self {
            Self::Github => vec![
                (github::WORKFLOW, yaml(&[CHECKS, live], &github::workflow(pipeline))?),
                (github::ACTION, yaml(&[SETUP], &github::action(pipeline))?),
            ],
            Self::Gitlab => {
                let jobs = gitlab::jobs(pipeline, image);
                vec![(gitlab::PIPELINE, yaml(&[CHECKS, live, SETUP], &jobs)?)]
            }
            Self::Kubernetes => {
                let job = kubernetes::job(pipeline, image);
                let cron_job = kubernetes::cron_job(pipeline, image);
                vec![
                    (kubernetes::JOB, yaml(&[CHECKS, SETUP], &job)?),
                    (kubernetes::CRON_JOB, yaml(&[live, SETUP], &cron_job)?),
                ]
            }
            Self::Shell => vec![(SCRIPT, shell(pipeline))],
        })
    }
}

fn yaml(comments: &[&str], document: &Value) -> Result<String, Problems> {
    Ok(comments.concat() + &to_yaml(document)?)
}

/// A built package needs no Rust, which leaves the image free to be the one that the server needs.
fn image(pipeline: &Pipeline) -> &'static str {
    let source = pipeline.source.as_deref().unwrap_or_default();
    let file = source.split('?').next().unwrap_or_default();
    let is_package = [".whl", ".tar.gz", ".tgz"].iter().any(|ending| file.ends_with(ending));
    let has = |name: &str| Path::new(name).exists();
    if is_package && has("package.json") {
        "node:24"
    } else if is_package && (has("pyproject.toml") || has("requirements.txt")) {
        "python:3.14"
    } else {
        IMAGE_WITH_RUST
    }
}

fn shell(pipeline: &Pipeline) -> String {
    let mut script = format!("#!/bin/sh\n{CHECKS}# Reports go to {REPORTS}/.\nset -eu\n");
    script += &if pipeline.runs_suite() {
        format!("case $* in \"\" | {LIVE}) ;; *) echo \"usage: $0 [{LIVE}]\" >&2; exit 2 ;; esac\n")
    } else {
        "[ $# = 0 ] || { echo \"usage: $0\" >&2; exit 2; }\n".to_owned()
    };
    if let Some(source) = pipeline.source.as_deref() {
        script += &format!(
            "[ -n \"${{MCP_T_SOURCE:-}}\" ] || MCP_T_SOURCE={}\n",
            text::shell_line([source])
        );
    }
    script += &format!("\n{INSTALL}\n{SETUP}\n");
    if pipeline.runs_suite() {
        let live = textwrap::indent(&pipeline.live_script(), "  ");
        script += &format!("{LIVE_RUN}if [ \"$*\" = {LIVE} ]; then\n{live}  exit\nfi\n\n");
    }
    script + &pipeline.script()
}
