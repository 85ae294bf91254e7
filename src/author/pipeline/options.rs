//! Completes what the user asked for with what the project has, and writes the pipeline.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::commands::{Pipeline, PipelineCheck};
use super::platform::Platform;
use crate::author::server_choice::{ServerChoice, storable};
use crate::suite;
use crate::suite::file::{Problem, Problems, Variables};
use crate::suite::{ServerFile, Suite};
use crate::util::environment::Environment;
use crate::util::files;

#[derive(Debug, thiserror::Error)]
enum PipelineError {
    #[error("{flag} has no use unless --checks has {check}")]
    UselessFlag { flag: &'static str, check: PipelineCheck },
    #[error("a Kubernetes Job runs only the suite; leave --checks out")]
    ChecksOnKubernetes,
    #[error("--shards needs github, gitlab or kubernetes; on one machine, use `run --jobs`")]
    ShardsInShell,
    #[error("--source holds a secret; leave it out, and set MCP_T_SOURCE among the pipeline's secrets")]
    SecretInSource,
    #[error("--suite, --server and --source cannot start with `-`, or hold a line break or `${{{{`")]
    UnsafeWord,
    #[error("--pre-commit needs a git repository")]
    NoRepository,
}

impl crate::util::UserError for PipelineError {}

pub struct PipelineOptions {
    pub platform: Platform,
    /// Empty for the platform's usual ones.
    pub checks: Vec<PipelineCheck>,
    pub suite: Option<String>,
    pub server: Option<String>,
    pub fail_on: Option<String>,
    pub min_score: Option<f64>,
    /// Where mcp-t is installed from.
    pub source: Option<String>,
    pub shards: Option<u16>,
    pub pre_commit: bool,
    pub force: bool,
}

impl PipelineOptions {
    /// Writes the pipeline and the hook, or neither. `find_server` is asked if a server is needed and nothing names one.
    pub fn write<E: From<Problems>>(
        &self,
        find_server: impl FnOnce(&Variables) -> Result<Option<ServerChoice>, E>,
    ) -> Result<Vec<PathBuf>, E> {
        let checks = self.checks().map_err(Problems::from)?;
        let variables = Variables::lenient(Environment::load().map_err(Problems::from)?.into());
        let runs_suite = checks.contains(&PipelineCheck::Test) || self.pre_commit;
        let (suite, suites) = self.read_suites(runs_suite, &variables)?;
        let suite_lacks_server = runs_suite && suites.iter().any(|suite| suite.servers.is_empty());

        let mut server = self.server.clone().or_else(|| server_named_by(&suites));
        if server.is_none() && (suite_lacks_server || checks != [PipelineCheck::Test]) {
            server = find_server(&variables)?.and_then(|choice| choice.written);
            if server.is_none() {
                let problem = Problem::new("this project has no server that a pipeline could name");
                return Err(Problems::from(problem.help("give one with --server")).into());
            }
        }
        let pipeline = Pipeline {
            checks,
            suite,
            server_of_test: if suite_lacks_server || self.server.is_some() {
                server.clone()
            } else {
                None
            },
            server,
            fail_on: self.fail_on.as_deref().unwrap_or("high").to_lowercase(),
            min_score: self.min_score,
            source: self.source.clone(),
            shards: self.shards,
        };
        check_words(&pipeline)?;
        Ok(self.write_files(&pipeline)?)
    }

    fn wants(&self, check: PipelineCheck) -> bool {
        if !self.checks.is_empty() {
            return self.checks.contains(&check);
        }
        match check {
            PipelineCheck::Test => true,
            PipelineCheck::Compliance => false,
            PipelineCheck::Audit => self.platform != Platform::Kubernetes,
            PipelineCheck::Score => self.min_score.is_some(),
        }
    }

