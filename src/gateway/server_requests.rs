//! Hears what a server reports during a call, and answers what it asks: sampling and elicitation.

use futures_util::future::LocalBoxFuture;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::context::TrialContext;
use crate::llm::{Message, ModelError, Request, SystemPrompt};
use crate::mcp::{ClientCapabilities, Frame, LastReply, Notice, RpcError, ServerRequestHandler};
use crate::record::{Event, Role, ServerMessage, readable};
use crate::util::{json, secrets};

/// Each question may cost a model request, and the server's clock stops meanwhile.
const MAX_QUESTIONS: usize = 20;
/// Providers refuse a limit above their model's own, and a client may sample fewer tokens than it is asked for.
const MAX_SAMPLED_TOKENS: usize = 16_000;
const MAX_NOTICES: usize = 1000;

/// Answers a server's form as the user would.
pub trait FormFiller {
    /// Returns the `action`, and with `accept` the `content`.
    fn fill_in<'a>(&'a self, context: TrialContext<'a>, form: Value) -> LocalBoxFuture<'a, Result<Value, ModelError>>;
}

/// Where the answer to a form comes from.
#[derive(Clone, Copy)]
enum FormSource<'a> {
    Nobody,
    Step(&'a Value),
    User(&'a dyn FormFiller),
}

pub struct TrialRequestHandler<'a> {
    context: TrialContext<'a>,
    /// Whether the agent's model is there for sampling.
    can_sample: bool,
    forms: FormSource<'a>,
    questions_asked: usize,
    /// The role whose model the server last had to wait for.
    last_asked: Option<Role>,
    pub messages: Vec<ServerMessage>,
    pub last_reply: LastReply,
    /// A model that failed us. The call's outcome then says nothing about the server.
    pub model_error: Option<(Role, ModelError)>,
}

impl<'a> TrialRequestHandler<'a> {
    pub fn for_step(context: TrialContext<'a>, form_answer: Option<&'a Value>) -> Self {
        Self {
            context,
            can_sample: false,
            forms: form_answer.map_or(FormSource::Nobody, FormSource::Step),
            questions_asked: 0,
            last_asked: None,
            messages: Vec::new(),
            last_reply: LastReply::default(),
            model_error: None,
        }
    }

    pub fn for_agent(context: TrialContext<'a>, user: Option<&'a dyn FormFiller>) -> Self {
        let forms = user.map_or(FormSource::Nobody, FormSource::User);
        Self {
            can_sample: true,
            forms,
            ..Self::for_step(context, None)
        }
    }

    fn record(&mut self, method: &str, params: Value, answer: Option<Value>) {
        let message = ServerMessage {
            method: method.to_owned(),
            params,
            answer,
        };
        (self.context.emit)(Event::Aside(&message));
        self.messages.push(message);
    }

    fn give_up(&mut self, role: Role, error: ModelError) -> RpcError {
        self.model_error = Some((role, error));
        RpcError::new(ErrorCode::INTERNAL_ERROR, "the client's model is not available")
    }

    async fn sample(&mut self, params: &Value) -> Result<Value, RpcError> {
        let messages: Vec<Message> = params["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .map(read_message)
            .collect();
        if messages.is_empty() || params.get("tools").is_some() {
            let why = "sampling needs `messages`, and this client does not take `tools` with it";
            return Err(RpcError::new(ErrorCode::INVALID_PARAMS, why));
        }
        let system_prompt = SystemPrompt::verbatim(params["systemPrompt"].as_str().unwrap_or_default());
        let wanted_tokens = params["maxTokens"].as_f64().filter(|limit| *limit >= 1.0);
        let max_tokens = wanted_tokens.map(|limit| MAX_SAMPLED_TOKENS.min(limit as usize));
        let request = Request {
            max_tokens,
            ..Request::new(&system_prompt, &messages)
        };
        self.last_asked = Some(Role::Agent);
        let asked = self.context.session.ask(Role::Agent, request).await;
        let reply = asked.map_err(|error| self.give_up(Role::Agent, error))?;
        Ok(json!({
            "role": "assistant",
            "content": {"type": "text", "text": secrets::without_credentials(&reply.text)},
            "model": self.context.session.names().remove(&Role::Agent).unwrap_or_default(),
            "stopReason": if reply.is_cut_off { "maxTokens" } else { "endTurn" },
        }))
    }

    async fn elicit(&mut self, params: &Value) -> Result<Value, RpcError> {
        let schema = &params["requestedSchema"];
        let answer = match self.forms {
            FormSource::Step(answer) => answer.clone(),
            FormSource::User(user) if params["mode"] != "url" => {
                self.last_asked = Some(Role::User);
                let form = json!({"message": params["message"], "form": schema});
                user.fill_in(self.context, form)
                    .await
                    .map_err(|error| self.give_up(Role::User, error))?
            }
            _ => json!({"action": "decline"}),
        };
        if answer["action"] != "accept" {
            return Ok(json!({"action": answer["action"]}));
        }
        let mut content = answer["content"].as_object().cloned().unwrap_or_default();
        for (name, field) in json::sample::properties(schema) {
            if let Some(default) = field.get("default") {
                content.entry(name).or_insert(default.clone());
            }
        }
        Ok(json!({"action": "accept", "content": content}))
    }
}

fn read_message(message: &Value) -> Message {
    let text = readable(&json!({"content": json::one_or_all(&message["content"])}));
    if message["role"] == "assistant" {
        Message::assistant(&text)
    } else {
        Message::User(text)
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
        if self.messages.len() >= MAX_NOTICES {
            return;
        }
        if let Some(fields) = params.as_object_mut() {
            fields.shift_remove("progressToken");
        }
        self.record(&method, secrets::json_without_credentials(params), None);
    }

    fn replied(&mut self, frame: Option<Frame>) {
        self.last_reply.replied(frame);
    }

    async fn answer(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.questions_asked += 1;
        if self.questions_asked > MAX_QUESTIONS {
            let why = format!("one call may ask at most {MAX_QUESTIONS} questions");
            return Err(RpcError::new(ErrorCode::INVALID_REQUEST, why));
        }
        let params = secrets::json_without_credentials(params);
        let takes_forms = self.context.client_capabilities != ClientCapabilities::Nothing;
        let answer = match method {
            "sampling/createMessage" if self.can_sample => Box::pin(self.sample(&params)).await,
            "elicitation/create" if takes_forms => Box::pin(self.elicit(&params)).await,
            _ => Err(RpcError::not_served(method)),
        };
        let shown = answer.clone().unwrap_or_else(|error| json!({"error": error.to_json()}));
        self.record(method, params, Some(secrets::json_without_credentials(shown)));
        answer
    }
}
