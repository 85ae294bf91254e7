//! Decides what a provider's error means: try again, give up the case, or stop the run.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use super::error::{AttemptError, ContextOverflow, Halt, ModelError, ModelRefusal, ProviderAnswer, TransientFailure};
use crate::util::text;

/// Providers differ in the status of these errors, so they are known by their codes and words, in lower case.
const SPENT_QUOTA: &[&str] = &[
    "insufficient_quota",
    "insufficient_user_quota",
    "insufficient credits",
    "insufficient balance",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "api usage limits",
    "billing_hard_limit_reached",
    "billing_error",
    "budget_exceeded",
    "budget limit exceeded",
    "key limit exceeded",
    "monthly spending limit",
    "out of call volume quota",
    "openrouter_credits",
    "openrouter_key_limit",
    "openrouter_guardrail_budget",
    "openrouter_workspace_budget",
];
const DAILY_LIMIT: &[&str] = &["perday", "per-day", "per day"];
/// OpenRouter's 402 for too many paid requests at once.
const IN_FLIGHT_BUDGET: &[&str] = &["in_flight_budget"];
const MODERATION: &[&str] = &[
    "moderation",
    "flagged",
    "content_policy",
    "contentpolicy",
    "content_filter",
    "prohibited_content",
    "guardrail",
    "request blocked",
    "\"refusal\"",
];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid", "valid api key"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "prompt is too long",
    "input token count",
    "exceed_context_size",
    "exceeds the context window",
];
const TOO_MANY_TOOLS: &[&str] = &["array_above_max_length", "maximum length 128"];
const NO_MEDIA: &[&str] = &[
    "image input",
    "audio input",
    "image_url",
    "multimodal",
    "multi-modal",
    "mmproj",
];
/// A limit that lifts only after this long is a spent quota for any run.
const HOPELESS_WAIT: Duration = Duration::from_secs(3600);

/// A response that holds no reply.
pub struct ErrorResponse<'a> {
    pub model: &'a str,
    pub key_variable: &'static str,
    pub url: &'a Url,
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    /// See [`error_in`].
    pub error: &'a Value,
    pub body: &'a str,
}

/// The error object of a body, or null. Gemini wraps it in a list, and OpenRouter may put it in a choice.
pub fn error_in(body: &Value) -> &Value {
    let places = ["/error", "/0/error", "/choices/0/error"];
    places
        .into_iter()
        .filter_map(|place| body.pointer(place))
        .find(|error| !error.is_null())
        .unwrap_or(&Value::Null)
}