    fn checks(&self) -> Result<Vec<PipelineCheck>, PipelineError> {
        let flags = [
            ("--fail-on", self.fail_on.is_some(), PipelineCheck::Audit),
            ("--min-score", self.min_score.is_some(), PipelineCheck::Score),
            ("--shards", self.shards.is_some(), PipelineCheck::Test),
        ];
        for (flag, is_given, check) in flags {
            if is_given && !self.wants(check) {
                return Err(PipelineError::UselessFlag { flag, check });
            }
        }
        let checks: Vec<_> = PipelineCheck::value_variants()
            .iter()
            .copied()
            .filter(|check| self.wants(*check))
            .collect();
        match self.platform {
            Platform::Kubernetes if checks != [PipelineCheck::Test] => Err(PipelineError::ChecksOnKubernetes),
            Platform::Shell if self.shards.is_some() => Err(PipelineError::ShardsInShell),
            _ => Ok(checks),
        }
    }

    /// How the pipeline names its suites, and what they are.
    fn read_suites(&self, is_needed: bool, variables: &Variables) -> Result<(String, Vec<Suite>), Problems> {
        let written = match self.suite.clone().or_else(usual_suite) {
            Some(written) => written,
            None if is_needed => {
                let help = "name one with --suite, or make one with `mcp-t quickstart`";
                return Err(Problem::new("there is no suite here").help(help).into());
            }
            None => String::new(),
        };
        let mut suites = Vec::new();
        if !written.is_empty() {
            for source in suite::find_suites(&written)? {
                suites.push(Suite::read(&source, variables, None)?);
            }
        }
        Ok((written, suites))
    }

    fn write_files(&self, pipeline: &Pipeline) -> Result<Vec<PathBuf>, Problems> {
        let mut new_files = vec![(PathBuf::from(self.platform.path()), self.platform.render(pipeline)?)];
        if self.pre_commit {
            new_files.push((hook_path()?, pipeline.pre_commit_hook()));
        }
        for (path, _) in &new_files {
            if path.exists() && !self.force {
                let problem = Problem::new(format!("{} already exists", path.display()));
                return Err(problem.help("pass --force to replace it").into());
            }
        }
        for (path, text) in &new_files {
            if text.starts_with("#!") {
                files::write_script(path, text)?;
            } else {
                files::write_text(path, text)?;
            }
        }
        Ok(new_files.into_iter().map(|(path, _)| path).collect())
    }
}

fn usual_suite() -> Option<String> {
    let mut paths = crate::run::USUAL_SUITES.into_iter().chain(["configs/suites"]);
    paths.find(|path| Path::new(path).exists()).map(str::to_owned)
}

/// The first server that a suite refers to, or else the first that one defines and that a single word can stand for.
fn server_named_by(suites: &[Suite]) -> Option<String> {
    let choices = || suites.iter().flat_map(|suite| &suite.servers);
    if let Some(reference) = choices().find_map(|choice| choice.reference()) {
        return Some(reference.to_owned());
    }
    choices().find_map(|choice| url_or_command(choice.inline()?))
}

/// `None` if it takes more than that to reach the server.
fn url_or_command(server: &ServerFile) -> Option<String> {
    let description = server.describe();
    if !description.env.is_empty() || !description.headers.is_empty() || description.cwd.is_some() {
        return None;
    }
    let line = description.url.xor(description.command)?;
    (!line.contains('$')).then_some(line)
}

/// Refuses what would leak a secret, or would be read as a flag or an expression of the platform.
fn check_words(pipeline: &Pipeline) -> Result<(), Problems> {
    if pipeline
        .source
        .as_deref()
        .is_some_and(|source| storable(source).is_err())
    {
        return Err(PipelineError::SecretInSource.into());
    }
    for word in [
        Some(&pipeline.suite),
        pipeline.server.as_ref(),
        pipeline.source.as_ref(),
    ]
    .into_iter()
    .flatten()
    {
        storable(word)?;
        if word.contains("${{") || word.contains(char::is_control) || word.starts_with('-') {
            return Err(PipelineError::UnsafeWord.into());
        }
    }
    Ok(())
}

fn hook_path() -> Result<PathBuf, PipelineError> {
    match std::process::Command::new("git")
        .args(["rev-parse", "--git-path", "hooks/pre-commit"])
        .output()
    {
        Ok(answer) if answer.status.success() => Ok(String::from_utf8_lossy(&answer.stdout).trim().into()),
        _ => Err(PipelineError::NoRepository),
    }
}
