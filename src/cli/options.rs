//! Groups of flags that several commands take.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::wizard::{Stop, Wizard};
use crate::llm::{Budget, ModelName, Models, Price, RetryPolicy};
use crate::run::ModelChoice;
use crate::servers::ServerAccess;
use crate::suite;
use crate::suite::file::{Field, Problem, Problems, Variables, literal_text, split_command};
use crate::suite::{EditorConfig, SearchPath, ServerFile, Suite};
use crate::util::environment::Environment;
use crate::util::{secrets, text};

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
    pub patience: RetryFlags,
}

impl ModelFlags {
    pub fn choice(&self) -> Result<ModelChoice, String> {
        let names: Vec<String> = self.model.iter().map(ToString::to_string).collect();
        match names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            Some((_, name)) => Err(format!("--model {name} is given twice; to repeat a case, use --trials")),
            None => Ok(ModelChoice {
                agents: self.model.clone(),
                user: self.user_model.clone(),
                judges: self.judge_model.clone(),
            }),
        }
    }
}

#[derive(clap::Args)]
pub struct RetryFlags {
    /// How long one model request may take [default: 300s, and at first half of the case's remaining time]
    #[arg(long, value_name = "TIME", value_parser = Field::parse_duration)]
    model_timeout: Option<Duration>,
    /// How often a model request is repeated after a rate limit or an outage
    #[arg(long, value_name = "N", default_value_t = RetryPolicy::default().retries as u8, value_parser = clap::value_parser!(u8).range(0..=20))]
    model_retries: u8,
}

impl RetryFlags {
    pub fn models(&self, budget: &BudgetFlags) -> Rc<Models> {
        let patience = RetryPolicy { retries: self.model_retries.into(), timeout: self.model_timeout };
        Models::new(patience, Budget::new(budget.max_tokens, budget.max_cost), budget.price.iter().cloned().collect())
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

fn parse_dollars(written: &str) -> Result<f64, String> {
    let dollars = written.trim_start_matches('$').parse().ok();
    dollars
        .filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0)
        .ok_or_else(|| "write a number above 0".to_owned())
}

fn parse_price(written: &str) -> Result<(String, Price), String> {
    let (model, price) = written.rsplit_once('=').ok_or("write for example openai/gpt-6-luna=0.1/0.5")?;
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
    patience: RetryFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

impl JudgeFlags {
    pub fn models(&self) -> Rc<Models> {
        self.patience.models(&self.budget)
    }
}

pub fn parse_percent(written: &str) -> Result<f64, String> {
    match written.trim().trim_end_matches('%').parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && !written.contains('%') => {
            Err(format!("this is a percentage; did you mean {}?", (share * 100.0).round()))
        }
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err("write a number from 0 to 100".to_owned()),
    }
}

/// A bare number is milliseconds.
pub fn parse_milliseconds(written: &str) -> Result<f64, String> {
    match written.trim().parse::<f64>() {
        Ok(ms) if (0.0..1e9).contains(&ms) => Ok(ms),
        _ => Field::parse_duration(written)
            .map(|time| time.as_secs_f64() * 1000.0)
            .map_err(|_| "write milliseconds, or a time such as 1.5s".to_owned()),
    }
}

// The folder of results.
#[derive(clap::Args)]
pub struct StoreFlag {
    /// Use the global folder of results
    #[arg(long, global = true)]
    pub global: bool,
}

impl StoreFlag {
    pub fn store(&self) -> Result<crate::store::RunStore, String> {
        crate::store::RunStore::new(self.global)
    }
}

#[derive(clap::Args)]
pub struct VariableFlags {
    /// Give a variable a value
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = Variables::parse_flag)]
    pub values: Vec<(String, String)>,
}

