//! What each command of `inspect` does.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};

use super::command::{Command, InspectError, SaveFormat};
use crate::agent::Chat;
use crate::author::pin::{PinNote, Pinner};
use crate::author::{NewFile, Scope, title};
use crate::record::{McpCall, Trial};
use crate::servers::{Connection, ServerInventory};
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems, to_yaml};
use crate::toolbox::call;
use crate::toolbox::portability::{self, Portability};
use crate::toolbox::recording::{Recording, RecordingStore, request_of_call, with_exact_reply};
use crate::util::json::as_text;

/// What a command found or did.
pub enum Answer {
    Tools(Vec<Value>),
    /// With the templates.
    Resources(Vec<Value>),
    Prompts(Vec<Value>),
    Steps(Vec<McpCall>),
    /// A tool's definition, or what the server says of itself.
    Document(Value),
    Agents(Vec<Portability>),
    Reply(McpCall),
    /// One exchange with the agent.
    Said(Box<Trial>),
    Saved {
        path: PathBuf,
        steps: usize,
        notes: Vec<PinNote>,
    },
    Help,
}

/// What `.save` writes, and where.
#[derive(Clone)]
pub struct SaveOptions {
    pub default_format: SaveFormat,
    pub is_global: bool,
    /// As a suite can name it.
    pub server: Option<String>,
    pub identity: Option<String>,
}

pub struct InspectSession<'a> {
    pub connection: Rc<Connection>,
    pub inventory: ServerInventory,
    /// Why there is no agent matters only once someone talks to it.
    chat: Result<Chat<'a>, Problems>,
    save_options: SaveOptions,
    steps: Vec<McpCall>,
    /// The results as the server spelt them, where that differs, by the position of their step.
    reply_texts: HashMap<usize, String>,
    /// These may be written again without --force.
    saved_paths: Vec<PathBuf>,
}

impl<'a> InspectSession<'a> {
    pub(super) fn new(
        connection: Rc<Connection>,
        inventory: ServerInventory,
        chat: Result<Chat<'a>, Problems>,
        save_options: SaveOptions,
    ) -> Self {
        Self {
            connection,
            inventory,
            chat,
            save_options,
            steps: Vec::new(),
            reply_texts: HashMap::new(),
            saved_paths: Vec::new(),
        }
    }

    pub async fn execute(&mut self, line: &str) -> Result<Answer, Problems> {
        Ok(match Command::parse(line)? {
            Command::Tools => Answer::Tools(self.refresh().await?.definitions()),
            Command::Resources => {
                let inventory = self.refresh().await?;
                Answer::Resources([inventory.resources.as_slice(), &inventory.templates].concat())
            }
            Command::Prompts => Answer::Prompts(self.refresh().await?.prompts.clone()),
            Command::Schema { tool } => {
                Answer::Document(self.connection.listed(tool).await?.definition.as_ref().clone())
            }
            Command::Call { tool, arguments } => {
                let (reply, text) = call::call_keeping_text(&self.connection, tool, arguments).await?;
                self.reply_texts.extend(text.map(|text| (self.steps.len(), text)));
                self.add_step(reply)
            }
            Command::Read { uri } => self.add_step(self.connection.ask("resources/read", json!({"uri": uri})).await?),
            Command::Prompt { name, arguments } => self.add_step(self.get_prompt(name, arguments).await?),
            Command::Say { message } => self.say(message).await?,
            Command::Steps => Answer::Steps(self.steps.clone()),
            Command::Save { id, format, force } => self.save(&id, format, force)?,
            Command::Info => Answer::Document(self.info()),
            Command::Agents => {
                self.refresh().await?;
                Answer::Agents(portability::survey(&self.connection.name, &self.inventory))
            }
            Command::Help => Answer::Help,
        })
    }

    async fn refresh(&mut self) -> Result<&ServerInventory, Problems> {
        self.inventory = ServerInventory::read(&self.connection).await?;
        Ok(&self.inventory)
    }

