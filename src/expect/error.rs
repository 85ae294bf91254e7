//! A step that is meant to be refused.

use regex::Regex;

use crate::record::{Check, Failure, View};
use crate::util::text;

#[derive(Default)]
pub struct ExpectedError {
    /// A JSON-RPC error code, or a command's exit code.
    pub code: Option<i64>,
    pub status: Option<usize>,
    pub message: Option<String>,
    pub matches: Option<Regex>,
    /// The tool must exist, and refuse in a well-formed way.
    pub is_about_input: bool,
    pub at: String,
}

impl ExpectedError {
    pub fn is_any(&self) -> bool {
        self.code.is_none() && self.status.is_none() && self.message.is_none() && self.matches.is_none()
    }

    pub fn check(&self, view: &View) -> Check {
        let demands = [
            self.is_about_input.then(|| " about the input".to_owned()),
            self.status.map(|status| format!(" with HTTP status {status}")),
            self.code.map(|code| format!(" with code {code}")),
            self.message.as_ref().map(|message| format!(" that says {message:?}")),
            self.matches
                .as_ref()
                .map(|pattern| format!(" that matches /{pattern}/")),
        ];
        let wanted = format!("an error{}", demands.into_iter().flatten().collect::<String>());
        let error = &view.0["error"];
        let fits = |said: &str| {
            self.code.is_none_or(|code| error["code"] == code)
                && !(self.is_about_input && error["code"] == -32601)
                && self.status.is_none_or(|status| error["status"] == status)
                && self
                    .message
                    .as_ref()
                    .is_none_or(|message| said.to_lowercase().contains(&message.to_lowercase()))
                && self.matches.as_ref().is_none_or(|pattern| pattern.is_match(said))
        };
        let outcome = match view.error_message() {
            Some(said) if fits(said) => Ok(()),
            Some(_) => Err(format!("expected {wanted}, but got {}", describe(view))),
            None => Err(format!(
                "expected {wanted}, but it succeeded: {}",
                text::excerpt(&crate::record::readable(&view.0["result"]), 200)
            )),
        };
        Check::new(format!("is {wanted}"), &self.at, outcome.map_err(Failure::failed))
    }
}

/// The view's error, with its kind.
pub fn describe(view: &View) -> String {
    let (error, said) = (
        &view.0["error"],
        text::excerpt(view.error_message().unwrap_or_default(), 500),
    );
    match error["kind"].as_str() {
        Some("tool") => format!("a tool error: {said}"),
        Some("rpc") => format!("JSON-RPC error {}: {said}", error["code"]),
        Some("command") => format!("exit code {}: {said}", error["code"]),
        _ => said,
    }
}