impl VariableFlags {
    pub fn load(&self) -> Result<(Arc<Environment>, Variables), String> {
        let environment = Arc::new(Environment::load()?);
        Ok((environment.clone(), Variables::new(&self.values, environment)))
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
    let help = "add SERVER after the suite: an id, a file, a URL, or `-- COMMAND`";
    let several_or_none =
        |_| Problem::new(format!("{} does not name one server", suite.path.display())).help(help).into();
    <[_; 1]>::try_from(suite.find_servers()?).map(|[server]| server).map_err(several_or_none)
}

/// A reference to a server, unless writing it into a suite would put a secret there.
pub fn storable(written: &str) -> Result<&str, Problem> {
    secrets::add_from_arguments(&split_command(written).unwrap_or_default());
    let has_secret = secrets::find(written).into_iter().any(|place| !written[place].contains("${"));
    let help = "make a file for it with `mcp-t create server`, which keeps secrets in variables, and name that";
    if has_secret {
        Err(Problem::new("this server's address or command holds a secret").help(help))
    } else {
        Ok(written)
    }
}

/// A server for a command that writes suites.
pub struct Choice {
    pub file: ServerFile,
    /// How a suite can name it.
    pub written: Option<String>,
}

impl Choice {
    /// How a suite can name the server that was given as an argument or after `--`.
    pub fn written(written: Option<&str>, command: &[String]) -> Option<String> {
        let line = written.map_or_else(|| text::shell_line(command.iter().map(String::as_str)), str::to_owned);
        // A line that we would split differently from the shell cannot stand for the command.
        let is_faithful = written.is_some() || split_command(&line).is_ok_and(|words| words == command);
        storable(&line).ok().filter(|line| is_faithful && !line.is_empty()).map(literal_text)
    }

    pub fn given(written: Option<&str>, command: &[String], variables: &Variables) -> Result<Option<Self>, Problems> {
        Ok(server(written, command, variables)?.map(|file| Self { file, written: Self::written(written, command) }))
    }

    /// The project's one server, or the one that the user picks. `None` where there is none, and nobody to ask.
    pub fn found(wizard: Option<Wizard>, variables: &Variables) -> Result<Option<Self>, Stop> {
        // Servers from outside the project are never started unasked.
        let files =
            SearchPath::Servers.files(false).into_iter().filter(|(_, path)| wizard.is_some() || path.is_relative());
        // A file whose variables have no values yet, such as the one that `init` writes, names no server.
        let files = files.filter(|(_, path)| super::validate::unset_variables(path, variables).is_empty());
        let mut known: Vec<String> = files.map(|(id, _)| id).collect();
        for config in EditorConfig::usual_paths(wizard.is_some()).iter().filter_map(|path| EditorConfig::read(path)) {
            known.extend(config.names().iter().map(|name| format!("{}#{name}", config.path.display())));
        }
        let written = match (wizard, &known[..]) {
            (None, []) => return Ok(None),
            (None, [only]) => only.clone(),
            (None, _) => {
                return Err(Problem::new("there are several servers here")
                    .help(format!("name one; {}", text::suggest("", known.iter().map(String::as_str))))
                    .into());
            }
            (Some(wizard), _) => {
                let others = ["another one, by its command or URL", "the built-in demo"].map(str::to_owned);
                match wizard.choose("Which server?", &[&known[..], &others].concat())? {
                    index if index < known.len() => known.swap_remove(index),
                    index if index == known.len() => wizard.required("Its command or URL:", None)?,
                    _ => crate::suite::demo::ID.to_owned(),
                }
            }
        };
        Ok(Self::given(Some(&written), &[], variables)?)
    }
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
    pub fn visit(&self) -> Result<ServerAccess, Problems> {
        self.rest.visit(self.server.as_deref())
    }
}

impl ConnectionFlags {
    pub fn visit(&self, written: Option<&str>) -> Result<ServerAccess, Problems> {
        let (_, variables) = self.variables.load()?;
        let file = server(written, &self.command, &variables)?.filter(|_| written.is_none() || self.command.is_empty());
        let file = file.ok_or_else(|| {
            "give the server once: as an id, a file, a URL or a quoted command line, or after `--`".to_owned()
        })?;
        Ok(ServerAccess::new(file, self.identity.as_deref(), &variables)?)
    }
}
