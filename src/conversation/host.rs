//! Hears what a server reports during a call, and answers what it asks.

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::TrialContext;
use super::user::Persona;
use crate::llm::prompts::Prompt;
use crate::llm::{Message, ModelError, Request};
use crate::mcp::{ClientCapabilities, Notice, RpcError, ServerRequestHandler};
use crate::record::{Event, Role, ServerMessage};
use crate::util::{json, secrets};

/// Each question may cost a model request, and the server's clock stops meanwhile.
const MAX_QUESTIONS: usize = 20;
/// Providers refuse a limit above their model's own, and a client may sample fewer tokens than it is asked for.
const MAX_SAMPLED_TOKENS: usize = 16_000;
const MAX_NOTICES: usize = 1000;

pub struct TrialRequestHandler<'a> {
    setting: TrialContext<'a>,
    /// Whether the agent's model is there for sampling.
    samples: bool,
    persona: Option<&'a Persona>,
    /// A step's own answer to elicitation.
    scripted: Option<&'a Value>,
    questions: usize,
    /// The role whose model the server last had to wait for.
    last_asked: Option<Role>,
    pub asides: Vec<ServerMessage>,
    /// A model that failed us. The call's outcome then says nothing about the server.
    pub model_error: Option<(Role, ModelError)>,
}

impl<'a> TrialRequestHandler<'a> {
    pub fn for_step(setting: TrialContext<'a>, scripted: Option<&'a Value>) -> Self {
        Self {
            setting,
            samples: false,
            persona: None,
            scripted,
            questions: 0,
            last_asked: None,
            asides: Vec::new(),
            model_error: None,
        }
    }

    pub fn for_agent(setting: TrialContext<'a>, persona: Option<&'a Persona>) -> Self {
        Self { samples: true, persona, ..Self::for_step(setting, None) }
    }

    fn record(&mut self, method: &str, params: Value, answer: Option<Value>) {
        let aside = ServerMessage { method: method.to_owned(), params, answer };
        (self.setting.emit)(Event::Aside(&aside));
        self.asides.push(aside);
    }

    fn give_up(&mut self, role: Role, error: ModelError) -> RpcError {
        self.model_error = Some((role, error));
        RpcError::new(ErrorCode::INTERNAL_ERROR, "the client's model is not available")
    }

    async fn sample(&mut self, params: &Value) -> Result<Value, RpcError> {
        let read = |message: &Value| {
            let content = &message["content"];
            let text = crate::record::readable(
                &json!({"content": if content.is_array() { content.clone() } else { json!([content]) }}),
            );
            if message["role"] == "assistant" { Message::assistant(&text) } else { Message::User(text) }
        };
        let messages: Vec<Message> = params["messages"].as_array().into_iter().flatten().map(read).collect();
        if messages.is_empty() || params.get("tools").is_some() {
            return Err(RpcError::new(
                ErrorCode::INVALID_PARAMS,
                "sampling needs `messages`, and this client does not take `tools` with it",
            ));
        }
        let system = params["systemPrompt"].as_str().unwrap_or_default();
        let wanted = params["maxTokens"].as_f64().filter(|limit| *limit >= 1.0);
        let max_tokens = wanted.map(|limit| MAX_SAMPLED_TOKENS.min(limit as usize));
        let request = Request { max_tokens, ..Request::new(system, &messages) };
        self.last_asked = Some(Role::Agent);
        let asked = self.setting.session.ask(Role::Agent, request).await;
        let reply = asked.map_err(|error| self.give_up(Role::Agent, error))?;
        Ok(json!({
            "role": "assistant",
            "content": {"type": "text", "text": reply.text},
            "model": self.setting.session.names().remove(&Role::Agent).unwrap_or_default(),
            "stopReason": if reply.is_cut_off { "maxTokens" } else { "endTurn" },
        }))
    }

    async fn elicit(&mut self, params: &Value) -> Result<Value, RpcError> {
        let schema = &params["requestedSchema"];
        let mut answer = match (self.scripted, self.persona) {
            (Some(scripted), _) => scripted.clone(),
            (None, Some(persona)) if params["mode"] != "url" => {
                self.fill_in(persona, &json!({"message": params["message"], "form": schema})).await?
            }
            _ => json!({"action": "decline"}),
        };
        if answer["action"] != "accept" {
            return Ok(json!({"action": answer["action"]}));
        }
        let mut content = answer["content"].as_object_mut().map(std::mem::take).unwrap_or_default();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if let Some(default) = field.get("default") {
                content.entry(name).or_insert(default.clone());
            }
        }
        Ok(json!({"action": "accept", "content": content}))
    }

    async fn fill_in(&mut self, persona: &Persona, form: &Value) -> Result<Value, RpcError> {
        let system = self
            .setting
            .prompts
            .render(Prompt::Elicitation, None, &persona.0)
            .map_err(|why| self.give_up(Role::User, ModelError::Failed(why)))?;
        self.last_asked = Some(Role::User);
        let messages = [Message::User(form.to_string())];
        for _ in 0..2 {
            let reply = match self.setting.session.ask(Role::User, Request::new(&system, &messages)).await {
                Ok(reply) => reply.text,
                Err(ModelError::Empty) => continue,
                Err(error) => return Err(self.give_up(Role::User, error)),
            };
            match json::objects_in(&reply).last().map(|(_, answer)| answer) {
                Some(answer) if matches!(answer["action"].as_str(), Some("accept" | "decline" | "cancel")) => {
                    return Ok(answer);
                }
                Some(content) if content.get("action").is_none() => {
                    return Ok(json!({"action": "accept", "content": content}));
                }
                None if super::user::read(&reply).1.is_some() => return Ok(json!({"action": "decline"})),
                _ => {}
            }
        }
        Err(self
            .give_up(Role::User, ModelError::Failed("it twice gave no JSON answer to the server's form".to_owned())))
    }
}

impl ServerRequestHandler for TrialRequestHandler<'_> {
    fn notice(&mut self, Notice { method, mut params }: Notice) {
        // A server can cancel only its own questions. Whatever it answers after that is owed to a slow model.
        if method == "notifications/cancelled" {
            if let Some(role) = self.last_asked {
                self.model_error.get_or_insert((role, ModelError::TooSlowForServer));
            }
            return;
        }
        if self.asides.len() < MAX_NOTICES {
            params.as_object_mut().map(|fields| fields.shift_remove("progressToken"));
            self.record(&method, secrets::json_without_credentials(params), None);
        }
    }

    async fn answer(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        let params = secrets::json_without_credentials(params);
        self.questions += 1;
        let answer = match method {
            _ if self.questions > MAX_QUESTIONS => {
                return Err(RpcError::new(
                    ErrorCode::INVALID_REQUEST,
                    format!("one call may ask at most {MAX_QUESTIONS} questions"),
                ));
            }
            "sampling/createMessage" if self.samples => Box::pin(self.sample(&params)).await,
            "elicitation/create" if self.setting.client_capabilities != ClientCapabilities::Nothing => {
                Box::pin(self.elicit(&params)).await
            }
            _ => Err(RpcError::not_served(method)),
        };
        self.record(
            method,
            params,
            Some(secrets::json_without_credentials(
                answer.clone().unwrap_or_else(|error| json!({"error": error.to_json()})),
            )),
        );
        answer
    }
}
