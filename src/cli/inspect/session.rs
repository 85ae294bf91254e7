//! What each command of `inspect` does.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};

use super::{COMMANDS, Keeping};
use crate::agent::Chat;
use crate::author::pin::Pinner;
use crate::author::{NewFile, Scope, check_id, templates};
use crate::cli::call;
use crate::record::McpCall;
use crate::report::style::{DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::servers::{Connection, ServerInventory};
use crate::suite::SearchPath;
use crate::suite::file::{Problems, to_yaml};
use crate::toolbox::recording::{Recording, RecordingStore};
use crate::util::json::{as_text, sample};
use crate::util::text;

pub struct InspectSession<'a> {
    pub connection: Rc<Connection>,
    pub offer: ServerInventory,
    pub chat: Result<Chat<'a>, String>,
    pub keeping: Keeping,
    pub is_global: bool,
    /// As a suite can name it.
    pub server: Option<String>,
    pub identity: Option<String>,
    pub steps: Vec<McpCall>,
    /// These may be written again without --force.
    pub saved: Vec<PathBuf>,
}

/// For `--json`, and painted for people.
type Said = (Value, String);

fn listing(items: Vec<Value>, head: &[&str], row: impl Fn(&Value) -> Vec<String>) -> Said {
    let cells = |item| row(item).iter().map(|cell| paint(PLAIN, &text::excerpt(cell, 100))).collect();
    let shown = if items.is_empty() { paint(DIM, "There are none.") } else { table(head, items.iter().map(cells)) };
    (items.into(), shown)
}

fn field(item: &Value, key: &str) -> String {
    item[key].as_str().unwrap_or_default().to_owned()
}

fn whole(value: Value) -> Said {
    let shown = paint(PLAIN, &format!("{value:#}"));
    (value, shown)
}

fn tool_row(tool: &Value) -> Vec<String> {
    let schema = &tool["inputSchema"];
    let arguments = sample::properties(schema).map(|(name, _)| {
        if sample::required(schema).any(|own| own == name) { name.clone() } else { format!("[{name}]") }
    });
    vec![field(tool, "name"), arguments.collect::<Vec<_>>().join(" "), field(tool, "description")]
}

