//! Completes what the user asked for with what the project has, and writes the pipeline.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;

use super::commands::{INSTALLED, Pipeline, PipelineCheck, REPORTS, SHARDS};
use super::dependencies::Dependencies;
use super::platform::Platform;
use super::readiness::{self, Lack};
use super::{git, server};
use crate::author::gitignore;
use crate::author::server_choice::{ServerChoice, storable};
use crate::suite;
use crate::suite::Suite;
use crate::suite::file::{Problem, Problems, Variables};
use crate::util::environment::Environment;
use crate::util::files;

/// In US dollars.
const USUAL_MAX_COST: f64 = 5.0;

#[derive(Debug, thiserror::Error)]
enum PipelineError {
    #[error("{flag} has no use unless --checks has {check}")]
    UselessFlag { flag: &'static str, check: PipelineCheck },
    #[error("a Kubernetes Job runs only the suite; leave --checks out")]
    ChecksOnKubernetes,
    #[error("--shards needs github, gitlab or kubernetes; on one machine, use `run --jobs`")]
    ShardsInShell,
    #[error(
        "--source holds a secret; leave it out, and have the pipeline take MCP_T_SOURCE from a secret \
         (on GitHub, change `vars.MCP_T_SOURCE` to `secrets.MCP_T_SOURCE` in the workflow)"
    )]
    SecretInSource,
    #[error("--suite, --server and --source cannot start with `-`, or hold a line break or `${{{{`")]
    UnsafeWord,
    #[error("--source is no file, folder or URL, and mcp-t is in no registry")]
    SourceInRegistry,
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
    pub max_cost: Option<f64>,
    /// Where mcp-t is installed from.
    pub source: Option<String>,
    pub shards: Option<u16>,
    pub pre_commit: bool,
    pub force: bool,
}

pub struct WrittenPipeline {
    pub files: Vec<PathBuf>,
    /// The pipeline's files, and those of the project that it reads and that git can take.
    pub to_commit: Vec<String>,
    pub lacks: Vec<Lack>,
    /// The file from which it installs the server's dependencies.
    pub dependencies: Option<&'static str>,
    /// The budget of a live run in US dollars, if the pipeline has one.
    pub max_cost: Option<f64>,
}

impl PipelineOptions {
    /// Writes the pipeline and the hook, or neither. `find_server` is asked if a server is needed and nothing names one.
    pub fn write<E: From<Problems>>(
        &self,
        find_server: impl FnOnce(&Variables) -> Result<Option<ServerChoice>, E>,
    ) -> Result<WrittenPipeline, E> {
        let checks = self.checks().map_err(Problems::from)?;
        let variables = Variables::lenient(Environment::load().map_err(Problems::from)?.into());
        let runs_suite = checks.contains(&PipelineCheck::Test) || self.pre_commit;
        let (suite, suites) = self.read_suites(runs_suite, &variables)?;
        let suite_lacks_server = runs_suite && suites.iter().any(|suite| suite.servers.is_empty());

        let mut server = self.server.clone().or_else(|| server::named_by(&suites));
        if server.is_none() && (suite_lacks_server || checks != [PipelineCheck::Test]) {
            server = find_server(&variables)?.and_then(|choice| choice.written);
            if server.is_none() {
                let problem = Problem::new("this project has no server that a pipeline could name");
                return Err(Problems::from(problem.help("give one with --server")).into());
            }
        }
        let falls_back = self.falls_back_to_demo();
        let is_own = |server: &str| server != server::DEMO && server::is_only_one(&suites, server);
        let names_server =
            suite_lacks_server || self.server.is_some() || falls_back && server.as_deref().is_some_and(is_own);
        let pipeline = Pipeline {
            checks,
            suite,
            server_of_test: server.clone().filter(|_| names_server),
            server,
            recordings: readiness::recordings_folder(&suites),
            max_cost: self.max_cost.unwrap_or(USUAL_MAX_COST),
            fail_on: self.fail_on.as_deref().unwrap_or("high").to_lowercase(),
            min_score: self.min_score,
            source: self.source.clone(),
            shards: self.shards,
            dependencies: Dependencies::of_project().filter(|_| self.platform.checks_out_afresh()),
            annotates: self.platform == Platform::Github,
        };
        check_words(&pipeline)?;

        let mut written = self.write_files(&pipeline, &suites)?;
        let tests_demo = pipeline
            .server_of_test
            .as_deref()
            .map_or(falls_back, |server| server == server::DEMO);
        if tests_demo && self.server.is_none() {
            written.lacks.insert(0, Lack::OwnServer);
        }
        Ok(written)
    }

    /// A checkout has no `.env`, and without MCP_SERVER the suites of `init` pass on the demo.
    fn falls_back_to_demo(&self) -> bool {
        let without_values = Variables::lenient(Arc::default());
        self.read_suites(false, &without_values)
            .is_ok_and(|(_, suites)| server::uses_demo(&suites))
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
            ("--max-cost", self.max_cost.is_some(), PipelineCheck::Test),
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

    fn write_files(&self, pipeline: &Pipeline, suites: &[Suite]) -> Result<WrittenPipeline, Problems> {
        let mut to_commit = Vec::new();
        let mut new_files = Vec::new();
        for (path, text) in self.platform.render(pipeline)? {
            to_commit.push(path.to_owned());
            new_files.push((PathBuf::from(path), text));
        }
        if self.pre_commit {
            let path = git::hook_path().ok_or(PipelineError::NoRepository)?;
            new_files.push((path, pipeline.pre_commit_hook()));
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
        let here = Path::new("");
        let outputs = [INSTALLED, REPORTS, SHARDS].map(|folder| format!("/{folder}/"));
        gitignore::ignore(here, &outputs.each_ref().map(String::as_str))?;
        gitignore::ignore_results(here)?;

        to_commit.push(".gitignore".to_owned());
        let inputs = readiness::inputs(pipeline, suites).into_iter();
        to_commit.extend(inputs.filter(|path| Path::new(path).exists() && !git::is_ignored(path)));
        Ok(WrittenPipeline {
            files: new_files.into_iter().map(|(path, _)| path).collect(),
            to_commit,
            lacks: readiness::lacks(pipeline, self.platform, suites),
            dependencies: pipeline.dependencies.as_ref().map(|found| found.file),
            max_cost: pipeline.runs_suite().then_some(pipeline.max_cost),
        })
    }
}

fn usual_suite() -> Option<String> {
    let mut paths = crate::run::USUAL_SUITES.into_iter().chain(["configs/suites"]);
    paths.find(|path| Path::new(path).exists()).map(str::to_owned)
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
    let is_bare_name = |source: &str| !source.contains(['/', '\\']) && !Path::new(source).exists();
    if pipeline.source.as_deref().is_some_and(is_bare_name) {
        return Err(PipelineError::SourceInRegistry.into());
    }
    Ok(())
}