impl ErrorResponse<'_> {
    pub fn classify(&self) -> AttemptError {
        let status = self.effective_status();
        let message = self.message();
        if status < 300 && self.error.is_null() {
            return ModelError::NotJson {
                url: self.url.to_string(),
                body: message,
            }
            .into();
        }
        let answer = ProviderAnswer {
            model: self.model.to_owned(),
            status,
            message,
        };
        let key_variable = self.key_variable;

        if self.is_out_of_quota(status) {
            return Halt::OutOfQuota { answer, key_variable }.into();
        }
        let is_moderated = self.mentions(MODERATION) || self.error["metadata"]["reasons"].is_array();
        if is_moderated && matches!(status, ..300 | 400 | 403 | 422 | 451) {
            return ModelError::Refused(ModelRefusal::Moderated(answer)).into();
        }
        if matches!(status, 401 | 403) || (status == 400 && self.mentions(BAD_KEY)) {
            return Halt::BadKey { answer, key_variable }.into();
        }
        let is_overflow = status == 413 || (status != 429 && self.mentions(OVERFLOW));
        let error = match status {
            404 => ModelError::NotFound {
                answer,
                url: self.url.to_string(),
            },
            405 | 300..=399 => Halt::WrongAddress {
                answer,
                url: self.url.to_string(),
            }
            .into(),
            _ if is_overflow => ModelError::Overflow(ContextOverflow::Reported {
                message: answer.message,
            }),
            500.. if self.mentions(NO_MEDIA) => ModelError::Rejected(answer),
            _ if self.should_retry(status) => {
                let failure = TransientFailure::Answered(answer);
                return AttemptError::Transient {
                    failure,
                    asked_wait: self.asked_wait(),
                };
            }
            400 if self.mentions(TOO_MANY_TOOLS) => ModelError::TooManyTools(answer),
            400 | 415 | 422 => ModelError::Rejected(answer),
            _ => ModelError::OtherStatus(answer),
        };
        error.into()
    }

    fn is_out_of_quota(&self, status: u64) -> bool {
        if self.mentions(IN_FLIGHT_BUDGET) {
            return false;
        }
        if self.mentions(SPENT_QUOTA) {
            return true;
        }
        match status {
            402 => self.asked_wait().is_none_or(|wait| wait >= HOPELESS_WAIT),
            429 => self.mentions(DAILY_LIMIT) || self.asked_wait().is_some_and(|wait| wait >= HOPELESS_WAIT),
            _ => false,
        }
    }

    fn should_retry(&self, status: u64) -> bool {
        match self.header("x-should-retry") {
            Some(advice) => advice == "true",
            None => matches!(status, ..300 | 402 | 408 | 409 | 429 | 500..),
        }
    }

    fn mentions(&self, signs: &[&str]) -> bool {
        let words = self.own_words();
        signs.iter().any(|sign| words.contains(sign))
    }

    /// OpenRouter passes an upstream status on inside a 200.
    fn effective_status(&self) -> u64 {
        match self.error["code"].as_u64() {
            Some(inner) if self.status.is_success() => inner,
            _ => self.status.as_u16().into(),
        }
    }

    /// The provider's message, with the details that gateways and content filters put beside it.
    fn message(&self) -> String {
        let message = self.error["message"]
            .as_str()
            .or(self.error.as_str())
            .unwrap_or(self.body);
        let mut said = text::excerpt(message, 400);
        for place in [
            "/metadata/reasons",
            "/metadata/provider_name",
            "/metadata/raw",
            "/innererror",
        ] {
            let detail = match self.error.pointer(place) {
                None | Some(Value::Null) => continue,
                Some(Value::String(detail)) => detail.clone(),
                Some(detail) => detail.to_string(),
            };
            let name = place.trim_start_matches("/metadata").trim_start_matches('/');
            said.push_str(&format!("; {name}: {}", text::excerpt(&detail, 400)));
        }
        said
    }

    /// The error in lower case, without the part of our prompt that a moderator quotes.
    fn own_words(&self) -> String {
        if !self.error.is_object() {
            return self.body.to_lowercase();
        }
        let mut error = self.error.clone();
        if let Some(quoted) = error.pointer_mut("/metadata/flagged_input") {
            quoted.take();
        }
        error.to_string().to_lowercase()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn asked_wait(&self) -> Option<Duration> {
        if let Some(wait) = self.header("retry-after-ms").and_then(seconds) {
            return Some(wait / 1000);
        }
        if let Some(wait) = self
            .header("retry-after")
            .and_then(|text| seconds(text).or_else(|| time_until(text)))
        {
            return Some(wait);
        }
        self.error["details"]
            .as_array()?
            .iter()
            .find_map(|detail| seconds(detail["retryDelay"].as_str()?))
    }
}

/// Whether a refusal is about the parameter `temperature`, and not about a tool that has an argument of that name.
pub fn blames_temperature(answer: &ProviderAnswer) -> bool {
    let message = answer.message.to_lowercase();
    let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_about_tools = ["schema", "tool", "function"].iter().any(|sign| message.contains(sign));
    words.any(|word| word == "temperature") && !is_about_tools
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().trim_end_matches('s').parse().ok()?).ok()
}

fn time_until(date: &str) -> Option<Duration> {
    Some(
        httpdate::parse_http_date(date)
            .ok()?
            .duration_since(SystemTime::now())
            .unwrap_or_default(),
    )
}
