//! The exchange with the model about one draft: small questions, each with the form of its answer.

use std::cell::Cell;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::flaw::Flaw;
use super::forms::{Enforcement, Form};
use crate::author::generate::explore::{Findings, Subject};
use crate::llm::{Message, ModelSession, Request, SystemPrompt};
use crate::mcp::Tool;
use crate::record::Role;
use crate::servers::ServerInventory;
use crate::util::{json, secrets, text};

/// How often one draft is sent back before it is dropped.
const MAX_REPAIRS: usize = 3;
const MAX_OBSERVATIONS: usize = 6;
/// Ends a small model's answer that has begun to repeat itself.
const MAX_SMALL_ANSWER_TOKENS: usize = 500;

/// The model that drafts, and what it knows of the server.
pub struct Author<'a> {
    pub session: &'a ModelSession<'a>,
    pub system: SystemPrompt,
    pub enforcement: Enforcement,
    pub inventory: &'a ServerInventory,
    pub findings: &'a Findings,
    pub has_answered: Cell<bool>,
}

impl<'a> Author<'a> {
    pub fn is_small(&self) -> bool {
        self.enforcement == Enforcement::Grammar
    }

    /// A text from the server, as short as the model needs it.
    pub fn excerpt(&self, text: &str) -> String {
        text::excerpt(text, if self.is_small() { 300 } else { 1500 })
    }

    pub fn interview(&'a self, tools: &[&Tool]) -> Interview<'a> {
        Interview {
            author: self,
            messages: Vec::new(),
            untold: vec![self.describe_server(tools).to_string()],
            repairs: 0,
        }
    }

    fn describe_server(&self, tools: &[&Tool]) -> Value {
        let mut seen = Vec::new();
        for observation in &self.findings.observations {
            let source = match &observation.subject {
                Subject::Tool(name) if tools.iter().any(|tool| tool.name == *name) => name,
                Subject::Tool(_) | Subject::Prompt(_) => continue,
                Subject::Resource(uri) => uri,
            };
            if seen.len() < MAX_OBSERVATIONS && seen.iter().all(|earlier: &Value| earlier["from"] != **source) {
                let result = self.excerpt(&observation.reply.content());
                seen.push(json!({"from": source, "arguments": observation.arguments, "result": result}));
            }
        }
        secrets::redacted_json(json!({
            "server": self.inventory.name,
            "instructions": self.inventory.instructions.as_deref().map(|text| self.excerpt(text)),
            "tools": tools.iter().map(|tool| self.describe_tool(tool)).collect::<Value>(),
            "seen": seen,
        }))
    }

    fn describe_tool(&self, tool: &Tool) -> Value {
        let mut schema = tool.input_schema().clone();
        if let Some(keywords) = schema.as_object_mut() {
            keywords.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "title" | "type"));
        }
        json!({"name": tool.name, "description": self.excerpt(tool.description()), "input": schema})
    }
}

pub struct Interview<'a> {
    pub author: &'a Author<'a>,
    messages: Vec<Message>,
    /// Goes before the next question.
    untold: Vec<String>,
    repairs: usize,
}

impl Interview<'_> {
    pub fn tell(&mut self, news: String) {
        self.untold.push(news);
    }

    pub fn was_repaired(&self) -> bool {
        self.repairs > 0
    }

    /// Has the next answer repair the flaw, or returns it once the draft has had too many.
    pub fn send_back(&mut self, flaw: Flaw) -> Result<(), Flaw> {
        if self.repairs == MAX_REPAIRS {
            return Err(flaw);
        }
        self.repairs += 1;
        self.tell(format!("That cannot be used: {flaw}."));
        Ok(())
    }

    /// Asks until the answer has the form.
    pub async fn ask<T: DeserializeOwned>(&mut self, question: &str, form: &Form) -> Result<T, Flaw> {
        loop {
            let reply = self.ask_once(question, form).await?;
            if let Some(answer) = json::objects_in(&reply).find_map(|(_, object)| T::deserialize(object).ok()) {
                return Ok(answer);
            }
            self.send_back(Flaw::WrongForm)?;
        }
    }

    async fn ask_once(&mut self, question: &str, form: &Form) -> Result<String, Flaw> {
        let author = self.author;
        self.tell(format!("{question}\nAnswer with {}", form.example));
        let message = std::mem::take(&mut self.untold).join("\n\n");
        self.messages
            .push(Message::User(secrets::redact(&message).into_owned()));
        let schema = secrets::redacted_json(form.schema.clone());
        let request = Request {
            schema: Some(&schema),
            max_tokens: author.is_small().then_some(MAX_SMALL_ANSWER_TOKENS),
            ..Request::new(&author.system, &self.messages)
        };
        let reply = author.session.ask(Role::Agent, request).await.map_err(Flaw::Model)?;
        author.has_answered.set(true);
        let text = reply.text.clone();
        self.messages.push(Message::Assistant(reply));
        Ok(text)
    }
}
