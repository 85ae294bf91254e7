//! `mcp-t ci-init`

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::options::Choice;
use super::wizard::{Stop, Wizard};
use super::{Output, create, options};
use crate::author::pipeline::{Check, Pipeline, Platform};
use crate::suite;
use crate::suite::Suite;
use crate::suite::file::{Problem, Variables};
use crate::util::environment::Environment;
use crate::util::files;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the pipeline runs; asked for on a terminal, and otherwise github
    #[arg(long, ignore_case = true)]
    platform: Option<Platform>,
    /// What it runs [default: test,audit]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    checks: Vec<Check>,
    /// The suite or folder to run; by default the project's
    #[arg(long, visible_alias = "collection")]
    suite: Option<String>,
    /// A server's id, a file, a URL or a quoted command line; by default the project's
    #[arg(long)]
    server: Option<String>,
    /// The severity from which the audit fails [default: high]
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = ["info", "low", "medium", "high", "critical"])]
    fail_on: Option<String>,
    /// The score below which the pipeline fails
    #[arg(long, value_name = "N", value_parser = options::parse_percent)]
    min_score: Option<f64>,
    /// Where mcp-t is installed from: a git URL, with #COMMIT to pin it, a folder or CRATE@VERSION; MCP_T_SOURCE overrides it
    #[arg(long)]
    source: Option<String>,
    /// Split the suite over this many jobs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=200))]
    shards: Option<u16>,
    /// Also write a git hook that runs the suite before each commit
    #[arg(long)]
    pre_commit: bool,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

fn names<T: ValueEnum>() -> Vec<String> {
    T::value_variants().iter().filter_map(T::to_possible_value).map(|value| value.get_name().to_owned()).collect()
}

impl Arguments {
    fn ask(&mut self, wizard: Wizard) -> Result<(), Stop> {
        self.platform = Some(Platform::value_variants()[wizard.choose("Where does it run?", &names::<Platform>())?]);
        if self.checks.is_empty() && self.platform != Some(Platform::Kubernetes) {
            self.checks = wizard
                .choose_some("What does it check?", &names::<Check>())?
                .into_iter()
                .map(|index| Check::value_variants()[index])
                .collect();
        }
        if self.checks.contains(&Check::Score) && self.min_score.is_none() {
            self.min_score =
                Some(wizard.checked("The lowest score that passes:", Some("70"), options::parse_percent)?);
        }
        if self.source.is_none() {
            self.source = wizard.optional("mcp-t's git URL, folder or CRATE@VERSION:")?;
        }
        self.pre_commit |= Path::new(".git").exists()
            && !self.pre_commit
            && wizard.choose("Run the suite before each commit too?", &["no", "yes"])? == 1;
        Ok(())
    }

    fn checks(&self, platform: Platform) -> Result<Vec<Check>, String> {
        let by_default = [
            (Check::Test, true),
            (Check::Audit, platform != Platform::Kubernetes),
            (Check::Score, self.min_score.is_some()),
        ];
        let is_wanted = |check: &Check| {
            self.checks.contains(check) || self.checks.is_empty() && by_default.contains(&(*check, true))
        };
        let checks: Vec<Check> = Check::value_variants().iter().copied().filter(is_wanted).collect();
        let needs = [
            ("--fail-on", self.fail_on.is_some(), Check::Audit),
            ("--min-score", self.min_score.is_some(), Check::Score),
            ("--shards", self.shards.is_some(), Check::Test),
        ];
        match needs.into_iter().find(|(_, is_given, check)| *is_given && !checks.contains(check)) {
            Some((flag, _, check)) => Err(format!("{flag} has no use unless --checks has {}", check.word())),
            _ if platform == Platform::Kubernetes && checks != [Check::Test] => {
                Err("a Kubernetes Job runs only the suite; leave --checks out".to_owned())
            }
            _ if platform == Platform::Shell && self.shards.is_some() => {
                Err("--shards needs github, gitlab or kubernetes; on one machine, use `run --jobs`".to_owned())
            }
            _ => Ok(checks),
        }
    }

