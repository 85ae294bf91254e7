//! `mcp-t generate`

use std::path::PathBuf;

use serde_json::{Value, json};

use super::create::Destination;
use super::options::{Choice, VariableFlags};
use super::wizard::{Stop, Wizard};
use super::{Output, create, options, signals};
use crate::author::generate::{Draft, Drafter, GenerateOptions};
use crate::author::{Scope, generate};
use crate::llm::prompts::Prompts;
use crate::llm::{Budget, ModelName, Models, ReplayMode, RetryPolicy, RoleModels, RoleSettings};
use crate::record::{Role, Roles};
use crate::report::style;
use crate::report::style::{DIM, WARNING, paint};
use crate::servers::ServerInventory;
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::{Caller, SearchPath, Suite, SuiteType};
use crate::util::environment::Environment;
use crate::util::text;
use crate::{author, llm};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file, a URL or a quoted command line; optional if the project has one
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    #[command(flatten)]
    destination: Destination,
    /// What the cases should be about; without a model, words to look for in names and descriptions
    #[arg(long, value_name = "TEXT")]
    focus: Option<String>,
    /// The most cases to write
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// Add cases for the tools that the suite does not cover yet, and change no other
    #[arg(long, conflicts_with = "force")]
    update: bool,
    /// Leave the cases switched on that need a tool which is not marked read-only
    #[arg(long)]
    include_writes: bool,
    /// Connect as one of the server's identities
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    #[command(flatten)]
    drafting: Drafting,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
pub struct Drafting {
    /// The model that drafts conversations
    #[arg(long, value_name = "PROVIDER/NAME", value_parser = ModelName::parse)]
    pub model: Option<ModelName>,
    /// Draft plain steps from the schemas, which needs no key
    #[arg(long, conflicts_with = "model")]
    pub no_model: bool,
}

/// Cases, with how they came about and what the user should know.
pub struct Drafted {
    pub cases: Vec<Value>,
    pub model: Option<String>,
    pub notes: Vec<String>,
}

impl Drafted {
    pub fn origin(&self) -> String {
        self.model.as_ref().map_or("from the server's schemas".to_owned(), |model| format!("by {model}"))
    }
}

impl Drafting {
    pub fn model(&self, environment: &Environment) -> Result<Option<ModelName>, String> {
        let default = || llm::default_model(environment).map(|default| default.map(|(model, _)| model));
        if self.no_model || self.model.is_some() { Ok(self.model.clone()) } else { default() }
    }

    pub async fn draft(
        &self,
        offer: &ServerInventory,
        generate_options: &GenerateOptions<'_>,
        environment: &Environment,
    ) -> Result<Drafted, Problems> {
        let (model, mut notes) = (self.model(environment)?, offer.warnings.clone());
        if model.is_none() && !self.no_model {
            style::err(&paint(
                WARNING,
                "No model is configured, so plain steps are drafted from the schemas.\nFor conversations, set OPENAI_API_KEY or ANTHROPIC_API_KEY, or pass --model.",
            ));
        }
        let mut drafts = match &model {
            Some(model) => by_model(model, offer, generate_options, environment, &mut notes).await?,
            None => Vec::new(),
        };
        if model.is_some() && drafts.is_empty() && !generate_options.tools(offer).is_empty() {
            let help = "try another --model, or --no-model for plain steps";
            return Err(Problem::new(format!("the model drafted no case that can be used:\n{}", notes.join("\n")))
                .help(help)
                .into());
        }
        drafts.extend(generate::by_schema(offer, generate_options, model.is_none()));
        Ok(Drafted { cases: generate_options.cases(offer, drafts), model: model.map(|model| model.to_string()), notes })
    }
}

async fn by_model(
    model: &ModelName,
    offer: &ServerInventory,
    generate_options: &GenerateOptions<'_>,
    environment: &Environment,
    notes: &mut Vec<String>,
) -> Result<Vec<Draft>, String> {
    let mut roles = Roles::<RoleSettings>::default();
    roles[Role::Agent].model = Some(model.clone());
    let (prompts, models) =
        (Prompts::load(&roles)?, Models::new(RetryPolicy::default(), Budget::default(), Default::default()));
    let (role_models, on_notice) =
        (RoleModels::new(roles, ReplayMode::None).opened(&models, environment)?, |notice: String| {
            style::err(&paint(DIM, &notice))
        });
    let progress = |done, all| {
        on_notice(if done == 0 {
            format!("Drafting with {model} for {}", text::count(all, "tool"))
        } else {
            format!("{done}/{all} tools")
        })
    };
    let bounds_lists = model.to_string().starts_with("llamacpp/");
    let session = role_models.live(&on_notice);
    let (drafts, dropped) =
        Drafter { offer, generate_options, session: &session, prompts: &prompts, bounds_lists, progress: &progress }
            .draft()
            .await?;
    notes.extend(dropped);
    Ok(drafts)
}

/// The id of a suite that is drafted for a server.
pub fn default_id(choice: &Choice, offer: &ServerInventory, ending: &str) -> String {
    let own =
        choice.written.as_deref().and_then(|written| author::check_id(written).ok()).filter(|id| *id == choice.file.id);
    let name =
        own.unwrap_or_else(|| generate::slug(offer.name.as_deref().unwrap_or(&choice.file.name)).replace('_', "-"));
    format!("{}-{ending}", name.chars().take(60).collect::<String>())
}

