//! Groups of flags that several commands take.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::environment::Environment;
use crate::llm::{Budget, ModelName, Models, Patience, Price, Roles};
use crate::suite::file::{Field, Problems, Variables};
use crate::suite::{self, ServerFile};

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
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(0..=20))]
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
