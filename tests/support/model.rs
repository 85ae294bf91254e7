//! A scripted model server on loopback that speaks all three APIs.

use std::collections::VecDeque;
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
    Answer::Reply(
        String::new(),
        calls.iter().map(|(tool, arguments)| (tool.to_string(), arguments.to_string())).collect(),
    )
}

pub fn http(status: u16, body: Value) -> Answer {
    Answer::Http(status, &[("retry-after", "0")], body.to_string())
}

pub fn from(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Answer {
    Answer::From(Arc::new(answer))
}

/// A judge's answer: a verdict and a quote for each criterion.
pub fn verdicts(entries: &[(&str, &str)]) -> String {
    json!({"criteria": entries.iter().map(|(verdict, quote)| json!({"quotes": [quote], "reasoning": "So it says.", "verdict": verdict})).collect::<Value>()}).to_string()
}

#[derive(Clone)]
pub struct Seen {
    pub role: &'static str,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Default)]
struct Script {
    answers: [VecDeque<Answer>; 3],
    seen: Vec<Seen>,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _runtime: tokio::runtime::Runtime,
}

const ROLES: [&str; 3] = ["agent", "user", "judge"];

impl Model {
    /// Each role gives its answers in order, and then repeats the last. Unless told otherwise the
    /// agent says "All done.", the user stops, and the judge passes one criterion on that quote.
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, script) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Script>>::default());
        runtime.spawn(
            axum::serve(
                listener,
                axum::Router::new().fallback(respond).layer(DefaultBodyLimit::disable()).with_state(script.clone()),
            )
            .into_future(),
        );
        Self { url, script, _runtime: runtime }
            .agent([say("All done.")])
            .user([say("###STOP###")])
            .judge([say(&verdicts(&[("pass", "All done.")]))])
    }

    fn script(self, role: usize, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script.lock().unwrap().answers[role] = answers.into_iter().collect();
        self
    }

    pub fn agent(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script(0, answers)
    }

    /// An agent that does these things and then says "All done."
    pub fn doing(answers: impl IntoIterator<Item = Answer>) -> Self {
        Self::new().agent(answers.into_iter().chain([say("All done.")]))
    }

    pub fn user(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script(1, answers)
    }

    pub fn judge(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.script(2, answers)
    }

    pub fn seen(&self, role: &str) -> Vec<Seen> {
        self.script.lock().unwrap().seen.iter().filter(|seen| seen.role == role).cloned().collect()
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

async fn respond(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let system = [&body["system"], &body["instructions"], &body["messages"][0]["content"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or_default();
    let role = if system.starts_with("You judge") { 2 } else { usize::from(system.starts_with("You are a person")) };
    let (mut answer, number) = {
        let mut script = script.lock().unwrap();
        script.seen.push(Seen { role: ROLES[role], path: uri.path().to_owned(), headers, body: body.clone() });
        let answers = &mut script.answers[role];
        (if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() }, script.seen.len())
    };
    loop {
        answer = match answer {
            Answer::From(answer) => answer(&body),
            Answer::After(delay, answer) => {
                tokio::time::sleep(delay).await;
                *answer
            }
            Answer::Http(status, headers, body) => {
                return (StatusCode::from_u16(status).unwrap(), axum::response::AppendHeaders(headers.to_vec()), body)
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
    let calls =
        calls.iter().enumerate().map(|(index, (name, arguments))| (format!("id_{number}_{index}"), name, arguments));
    let signed = format!("signed-{number}");
    if path.ends_with("/responses") {
        let calls = calls.map(|(id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
        let opening = [
            json!({"type": "reasoning", "encrypted_content": signed}),
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        ];
        json!({"status": "completed", "output": opening.into_iter().chain(calls).collect::<Value>(), "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 10}})
    } else if path.ends_with("/messages") {
        let calls = calls.map(|(id, name, arguments)| json!({"type": "tool_use", "id": id, "name": name, "input": serde_json::from_str::<Value>(arguments).unwrap()}));
        let opening =
            [json!({"type": "thinking", "thinking": "", "signature": signed}), json!({"type": "text", "text": text})];
        json!({"content": opening.into_iter().chain(calls).collect::<Value>(), "stop_reason": "end_turn", "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}})
    } else {
        let calls: Value = calls.map(|(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})).collect();
        let message = json!({"role": "assistant", "content": text, "tool_calls": calls, "reasoning_content": signed});
        json!({"model": "scripted", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens": 10, "total_tokens": 110}})
    }
}
