//! A scripted model server on loopback that speaks all three APIs.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

#[derive(Clone)]
pub enum Answer {
    /// Text, and calls with their arguments as written.
    Reply(String, Vec<(String, String)>),
    Http(u16, &'static [(&'static str, &'static str)], String),
    After(Duration, Box<Answer>),
    /// The connection breaks after this much of a body.
    Cut(String),
    Endless,
    /// Depends on the request's body.
    From(Arc<dyn Fn(&Value) -> Answer + Send + Sync>),
}

pub fn say(text: &str) -> Answer {
    Answer::Reply(text.to_owned(), Vec::new())
}

pub fn call(tool: &str, arguments: Value) -> Answer {
    calls(&[(tool, &arguments.to_string())])
}

pub fn calls(calls: &[(&str, &str)]) -> Answer {
    let calls = calls
        .iter()
        .map(|(tool, arguments)| (tool.to_string(), arguments.to_string()));
    Answer::Reply(String::new(), calls.collect())
}

pub fn http(status: u16, body: Value) -> Answer {
    Answer::Http(status, &[("retry-after", "0")], body.to_string())
}

pub fn from(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Answer {
    Answer::From(Arc::new(answer))
}

/// A judge's answer: a verdict and a quote for each criterion.
pub fn verdicts(entries: &[(&str, &str)]) -> String {
    let criteria: Value = entries
        .iter()
        .map(|(verdict, quote)| json!({"quotes": [quote], "explanation": "So it says.", "verdict": verdict}))
        .collect();
    json!({"criteria": criteria}).to_string()
}

/// A judge that passes every criterion. It quotes each line of the transcript, so whatever could count as evidence is on offer.
pub fn always_passes() -> Answer {
    from(|body| {
        let brief = body["messages"][1]["content"].as_str().unwrap();
        let (transcript, task) = brief.split_once("TRANSCRIPT>>>").unwrap();
        let quotes: Vec<&str> = transcript.lines().skip(1).collect();
        let count = task
            .lines()
            .filter(|line| line.starts_with(|c: char| c.is_ascii_digit()))
            .count();
        let pass = json!({"quotes": quotes, "explanation": "Fine.", "absence": true, "verdict": "pass"});
        say(&json!({"criteria": vec![pass; count]}).to_string())
    })
}

/// Sorts every criterion of the request into this kind.
pub fn all_of_kind(kind: &'static str) -> Answer {
    from(move |body| {
        let messages = body.get("messages").unwrap_or(&body["input"]).as_array().unwrap();
        let content = &messages.last().unwrap()["content"];
        let asked: Value = serde_json::from_str(content.as_str().or(content[0]["text"].as_str()).unwrap()).unwrap();
        say(&json!({"sorted": vec![kind; asked["criteria"].as_array().unwrap().len()]}).to_string())
    })
}

/// A request that the model server got.
#[derive(Clone)]
pub struct Seen {
    pub role: &'static str,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Default)]
struct Script {
    answers: HashMap<&'static str, VecDeque<Answer>>,
    seen: Vec<Seen>,
}

impl Script {
    /// Notes the request. Returns its answer, and its number among all requests.
    fn answer(&mut self, request: Seen) -> (Answer, usize) {
        let answers = self.answers.get_mut(request.role).unwrap();
        let answer = if answers.len() > 1 {
            answers.pop_front().unwrap()
        } else {
            answers[0].clone()
        };
        self.seen.push(request);
        (answer, self.seen.len())
    }
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _runtime: tokio::runtime::Runtime,
}

const ROLES: [&str; 4] = ["agent", "user", "judge", "sorter"];

impl Model {
    /// Each role gives its answers in order, and then repeats the last. Unless told otherwise the
    /// agent says "All done.", the user stops, and the judge passes one criterion on that quote.
    /// Asked for the kinds of criteria, it calls them all `words`.
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let app = axum::Router::new()
            .fallback(respond)
            .layer(DefaultBodyLimit::disable())
            .with_state(script.clone());
        runtime.spawn(axum::serve(listener, app).into_future());
        Self {
            url,
            script,
            _runtime: runtime,
        }
        .agent([say("All done.")])
        .user([say("###STOP###")])
        .judge([say(&verdicts(&[("pass", "All done.")]))])
        .sorter([all_of_kind("words")])
    }

    fn script(self, role: &'static str, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script
            .lock()
            .unwrap()
            .answers
            .insert(role, answers.into_iter().collect());
        self
    }

    pub fn agent(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script("agent", answers)
    }

    /// An agent that does these things and then says "All done."
    pub fn doing(answers: impl IntoIterator<Item = Answer>) -> Self {
        Self::new().agent(answers.into_iter().chain([say("All done.")]))
    }

    pub fn user(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script("user", answers)
    }

    pub fn judge(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script("judge", answers)
    }

    /// The judge's model, when it is asked for the kinds of criteria.
    pub fn sorter(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script("sorter", answers)
    }

    pub fn seen(&self, role: &str) -> Vec<Seen> {
        assert!(ROLES.contains(&role), "there is no role `{role}`");
        self.script
            .lock()
            .unwrap()
            .seen
            .iter()
            .filter(|seen| seen.role == role)
            .cloned()
            .collect()
    }

    /// The body of a role's latest request.
    pub fn last(&self, role: &str) -> Value {
        self.seen(role).pop().expect("the role was asked").body
    }

    /// All that a role was sent.
    pub fn told(&self, role: &str) -> String {
        self.seen(role).iter().map(|seen| seen.body.to_string()).collect()
    }
}

/// Tells the roles apart by the first words of their built-in prompts.
fn role_of(body: &Value) -> &'static str {
    let messages = body.get("messages").unwrap_or(&body["input"]);
    let places = [&body["system"], &body["instructions"], &messages[0]["content"]];
    match places
        .into_iter()
        .find_map(|place| place.as_str().or(place[0]["text"].as_str()))
    {
        Some(prompt) if prompt.starts_with("You judge") => "judge",
        Some(prompt) if prompt.starts_with("You sort") => "sorter",
        Some(prompt) if prompt.starts_with("You are a person") => "user",
        _ => "agent",
    }
}

async fn respond(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let request = Seen {
        role: role_of(&body),
        path: uri.path().to_owned(),
        headers,
        body: body.clone(),
    };
    let (mut answer, number) = script.lock().unwrap().answer(request);
    loop {
        answer = match answer {
            Answer::From(answer) => answer(&body),
            Answer::After(delay, answer) => {
                tokio::time::sleep(delay).await;
                *answer
            }
            Answer::Http(status, headers, body) => {
                return (
                    StatusCode::from_u16(status).unwrap(),
                    axum::response::AppendHeaders(headers.to_vec()),
                    body,
                )
                    .into_response();
            }
            Answer::Cut(start) => {
                let broken = stream::once(tokio::time::sleep(Duration::from_millis(5))).map(|()| Err(std::fmt::Error));
                return Body::from_stream(stream::iter([Ok(start)]).chain(broken)).into_response();
            }
            Answer::Endless => {
                return Body::from_stream(stream::repeat(Ok::<_, std::fmt::Error>(" ".repeat(1 << 16))))
                    .into_response();
            }
            Answer::Reply(text, calls) => return Json(encode(uri.path(), &text, &calls, number)).into_response(),
        };
    }
}

/// A reply that used 100 tokens in, 40 of them cached, and 10 out, with reasoning that has to come back.
fn encode(path: &str, text: &str, calls: &[(String, String)], number: usize) -> Value {
    let mut tool_calls = Vec::new();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        tool_calls.push(ToolCall {
            id: format!("id_{number}_{index}"),
            name,
            arguments,
        });
    }
    let reasoning = format!("signed-{number}");
    if path.ends_with("/responses") {
        responses_reply(text, &tool_calls, &reasoning)
    } else if path.ends_with("/messages") {
        messages_reply(text, &tool_calls, &reasoning)
    } else {
        chat_reply(text, &tool_calls, &reasoning)
    }
}

