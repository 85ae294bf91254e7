//! A scripted model that answers the questions of `generate`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex::Regex;
use serde_json::{Value, json};

use super::model::{Answer, from, say};

/// Unlike each other, so that no two messages count as one.
const OPENERS: [&str; 7] = [
    "Hello there, kindly help.",
    "Quick one for you!",
    "I wonder about something.",
    "Sorry to bother you again.",
    "My boss is asking.",
    "Before lunch, if possible:",
    "Urgent, from the front desk.",
];

/// In its answers, `ID` stands for the id of the first record that the draft made, and `MARK` for the draft's marker.
#[derive(Default)]
pub struct Author {
    /// The arguments for each tool.
    pub calls: Value,
    /// The first-call requests, by a part of the question.
    pub requests: Vec<(&'static str, Value)>,
    /// Each is the answer, once, to the first question that has this text.
    pub slips: Vec<(&'static str, Value)>,
}

impl Author {
    /// `otherwise` answers what is no question of `generate`.
    pub fn answer(mut self, otherwise: Answer) -> Answer {
        let slips = Mutex::new(std::mem::take(&mut self.slips));
        let cases = AtomicUsize::new(0);
        from(move |body| {
            let messages = body["messages"].as_array().unwrap();
            if !messages[0]["content"]
                .as_str()
                .unwrap()
                .starts_with("You help to write")
            {
                return otherwise.clone();
            }
            let texts = messages.iter().filter(|message| message["role"] == "user");
            let texts: Vec<&str> = texts.map(|message| message["content"].as_str().unwrap()).collect();
            let question = texts.last().unwrap().rsplit("\n\n").next().unwrap();
            let mut slips = slips.lock().unwrap();
            let answer = match slips.iter().position(|(part, _)| question.contains(part)) {
                Some(index) => slips.remove(index).1,
                None if question.starts_with("Write the case") => {
                    words(question, cases.fetch_add(1, Ordering::Relaxed))
                }
                None => self.right_answer(question, &body["response_format"]["json_schema"]["schema"]),
            };
            let all = texts.join("\n");
            let id = first_match(
                r#"(?:create|add)\w*` with .* gave .*?\b(?:id[\\": =]+|Added book )([\w-]+)"#,
                all.rsplit("Begin the case again").next().unwrap(),
            )
            .unwrap_or("T-0");
            let quoted_id = if id.parse::<u64>().is_ok() {
                id.to_owned()
            } else {
                format!("\"{id}\"")
            };
            let marker = last_match(r"with (u\d{5})\.", &all).unwrap_or("missing");
            say(&answer
                .to_string()
                .replace("\"ID\"", &quoted_id)
                .replace("ID", id)
                .replace("MARK", marker))
        })
    }

    fn right_answer(&self, question: &str, schema: &Value) -> Value {
        if question.contains("users might send") {
            let requests = self.requests.iter().find(|(part, _)| question.contains(part));
            return json!({"requests": requests.map_or(json!([]), |(_, requests)| requests.clone())});
        }
        let forms = schema["anyOf"].as_array().cloned().unwrap_or(vec![schema.clone()]);
        let mut offered = forms
            .iter()
            .flat_map(|form| form["properties"]["tool"]["enum"].as_array().unwrap());
        let known = offered.find_map(|tool| tool.as_str().filter(|tool| !self.calls[tool].is_null()));
        let tool = last_match("^Give a call of `([^`]+)`", question)
            .or(known)
            .unwrap_or_default();
        json!({"tool": tool, "arguments": self.calls[tool]})
    }
}

fn words(question: &str, number: usize) -> Value {
    let needed = last_match(r"must contain (.*?)\.(?: The user does|\n)", question).unwrap_or_default();
    let kind = last_match(r#""kind": "(\w+)""#, question).unwrap();
    let openers = [OPENERS[number % 7], OPENERS[number / 7 % 7]].join(" ");
    json!({
        "name": "",
        "message": format!("{openers} {needed}"),
        "criteria": [{"text": "The agent does it.", "kind": kind}],
    })
}

fn last_match<'t>(pattern: &str, text: &'t str) -> Option<&'t str> {
    let found = Regex::new(pattern).unwrap().captures_iter(text).last()?;
    Some(found.get(1)?.as_str())
}

fn first_match<'t>(pattern: &str, text: &'t str) -> Option<&'t str> {
    Some(Regex::new(pattern).unwrap().captures(text)?.get(1)?.as_str())
}
