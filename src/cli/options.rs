//! Groups of flags that several commands take.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::expect::ToolNames;
use crate::llm::{ModelName, ModelNameError, Models, Price, PriceError, RetryPolicy};
use crate::record::Roles;
use crate::run::{JudgePanel, ModelChoice, ModelLimits, RunConfig};
use crate::servers::ServerAccess;
use crate::store::{RunStore, StoreError};
use crate::suite;
use crate::suite::file::{Field, Problem, Problems, Variables};
use crate::suite::{ServerFile, Suite};
use crate::util::UserError;
use crate::util::environment::{Environment, EnvironmentError};

/// A flag's value that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FlagError {
    #[error("--model {0} is given twice; to repeat a case, use --trials")]
    ModelTwice(String),
    #[error("write a number above 0")]
    NotDollars,
    #[error("write for example openai/gpt-6-luna=0.1/0.5")]
    PriceWithoutModel,
    #[error(transparent)]
    ModelName(#[from] ModelNameError),
    #[error(transparent)]
    Price(#[from] PriceError),
    #[error("this is a percentage; did you mean {}?", (share * 100.0).round())]
    ShareForPercent { share: f64 },
    #[error("write a number from 0 to 100")]
    NotPercent,
    #[error("write milliseconds, or a time such as 1.5s")]
    NotMilliseconds,
    #[error("give the server once: as an id, a file, a URL or a quoted command line, or after `--`")]
    ServerNotOnce,
}

impl UserError for FlagError {}

#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// The agent's model, and the default for the other two roles; repeat it to compare agents
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    model: Vec<ModelName>,
    /// The simulated user's model
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    user_model: Option<ModelName>,
    /// The judge's model; repeat it for a panel
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    judge_model: Vec<ModelName>,
    #[command(flatten)]
    pub retry: RetryFlags,
}

impl ModelFlags {
    pub fn choice(&self) -> Result<ModelChoice, FlagError> {
        let names: Vec<String> = self.model.iter().map(ToString::to_string).collect();
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) {
                return Err(FlagError::ModelTwice(name.clone()));
            }
        }
        Ok(ModelChoice {
            agents: self.model.clone(),
            user: self.user_model.clone(),
            judges: self.judge_model.clone(),
        })
    }
}

#[derive(clap::Args)]
pub struct RetryFlags {
    /// How long one model request may take [default: 300s, and at first half of the case's remaining time]
    #[arg(long, value_name = "TIME", value_parser = Field::parse_duration)]
    model_timeout: Option<Duration>,
    /// How often a model request is repeated after a rate limit or an outage
    #[arg(long, value_name = "N", default_value_t = RetryPolicy::default().retries as u8)]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=20))]
    model_retries: u8,
}

impl RetryFlags {
    pub fn limits(&self, budget: &BudgetFlags) -> ModelLimits {
        ModelLimits {
            retry_policy: RetryPolicy {
                retries: self.model_retries.into(),
                timeout: self.model_timeout,
            },
            max_tokens: budget.max_tokens,
            max_cost: budget.max_cost,
            prices: budget.price.iter().cloned().collect(),
            ..ModelLimits::default()
        }
    }

    pub fn models(&self, budget: &BudgetFlags) -> Rc<Models> {
        self.limits(budget).models()
    }
}

#[derive(Default, clap::Args)]
pub struct BudgetFlags {
    /// Stop once the models have used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop once the models have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// A model's price in US dollars per million tokens
    #[arg(long, value_name = "MODEL=IN/OUT", value_parser = parse_price)]
    price: Vec<(String, Price)>,
}

pub fn parse_dollars(written: &str) -> Result<f64, FlagError> {
    match written.trim_start_matches('$').parse::<f64>() {
        Ok(dollars) if dollars.is_finite() && dollars > 0.0 => Ok(dollars),
        _ => Err(FlagError::NotDollars),
    }
}

fn parse_price(written: &str) -> Result<(String, Price), FlagError> {
    let (model, price) = written.rsplit_once('=').ok_or(FlagError::PriceWithoutModel)?;
    Ok((ModelName::parse(model)?.to_string(), Price::parse(price)?))
}

// For commands in which only a judge is asked.
#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct JudgeFlags {
    /// The judge's model; repeat it for a panel
    #[arg(long, visible_alias = "model", value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    pub judge_model: Vec<ModelName>,
    /// How many transcripts are judged at once
    #[arg(short, long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub jobs: u16,
    #[command(flatten)]
    retry: RetryFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

impl JudgeFlags {
    pub fn limits(&self) -> ModelLimits {
        self.retry.limits(&self.budget)
    }

    pub fn models(&self) -> Rc<Models> {
        self.limits().models()
    }

    /// The judges for transcripts that belong to no suite.
    pub fn panel(&self, models: &Rc<Models>, environment: &Environment) -> Result<JudgePanel, Problems> {
        JudgePanel::open(&self.judge_model, Roles::default(), models, environment)
    }
}