struct ToolCall<'a> {
    id: String,
    name: &'a str,
    arguments: &'a str,
}

fn responses_reply(text: &str, calls: &[ToolCall], reasoning: &str) -> Value {
    let mut output = vec![
        json!({"type": "reasoning", "encrypted_content": reasoning}),
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
    ];
    for ToolCall { id, name, arguments } in calls {
        output.push(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
    }
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 10});
    json!({"status": "completed", "output": output, "usage": usage})
}

fn messages_reply(text: &str, calls: &[ToolCall], reasoning: &str) -> Value {
    let mut content = vec![json!({"type": "thinking", "thinking": "", "signature": reasoning})];
    content.push(json!({"type": "text", "text": text}));
    for ToolCall { id, name, arguments } in calls {
        let input: Value = serde_json::from_str(arguments).unwrap();
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    }
    let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10});
    json!({"content": content, "stop_reason": "end_turn", "usage": usage})
}

fn chat_reply(text: &str, calls: &[ToolCall], reasoning: &str) -> Value {
    let mut tool_calls = Vec::new();
    for ToolCall { id, name, arguments } in calls {
        tool_calls.push(json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    }
    let message =
        json!({"role": "assistant", "content": text, "tool_calls": tool_calls, "reasoning_content": reasoning});
    let usage = json!({
        "prompt_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 40},
        "completion_tokens": 10,
        "total_tokens": 110,
    });
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    json!({"model": "scripted", "choices": [choice], "usage": usage})
}