    fn add_step(&mut self, request: McpCall) -> Answer {
        let request = request.redacted();
        self.steps.push(request.clone());
        Answer::Reply(request)
    }

    /// A prompt's arguments are all texts.
    async fn get_prompt(&self, name: &str, written_arguments: &str) -> Result<McpCall, Problems> {
        let parsed = call::parse_arguments(written_arguments, &json!({}))?;
        let arguments: Value = parsed
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name, as_text(value)))
            .collect();
        Ok(self
            .connection
            .ask("prompts/get", json!({"name": name, "arguments": arguments}))
            .await?)
    }

    fn info(&self) -> Value {
        let info = &self.connection.client.server_info;
        json!({"server": self.connection.describe(), "capabilities": info.capabilities, "instructions": info.instructions})
    }

    async fn say(&mut self, message: &str) -> Result<Answer, Problems> {
        let chat = self.chat.as_mut().map_err(|problems| problems.clone())?;
        let outcome = chat.say(message, None).await;
        let exchange = std::mem::take(&mut *chat.gateway.state.trial());
        // The calls were made, even if the agent then failed.
        for call in exchange.calls() {
            if let Some(request) = request_of_call(call) {
                self.reply_texts
                    .extend(call.reply_text.clone().map(|text| (self.steps.len(), text)));
                self.steps.push(request);
            }
        }
        outcome.map_err(|failure| Problem::new(failure.message))?;
        Ok(Answer::Said(Box::new(exchange)))
    }

    fn save(&mut self, id: &str, format: Option<SaveFormat>, force: bool) -> Result<Answer, Problems> {
        if self.steps.is_empty() {
            return Err(InspectError::NothingToSave.into());
        }
        let (path, notes) = match format.unwrap_or(self.save_options.default_format) {
            SaveFormat::Suite => self.save_suite(id, force)?,
            SaveFormat::Recording => (self.save_recording(id, force)?, Vec::new()),
        };
        self.saved_paths.push(path.clone());
        Ok(Answer::Saved {
            path,
            steps: self.steps.len(),
            notes,
        })
    }

    fn check_replaceable(&self, path: PathBuf, force: bool) -> Result<(), InspectError> {
        if force || self.saved_paths.contains(&path) {
            Ok(())
        } else {
            Err(InspectError::FileExists(path))
        }
    }

    fn save_recording(&self, id: &str, force: bool) -> Result<PathBuf, Problems> {
        let path = RecordingStore::new(self.save_options.is_global)?.path_for(id);
        if path.exists() {
            self.check_replaceable(path.clone(), force)?;
        }
        let exact = |(position, step): (usize, &McpCall)| {
            with_exact_reply(step.clone(), self.reply_texts.get(&position).map(String::as_str))
        };
        let steps = self.steps.iter().enumerate().map(exact).collect();
        Recording::of_inventory(&self.inventory, steps).save(&path)?;
        Ok(path)
    }

    fn save_suite(&self, id: &str, force: bool) -> Result<(PathBuf, Vec<PinNote>), Problems> {
        let mut pinner = Pinner::new(&[], []);
        for step in &self.steps {
            pinner.add(&step.as_call(), None);
        }
        let mut head = json!({"suite_id": id, "name": title(id)});
        if let Some(server) = &self.save_options.server {
            head["server"] = json!(server);
        }
        let mut case = json!({"test_id": id});
        if let Some(identity) = &self.save_options.identity {
            case["identity"] = json!(identity);
        }
        case["steps"] = pinner.steps().into();

        let scope = Scope::new(self.save_options.is_global)?;
        let file = NewFile::suite(&scope, id, &to_yaml(&head)?, &[case])?;
        for path in scope.existing(SearchPath::Suites, id) {
            self.check_replaceable(path, force)?;
        }
        file.write()?;
        Ok((file.path, pinner.notes()))
    }
}
