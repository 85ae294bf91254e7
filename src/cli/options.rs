//! Groups of flags that several commands take.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::wizard::{Stop, Wizard};
use crate::environment::Environment;
use crate::llm::{Budget, ModelName, Models, Patience, Price, Roles};
use crate::suite::file::{Field, Problem, Problems, Variables, literal_text, split_command};
use crate::suite::{self, EditorConfig, ServerFile, Shelf, Suite};
use crate::{secrets, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// The agent's model, and the default for the other two roles
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    model: Option<ModelName>,
    /// The simulated user's model
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    user_model: Option<ModelName>,
    /// The judge's model
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    judge_model: Option<ModelName>,
    /// How long one model request may take
    #[arg(long, value_name = "TIME", default_value = "300s", value_parser = Field::parse_duration)]
    model_timeout: Duration,
    /// How often a model request is repeated after a rate limit or an outage
    #[arg(long, value_name = "N", default_value_t = Patience::default().retries as u8, value_parser = clap::value_parser!(u8).range(0..=20))]
    model_retries: u8,
}

impl ModelFlags {
    pub fn names(&self) -> Roles<Option<ModelName>> {
        Roles([self.model.clone(), self.user_model.clone(), self.judge_model.clone()])
    }

    pub fn models(&self, budget: Budget, prices: HashMap<String, Price>) -> Rc<Models> {
        Models::new(Patience { retries: self.model_retries.into(), timeout: self.model_timeout }, budget, prices)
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
    pub fn given(written: Option<&str>, command: &[String], variables: &Variables) -> Result<Option<Self>, Problems> {
        let line = written.map_or_else(|| text::shell_line(command.iter().map(String::as_str)), str::to_owned);
        // A line that we would split differently from the shell cannot stand for the command.
        let is_faithful = written.is_some() || split_command(&line).is_ok_and(|words| words == command);
        let choice = |file| Self { file, written: storable(&line).ok().filter(|_| is_faithful).map(literal_text) };
        Ok(server(written, command, variables)?.map(choice))
    }

    /// The project's one server, or the one that the user picks. `None` where there is none, and nobody to ask.
    pub fn found(wizard: Option<Wizard>, variables: &Variables) -> Result<Option<Self>, Stop> {
        // Servers from outside the project are never started unasked.
        let files = Shelf::Servers.files(false).into_iter().filter(|(_, path)| wizard.is_some() || path.is_relative());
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
                    _ => crate::demo::ID.to_owned(),
                }
            }
        };
        Ok(Self::given(Some(&written), &[], variables)?)
    }
}
