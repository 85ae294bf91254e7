//! `mcp-t ci-init`

use std::path::Path;

use clap::ValueEnum;

use super::options;
use super::output::Output;
use super::wizard::{self, Stop, Wizard};
use super::written::Written;
use crate::author::pipeline::{PipelineCheck, PipelineOptions, Platform, WrittenPipeline};
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the pipeline runs; asked for on a terminal, and otherwise github
    #[arg(long, ignore_case = true)]
    platform: Option<Platform>,
    /// What it runs [default: test,audit]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    checks: Vec<PipelineCheck>,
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
    /// The US dollars that one scheduled run with real models may cost [default: 5]
    #[arg(long, value_name = "USD", value_parser = options::parse_dollars)]
    max_cost: Option<f64>,
    /// Where mcp-t is installed from: a package's file or URL, a git URL with an optional #COMMIT, or a folder; MCP_T_SOURCE overrides it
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

/// Every value of a flag, with its name.
fn choices<T: ValueEnum>() -> Vec<(String, T)> {
    let named = |value: &T| Some((value.to_possible_value()?.get_name().to_owned(), value.clone()));
    T::value_variants().iter().filter_map(named).collect()
}

impl Arguments {
    /// Fills in what the flags leave open.
    fn ask(&mut self, wizard: Wizard) -> Result<(), Stop> {
        let platform = wizard.pick("Where does it run?", &choices::<Platform>())?;
        self.platform = Some(platform);
        if self.checks.is_empty() && platform != Platform::Kubernetes {
            self.checks = wizard.pick_some("What does it check?", &choices::<PipelineCheck>())?;
        }
        if self.checks.contains(&PipelineCheck::Score) && self.min_score.is_none() {
            self.min_score =
                Some(wizard.checked("The lowest score that passes:", Some("70"), options::parse_percent)?);
        }
        if self.source.is_none() {
            self.source = wizard.optional("mcp-t's package, git URL or folder:")?;
        }
        if !self.pre_commit && Path::new(".git").exists() {
            self.pre_commit = wizard.pick("Run the suite before each commit too?", &[("no", false), ("yes", true)])?;
        }
        Ok(())
    }

    fn into_options(self) -> PipelineOptions {
        PipelineOptions {
            platform: self.platform.unwrap_or(Platform::Github),
            checks: self.checks,
            suite: self.suite,
            server: self.server,
            fail_on: self.fail_on,
            min_score: self.min_score,
            max_cost: self.max_cost,
            source: self.source,
            shards: self.shards,
            pre_commit: self.pre_commit,
            force: self.force,
        }
    }
}

pub fn run(mut arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let wizard = Wizard::start(arguments.platform.is_none());
    if let Some(wizard) = wizard {
        arguments.ask(wizard)?;
    }
    let options = arguments.into_options();
    let written = options.write(|variables| wizard::find_server(wizard, variables))?;
    let notes = notes(&options, &written);
    let next = next_command(options.platform, &written);
    Ok(output.print(&Written::created(written.files, next).with_notes(notes)))
}

fn notes(options: &PipelineOptions, written: &WrittenPipeline) -> Vec<String> {
    let platform = options.platform;
    let mut notes: Vec<String> = written.lacks.iter().map(ToString::to_string).collect();
    let setup = platform.setup_path();
    notes.push(match written.dependencies {
        Some(file) => format!("It installs your server's dependencies from {file}; anything else goes in {setup}."),
        None => format!("What your server needs in order to start goes in {setup}."),
    });
    if let Some(dollars) = written.max_cost {
        let how = match platform {
            Platform::Github => {
                "It runs on Mondays; store a key such as OPENAI_API_KEY among the repository's secrets."
            }
            Platform::Gitlab => {
                "Create a pipeline schedule, and scope a key such as OPENAI_API_KEY to the environment mcp-t-live."
            }
            Platform::Shell => "Schedule `./mcp-t-ci.sh live`, with a key such as OPENAI_API_KEY.",
            Platform::Kubernetes => "It runs on Mondays; put a key such as OPENAI_API_KEY in the Secret mcp-t-models.",
        };
        notes.push(format!("The live job stops at ${dollars:.2}. {how}"));
    }
    if platform == Platform::Kubernetes {
        notes.push("Put the project on the volume claim mcp-t-project.".to_owned());
        if options.shards.is_some() {
            notes.push("For the verdict, run `mcp-t merge mcp-t-shards` there once the Job has ended.".to_owned());
        }
    }
    notes
}

fn next_command(platform: Platform, written: &WrittenPipeline) -> String {
    match platform {
        Platform::Shell => format!("./{}", platform.setup_path()),
        Platform::Kubernetes => "kubectl apply -f mcp-t-job.yaml -f mcp-t-cronjob.yaml".to_owned(),
        Platform::Github | Platform::Gitlab => {
            let paths = text::shell_line(written.to_commit.iter().map(String::as_str));
            format!("git add {paths}")
        }
    }
}