pub fn parse_percent(written: &str) -> Result<f64, FlagError> {
    match written.trim().trim_end_matches('%').parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && !written.contains('%') => Err(FlagError::ShareForPercent { share }),
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err(FlagError::NotPercent),
    }
}

/// A bare number is milliseconds.
pub fn parse_milliseconds(written: &str) -> Result<f64, FlagError> {
    if let Ok(milliseconds) = written.trim().parse::<f64>()
        && (0.0..1e9).contains(&milliseconds)
    {
        return Ok(milliseconds);
    }
    let time = Field::parse_duration(written).map_err(|_| FlagError::NotMilliseconds)?;
    Ok(time.as_secs_f64() * 1000.0)
}

// The folder of results.
#[derive(clap::Args)]
pub struct StoreFlag {
    /// Use the global folder of results
    #[arg(long, global = true)]
    pub global: bool,
}

impl StoreFlag {
    pub fn store(&self) -> Result<RunStore, StoreError> {
        RunStore::new(self.global)
    }
}

#[derive(clap::Args)]
pub struct VariableFlags {
    /// Give a variable a value
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = Variables::parse_flag)]
    pub values: Vec<(String, String)>,
}

impl VariableFlags {
    pub fn load(&self) -> Result<(Arc<Environment>, Variables), EnvironmentError> {
        let environment = Arc::new(Environment::load()?);
        let variables = Variables::new(&self.values, environment.clone());
        Ok((environment, variables))
    }
}

// For commands that work on a suite and its server.
#[derive(clap::Args)]
pub struct SuiteArguments {
    /// A suite's id, a file, or a folder of suites
    pub suite: String,
    /// A server's id, a file, a URL or a quoted command line; optional if the suite names one
    pub server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    pub command: Vec<String>,
    #[command(flatten)]
    pub variables: VariableFlags,
}

// For commands that run a suite's cases again and again.
#[derive(clap::Args)]
pub struct RerunArguments {
    #[command(flatten)]
    target: SuiteArguments,
    /// Use only the cases with one of these tags
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Let models call this destructive tool; a name or a glob
    #[arg(long, value_name = "TOOL", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
}

impl RerunArguments {
    pub fn config(&self) -> RunConfig {
        let target = &self.target;
        RunConfig {
            server: target.server.clone(),
            command: target.command.clone(),
            tags: self.tags.clone(),
            variables: target.variables.values.clone(),
            environment: self.env.clone(),
            allowed_tools: self.allow_tool.iter().cloned().collect(),
            ..RunConfig::new(&target.suite)
        }
    }
}

/// The server that was given as an argument or after `--`.
pub fn server(
    written: Option<&str>,
    command: &[String],
    variables: &Variables,
) -> Result<Option<ServerFile>, Problems> {
    match (written, command) {
        (None, []) => Ok(None),
        (None, words) => Ok(Some(ServerFile::from_command(words)?)),
        (Some(written), _) => suite::find_server(written, None, variables, &[]).map(Some),
    }
}

/// The server that a suite names, for a command that works on one.
pub fn only_server(suite: &Suite) -> Result<ServerFile, Problems> {
    let mut servers = suite.find_servers()?;
    if servers.len() != 1 {
        let help = "add SERVER after the suite: an id, a file, a URL, or `-- COMMAND`";
        return Err(
            Problem::new(format!("{} does not name one server", suite.path.display()))
                .help(help)
                .into(),
        );
    }
    Ok(servers.remove(0))
}

// For commands that connect to one server.
#[derive(clap::Args)]
pub struct ServerArguments {
    /// A server's id, a file, a URL or a quoted command line
    #[arg(required_unless_present = "command")]
    pub server: Option<String>,
    #[command(flatten)]
    pub rest: ConnectionFlags,
}

#[derive(clap::Args)]
pub struct ConnectionFlags {
    /// The server as a command
    #[arg(last = true)]
    pub command: Vec<String>,
    /// Connect as this one of the server's identities
    #[arg(long, value_name = "NAME")]
    pub identity: Option<String>,
    #[command(flatten)]
    pub variables: VariableFlags,
}

impl ServerArguments {
    pub fn access(&self) -> Result<ServerAccess, Problems> {
        self.rest.access(self.server.as_deref())
    }
}

impl ConnectionFlags {
    pub fn access(&self, written: Option<&str>) -> Result<ServerAccess, Problems> {
        let (_, variables) = self.variables.load()?;
        let file = server(written, &self.command, &variables)?.ok_or(FlagError::ServerNotOnce)?;
        if written.is_some() && !self.command.is_empty() {
            return Err(FlagError::ServerNotOnce.into());
        }
        Ok(ServerAccess::new(file, self.identity.as_deref(), &variables)?)
    }
}
