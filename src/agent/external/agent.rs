//! An external agent as a run knows it: found by its name, checked before anything starts, and started for each trial.

use std::sync::Arc;

use super::acp::Connection;
use super::conversation::{Conversation, Setup};
use super::error::ExternalError;
use super::profile::{AgentKind, Command, Profile};
use super::program::{Program, turn_to_start};
use super::workspace::find_program;
use super::{lookup, own};
use crate::agent::interface::Agent;
use crate::process;
use crate::record::AgentProgram;
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::util::environment::Environment;
use crate::util::secrets;

/// A shorter value is a stand-in for a model that needs no key, and hiding it would garble other text.
const SHORTEST_KEY: usize = 8;

#[derive(Clone)]
pub struct ExternalAgent(Arc<Setup>);

/// How far an agent can be tried without a message.
#[derive(strum::Display)]
pub enum Reached {
    #[strum(to_string = "its address answers")]
    Address,
    #[strum(to_string = "its program was found")]
    Program,
    #[strum(to_string = "it starts and opens a session")]
    Session,
}

impl ExternalAgent {
    /// `other_names` are those of the agents that are not external, for the message about a misspelt one.
    pub fn find(
        written: &str,
        other_names: &[&str],
        variables: &Variables,
        environment: &Environment,
    ) -> Result<Self, Problems> {
        let profile = lookup::find(written, other_names, variables, environment)?;
        let mut keys = Vec::new();
        for name in profile.command().iter().flat_map(|command| &command.keys) {
            process::withhold_variable(name);
            if let Some(value) = environment.setting(name) {
                if value.len() >= SHORTEST_KEY {
                    secrets::add_token(value);
                }
                keys.push((name.clone(), value.to_owned()));
            }
        }
        Ok(Self(Arc::new(Setup {
            name: written.to_owned(),
            profile,
            keys,
            introduction: Default::default(),
        })))
    }

    /// Finds the mistakes in a profile, if the file is in a folder for those.
    pub fn check_profile(source: &Arc<Source>, variables: &Variables) -> Option<Result<(), Problems>> {
        let is_profile = source.folder().ends_with(lookup::FOLDER);
        is_profile.then(|| Profile::read(source, variables).map(drop))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether its program and its key are there. It starts nothing.
    pub fn check_installed(&self) -> Result<(), Problems> {
        let mut problems = Problems::default();
        if let Some(command) = self.0.profile.command() {
            problems.keep(self.check_program(command));
            problems.keep(self.check_key(command));
        }
        problems.or(())
    }

    fn check_program(&self, command: &Command) -> Result<(), Problem> {
        let program = command.words.first().map_or("", String::as_str);
        if find_program(program, command).is_some() {
            return Ok(());
        }
        let help = match &command.install {
            Some(line) => format!("install it with: {line}"),
            None => "check its spelling and PATH, and that it is executable".to_owned(),
        };
        let name = self.name();
        Err(Problem::new(format!(
            "the agent `{name}` needs the program `{program}`, which was not found"
        ))
        .help(help))
    }

    fn check_key(&self, command: &Command) -> Result<(), Problem> {
        let Some(first) = command.keys.first() else {
            return Ok(());
        };
        if !self.0.keys.is_empty() {
            return Ok(());
        }
        let name = self.name();
        let problem = Problem::new(format!(
            "the agent `{name}` needs a key in {}",
            command.keys.join(" or ")
        ));
        Err(problem.help(format!(
            "run `export {first}=…`, or put that in .env; your login is not used, since each trial has a fresh home"
        )))
    }

    /// Whether a model could reach this machine's shell and files through it.
    pub fn has_own_tools(&self) -> bool {
        matches!(&self.0.profile.kind, AgentKind::Acp(_, settings) if !settings.own_tools_off)
    }

    /// What the profile says, and what the program has said if it was tried out.
    pub fn program(&self) -> AgentProgram {
        let mut program = self.0.introduction.get().cloned().unwrap_or_default();
        program.version = self.0.profile.version.clone().or(program.version);
        program
    }

    /// Starts a program to ask it. One that does not start says nothing, and its trials will show why.
    pub async fn ask_what_it_is(&self) {
        if matches!(self.0.profile.kind, AgentKind::Acp(..)) {
            let _ = self.try_out().await;
        }
    }

    /// Goes as far as it can without a message to a model.
    pub async fn try_out(&self) -> Result<Reached, ExternalError> {
        let (command, settings) = match &self.0.profile.kind {
            AgentKind::Acp(command, settings) => (command, settings),
            AgentKind::Lines(_) => return Ok(Reached::Program),
            AgentKind::Http(endpoint) => return own::knock(endpoint).await.map(|()| Reached::Address),
        };
        let _starting = turn_to_start().await;
        let program = Program::start(command, &self.0.keys, vec!["server".to_owned()])?;
        let mut connection = Connection::new(program, command, settings);
        let version = connection.greet().await?;
        let session = connection.try_session().await;
        let model = session.as_ref().ok().cloned().flatten();
        self.0.introduction.get_or_init(|| AgentProgram { version, model });
        session.map(|_| Reached::Session)
    }

    /// An agent for one trial.
    pub fn start(&self, keeps_context: bool) -> Box<dyn Agent> {
        Box::new(Conversation::new(self.0.clone(), keeps_context))
    }
}
