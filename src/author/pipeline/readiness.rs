//! What a project still lacks for its pipeline to pass, and what has to be committed with it.

use std::fmt;
use std::path::Path;

use super::commands::{BASELINE, Pipeline};
use super::git;
use super::platform::Platform;
use crate::suite::Suite;
use crate::util::{files, text};

const USUAL_RECORDINGS: [&str; 2] = ["recordings", "suites/recordings"];

pub enum Lack {
    Recordings {
        suites: Vec<String>,
        command: String,
    },
    Baseline,
    Source,
    OwnServer,
    /// Something that the pipeline reads would not be in a checkout.
    Ignored(String),
    OutsideProject(String),
    RepositoryRoot,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Recordings { suites, command } => write!(
                f,
                "The pipeline fails until these suites are recorded: {}. Run `{command}`, and commit the folder.",
                suites.join(", ")
            ),
            Self::Baseline => write!(
                f,
                "With no baseline, every failure counts. To forgive known ones, run `mcp-t baseline save main`, \
                 and commit {BASELINE}."
            ),
            Self::Source => write!(
                f,
                "Set the variable MCP_T_SOURCE to a package, git URL or folder of mcp-t, or pass --source."
            ),
            Self::OwnServer => write!(
                f,
                "The pipeline would test the demo server, not yours. Name yours with --server."
            ),
            Self::Ignored(path) => write!(
                f,
                "Git ignores {path}, which the pipeline needs; `git check-ignore -v` names the rule."
            ),
            Self::OutsideProject(path) => write!(f, "{path} is outside the project, so a checkout will not have it."),
            Self::RepositoryRoot => write!(
                f,
                "A pipeline is read only at the repository's root, so run ci-init there, with --suite."
            ),
        }
    }
}

fn recordings_of(suite: &Suite, folder: &str) -> String {
    format!("{folder}/{}", text::file_name(&suite.id))
}

/// The folder that has these suites' recordings, or is to get them.
pub(super) fn recordings_folder(suites: &[Suite]) -> &'static str {
    let is_in_use = |folder: &&str| {
        suites
            .iter()
            .any(|suite| Path::new(&recordings_of(suite, folder)).is_dir())
    };
    USUAL_RECORDINGS
        .into_iter()
        .find(is_in_use)
        .unwrap_or(USUAL_RECORDINGS[0])
}

fn with_conversations(suites: &[Suite]) -> impl Iterator<Item = &Suite> {
    suites.iter().filter(|suite| {
        let mut cases = suite.cases.iter().filter(|case| case.common.skip.is_none());
        cases.any(|case| !case.roles().is_empty())
    })
}

/// The project's files and folders that the pipeline reads, whether they exist yet or not.
pub(super) fn inputs(pipeline: &Pipeline, suites: &[Suite]) -> Vec<String> {
    let mut paths = Vec::new();
    if pipeline.runs_suite() {
        paths.extend(with_conversations(suites).map(|suite| recordings_of(suite, pipeline.recordings)));
        paths.push(BASELINE.to_owned());
    }
    paths
}

/// `suites` are those that the pipeline runs.
pub(super) fn lacks(pipeline: &Pipeline, platform: Platform, suites: &[Suite]) -> Vec<Lack> {
    let mut lacks = Vec::new();
    if pipeline.runs_suite() {
        let unrecorded: Vec<String> = with_conversations(suites)
            .filter(|suite| files::entries(Path::new(&recordings_of(suite, pipeline.recordings))).is_empty())
            .map(|suite| suite.id.clone())
            .collect();
        if !unrecorded.is_empty() {
            lacks.push(Lack::Recordings {
                suites: unrecorded,
                command: format!("{} --record {}", pipeline.run_suite(), pipeline.recordings),
            });
        }
        if !Path::new(BASELINE).is_file() {
            lacks.push(Lack::Baseline);
        }
    }
    let mut inputs = inputs(pipeline, suites);
    let needs_checkout = platform.checks_out_afresh();
    match &pipeline.source {
        None => lacks.push(Lack::Source),
        Some(source) if source.contains("://") || !needs_checkout => {}
        Some(source) if Path::new(source).is_absolute() || source.starts_with("..") => {
            lacks.push(Lack::OutsideProject(source.clone()));
        }
        Some(source) => inputs.push(source.clone()),
    }
    lacks.extend(
        inputs
            .into_iter()
            .filter(|path| git::is_ignored(path))
            .map(Lack::Ignored),
    );
    if needs_checkout && git::is_below_root() {
        lacks.push(Lack::RepositoryRoot);
    }
    lacks
}