    fn pipeline(&self, platform: Platform, wizard: Option<Wizard>) -> Result<Pipeline, Stop> {
        let (checks, variables) = (self.checks(platform)?, Variables::lenient(Environment::load()?.into()));
        let usual = || {
            super::run::USUAL
                .into_iter()
                .chain(["configs/suites"])
                .find(|name| Path::new(name).exists())
                .map(str::to_owned)
        };
        let runs_suite = checks.contains(&Check::Test) || self.pre_commit;
        let suite = self.suite.clone().or_else(usual).or((!runs_suite).then(String::new));
        let suite = suite.ok_or_else(|| {
            Problem::new("there is no suite here").help("name one with --suite, or make one with `mcp-t quickstart`")
        })?;
        let sources = if suite.is_empty() { Vec::new() } else { suite::find_suites(&suite)? };
        let suites: Vec<Suite> =
            sources.iter().map(|source| Suite::read(source, &variables, None)).collect::<Result<_, _>>()?;
        let lacks_server = runs_suite && suites.iter().any(|suite| suite.servers.is_empty());
        let named = || {
            suites
                .iter()
                .flat_map(|suite| &suite.servers)
                .find_map(|choice| Some(choice.server.as_ref().err()?.written.clone()))
        };
        let launched = || {
            suites
                .iter()
                .flat_map(|suite| &suite.servers)
                .map(|choice| choice.server.as_ref().ok().map(|file| file.describe()))
                .find_map(|server| {
                    let server =
                        server.filter(|server| ["env", "headers", "cwd"].iter().all(|key| server[key].is_null()))?;
                    server
                        .get("url")
                        .xor(server.get("command"))?
                        .as_str()
                        .filter(|line| !line.contains('$'))
                        .map(str::to_owned)
                })
        };
        let server = match self.server.clone().or_else(named).or_else(launched) {
            None if lacks_server || checks != [Check::Test] => {
                let found = Choice::found(wizard, &variables)?.and_then(|choice| choice.written);
                Some(found.ok_or_else(|| {
                    Problem::new("this project has no server that a pipeline could name").help("give one with --server")
                })?)
            }
            server => server,
        };
        if self.source.as_deref().is_some_and(|source| options::storable(source).is_err()) {
            return Err("--source holds a secret; leave it out, and set MCP_T_SOURCE among the pipeline's secrets"
                .to_owned()
                .into());
        }
        for word in [Some(&suite), server.as_ref(), self.source.as_ref()].into_iter().flatten() {
            if options::storable(word)?.contains("${{") || word.contains(char::is_control) || word.starts_with('-') {
                return Err("--suite, --server and --source cannot start with `-`, or hold a line break or `${{`"
                    .to_owned()
                    .into());
            }
        }
        let server_of_test = server.clone().filter(|_| lacks_server || self.server.is_some());
        let fail_on = self.fail_on.as_deref().unwrap_or("high").to_lowercase();
        Ok(Pipeline {
            checks,
            suite,
            server_of_test,
            server,
            fail_on,
            min_score: self.min_score,
            source: self.source.clone(),
            shards: self.shards,
        })
    }
}

fn hook_path() -> Result<PathBuf, String> {
    let answer = std::process::Command::new("git")
        .args(["rev-parse", "--git-path", "hooks/pre-commit"])
        .output()
        .ok()
        .filter(|answer| answer.status.success());
    answer
        .map(|answer| String::from_utf8_lossy(&answer.stdout).trim().into())
        .ok_or_else(|| "--pre-commit needs a git repository".to_owned())
}

pub fn run(mut arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let wizard = Wizard::start(arguments.platform.is_none());
    wizard.map_or(Ok(()), |wizard| arguments.ask(wizard))?;
    let platform = arguments.platform.unwrap_or(Platform::Github);
    let pipeline = arguments.pipeline(platform, wizard)?;
    let (path, text) = pipeline.render(platform)?;
    let mut new = vec![(PathBuf::from(path), text)];
    new.extend(arguments.pre_commit.then(hook_path).transpose()?.map(|path| (path, pipeline.pre_commit_hook())));
    if let Some((path, _)) = new.iter().find(|(path, _)| path.exists() && !arguments.force) {
        return Err(Problem::new(format!("{} already exists", path.display()))
            .help("pass --force to replace it")
            .into());
    }
    new.iter().try_for_each(|(path, text)| {
        if text.starts_with("#!") { files::write_script(path, text) } else { files::write_text(path, text) }
    })?;
    let mut notes = vec!["Add what your server needs in order to start, and the keys of any models.".to_owned()];
    notes.extend(
        pipeline
            .source
            .is_none()
            .then(|| "Set the variable MCP_T_SOURCE to where mcp-t is installed from, or pass --source.".to_owned()),
    );
    notes.extend((platform == Platform::Kubernetes).then(|| {
        "Put the project on the volume claim mcp-t-project; afterwards, run `mcp-t merge mcp-t-shards` there."
            .to_owned()
    }));
    let next = match platform {
        Platform::Shell => format!("./{path}"),
        Platform::Kubernetes => format!("kubectl apply -f {path}"),
        _ => format!("git add {path}"),
    };
    create::report(output, "Created", &new.iter().map(|(path, _)| path.as_path()).collect::<Vec<_>>(), &notes, &next);
    Ok(0)
}