impl InspectSession<'_> {
    pub async fn obey(&mut self, command: &str, rest: &str) -> Result<Said, Problems> {
        let Some((_, usage, _)) = COMMANDS.iter().find(|(name, ..)| *name == command) else {
            return Err(format!(
                "there is no command `{}`; {}",
                text::excerpt(command, 40),
                text::suggest(command, COMMANDS.map(|(name, ..)| name))
            )
            .into());
        };
        if rest.is_empty() != usage.is_empty() {
            return Err(format!("write: {command} {usage}").into());
        }
        let (subject, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if [".tools", ".resources", ".prompts"].contains(&command) {
            self.offer = ServerInventory::read(&self.connection).await.map_err(|error| error.to_string())?;
        }
        let answered = match command {
            ".call" => call::call(&self.connection, subject, arguments).await,
            ".read" => self.connection.ask("resources/read", json!({"uri": rest})).await,
            ".prompt" => {
                let given = call::parse_arguments(arguments, &json!({}))?;
                let given: Value =
                    given.as_object().into_iter().flatten().map(|(name, value)| (name, as_text(value))).collect();
                self.connection.ask("prompts/get", json!({"name": subject, "arguments": given})).await
            }
            ".schema" => {
                return Ok(whole(self.connection.listed(subject).await.map_err(|error| error.to_string())?.definition));
            }
            ".say" => return Ok(self.say(rest).await?),
            ".save" => return self.save(subject, &arguments.split_whitespace().collect::<Vec<_>>()),
            _ => return Ok(self.look(command)),
        };
        let answered = answered.map_err(|error| error.to_string())?.redacted();
        let said = (
            call::described(&answered),
            format!("{}\n{}", call::shown(&answered), paint(DIM, &text::seconds(answered.ms / 1000.0))),
        );
        self.steps.push(answered);
        Ok(said)
    }

    fn look(&self, command: &str) -> Said {
        let (offer, server_info) = (&self.offer, &self.connection.client.server_info);
        match command {
            ".tools" => listing(offer.definitions(), &["Tool", "Arguments", "Description"], tool_row),
            ".resources" => {
                listing([&offer.resources[..], &offer.templates].concat(), &["URI", "Name", "Description"], |item| {
                    vec![
                        field(item, "uri") + &field(item, "uriTemplate"),
                        field(item, "name"),
                        field(item, "description"),
                    ]
                })
            }
            ".prompts" => listing(offer.prompts.clone(), &["Prompt", "Arguments", "Description"], |item| {
                let arguments: Vec<String> =
                    item["arguments"].as_array().into_iter().flatten().map(|one| field(one, "name")).collect();
                vec![field(item, "name"), arguments.join(" "), field(item, "description")]
            }),
            ".steps" => {
                listing(self.steps.iter().map(call::described).collect(), &["Request", "Parameters", "Reply"], |step| {
                    vec![field(step, "method"), step["params"].to_string(), field(step, "text")]
                })
            }
            ".info" => whole(
                json!({"server": self.connection.describe(), "capabilities": server_info.capabilities, "instructions": server_info.instructions}),
            ),
            _ => listing(
                COMMANDS.iter().map(|command| json!(command)).collect(),
                &["Command", "What it does"],
                |command| {
                    vec![
                        format!("{} {}", as_text(&command[0]), as_text(&command[1])),
                        as_text(&command[2]).into_owned(),
                    ]
                },
            ),
        }
    }

    async fn say(&mut self, message: &str) -> Result<Said, String> {
        let chat = self.chat.as_mut().map_err(|why| why.clone())?;
        let outcome = chat.say(message, None).await;
        let turn = std::mem::take(&mut *chat.gateway.state.trial());
        self.steps.extend(turn.calls().filter_map(McpCall::of_call));
        outcome.map_err(|fault| fault.message)?;
        Ok((
            json!(turn.turns.last()),
            turn.warnings.iter().map(|warning| paint(WARNING, warning)).collect::<Vec<_>>().join("\n"),
        ))
    }

    /// With notes for the user.
    fn suite(&self, id: &str) -> Result<(NewFile, Vec<String>), Problems> {
        let mut pinner = Pinner::new(&[], []);
        self.steps.iter().for_each(|step| pinner.add(&step.as_call(), None));
        let (mut head, mut case) = (json!({"suite_id": id, "name": templates::title(id)}), json!({"test_id": id}));
        self.server.iter().for_each(|server| head["server"] = server.as_str().into());
        self.identity.iter().for_each(|identity| case["identity"] = identity.as_str().into());
        case["steps"] = pinner.steps().into();
        Ok((NewFile::suite(&Scope::new(self.is_global)?, id, &to_yaml(&head)?, &[case])?, pinner.notes()))
    }

    fn save(&mut self, name: &str, words: &[&str]) -> Result<Said, Problems> {
        let keeping = match words
            .iter()
            .filter(|word| **word != "--force")
            .map(|word| word.trim_start_matches('-'))
            .collect::<Vec<_>>()[..]
        {
            [] => self.keeping,
            ["suite"] => Keeping::Suite,
            ["recording"] => Keeping::Recording,
            _ => return Err("write: .save NAME [suite | recording] [--force]".to_owned().into()),
        };
        let id = check_id(name).map_err(|why| format!("that cannot name a file; {why}"))?;
        if self.steps.is_empty() {
            return Err("nothing has been called yet, so there is nothing to save".to_owned().into());
        }
        let (suite, notes) = (keeping == Keeping::Suite).then(|| self.suite(&id)).transpose()?.unzip();
        let path =
            suite.as_ref().map_or(RecordingStore::new(self.is_global)?.path_for(&id), |suite| suite.path.clone());
        let taken = if suite.is_some() {
            Scope::new(self.is_global)?.existing(SearchPath::Suites, &id)
        } else {
            Vec::from_iter(path.exists().then(|| path.clone()))
        };
        if let Some(taken) = taken.iter().find(|taken| !self.saved.contains(taken) && !words.contains(&"--force")) {
            return Err(format!("{} already exists; choose another name, or add --force", taken.display()).into());
        }
        suite
            .map_or_else(|| Recording::of_offer(&self.offer, self.steps.clone()).save(&path), |suite| suite.write())?;
        self.saved.push(path.clone());
        let (notes, saved) = (
            notes.unwrap_or_default(),
            format!("Saved {} to {}.", text::count(self.steps.len(), "step"), path.display()),
        );
        Ok((json!({"file": path, "notes": notes}), paint(PLAIN, &[vec![saved], notes].concat().join("\n"))))
    }
}