fn existing(scope: &Scope, id: &str, variables: &Variables) -> Result<(std::sync::Arc<Source>, Suite), Problems> {
    let missing =
        || Problem::new(format!("there is no suite `{id}` to update")).help("name it with --id, or leave --update out");
    let source = Source::read(scope.existing(SearchPath::Suites, id).first().ok_or_else(missing)?)?;
    let mut lenient = variables.clone();
    lenient.lenient = true;
    let suite = Suite::read(&source, &lenient, None)?;
    if suite.kind == SuiteType::Conversational {
        Ok((source, suite))
    } else {
        Err(format!("`{id}` is a {} suite, which has no such cases", suite.kind.word()).into())
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let ((environment, variables), destination) = (arguments.variables.load()?, &arguments.destination);
    let scope = Scope::new(destination.global)?;
    // A mistake in the id shows before anything is started.
    let named =
        destination.id.as_ref().filter(|_| arguments.update).map(|id| existing(&scope, id, &variables)).transpose()?;
    destination
        .id
        .iter()
        .filter(|_| !arguments.update && !destination.force)
        .try_for_each(|id| scope.refuse_existing(SearchPath::Suites, id))?;
    let choice = match (&named, Choice::given(arguments.server.as_deref(), &arguments.command, &variables)?) {
        (_, Some(given)) => given,
        (Some((_, suite)), None) if !suite.servers.is_empty() => {
            Choice { file: options::only_server(suite)?, written: None }
        }
        _ => Choice::found(Wizard::start(true), &variables)?.ok_or_else(|| {
            Problem::new("there is no server to draft for").help("name one: an id, a file, a URL, or `-- COMMAND`")
        })?,
    };
    let work = async {
        let offer = ServerInventory::of(&choice.file, &Caller::named(arguments.identity.clone()), &variables).await?;
        let id = destination.id.clone().unwrap_or_else(|| default_id(&choice, &offer, "generated"));
        let old =
            if arguments.update { Some(named.map_or_else(|| existing(&scope, &id, &variables), Ok)?) } else { None };
        if old.is_none() && !destination.force {
            scope.refuse_existing(SearchPath::Suites, &id)?;
        }
        let (focus, count) = (arguments.focus.as_deref(), arguments.count.map(|count| count as usize));
        let generate_options = GenerateOptions {
            focus,
            count,
            includes_writes: arguments.include_writes,
            existing: old.as_ref().map(|(_, suite)| suite),
        };
        let mut drafted = arguments.drafting.draft(&offer, &generate_options, &environment).await?;
        arguments
            .identity
            .iter()
            .for_each(|identity| drafted.cases.iter_mut().for_each(|case| case["identity"] = identity.as_str().into()));
        let (path, names_server) = match &old {
            Some((source, suite)) if drafted.cases.is_empty() => (source.path.clone(), !suite.servers.is_empty()),
            Some((source, suite)) => {
                author::add_cases(source, &drafted.cases).map(|()| (source.path.clone(), !suite.servers.is_empty()))?
            }
            None if drafted.cases.is_empty() && focus.is_some() => {
                return Err("nothing that the server offers matches --focus".to_owned().into());
            }
            None if drafted.cases.is_empty() => {
                return Err(format!("{} offers nothing to draft a case for", choice.file.name).into());
            }
            None => {
                let file =
                    generate::new_suite(&scope, &id, choice.written.as_deref(), &drafted.origin(), &drafted.cases)?;
                file.write().map(|()| (file.path, choice.written.is_some()))?
            }
        };
        let guard = if drafted.model.is_some() && !arguments.include_writes { " --read-only" } else { "" };
        let model = arguments.drafting.model.as_ref().map(|model| format!(" --model {model}")).unwrap_or_default();
        report(
            &drafted,
            (path, &id),
            old.is_some(),
            &format!("mcp-t run {id}{}{guard}{model}", if names_server { "" } else { " SERVER" }),
            output,
        );
        Ok(0)
    };
    Ok(signals::or_interrupted(work).await?)
}

fn report(drafted: &Drafted, (path, id): (PathBuf, &str), is_update: bool, next: &str, output: Output) {
    let (count, skipped) = (drafted.cases.len(), drafted.cases.iter().filter(|case| !case["skip"].is_null()).count());
    if output.json {
        let document = json!({"files": [path], "suite_id": id, "model": drafted.model, "cases": count, "skipped": skipped, "notes": drafted.notes, "next": next});
        return style::json(&crate::util::secrets::redacted_document(document));
    }
    let summary = match (count, skipped) {
        (0, _) => "Every tool that was asked for already has a case.".to_owned(),
        (_, 0) => format!("{} drafted {}.", text::count(count, "case"), drafted.origin()),
        _ => format!(
            "{} drafted {}. Switched off with `skip`: {skipped}, each with its reason; --include-writes switches on those that may write.",
            text::count(count, "case"),
            drafted.origin()
        ),
    };
    let verb = if !is_update {
        "Created"
    } else if count == 0 {
        "Kept"
    } else {
        "Added to"
    };
    create::report(output, verb, &[&path], &[vec![summary], drafted.notes.clone()].concat(), next);
}
