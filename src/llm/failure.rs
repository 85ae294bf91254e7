//! Decides what a provider's error means: try again, give up the case, or stop the run.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use super::ModelError;
use super::retry::{AttemptError, Outage};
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
const NO_MEDIA: &[&str] = &["image input", "audio input", "image_url", "multimodal", "multi-modal", "mmproj"];
/// A limit that lifts only after this long is a spent quota for any run.
const HOPELESS_WAIT: Duration = Duration::from_secs(3600);

/// A response that holds no reply.
pub struct ProviderFailure<'a> {
    pub model: &'a str,
    pub key_variable: &'a str,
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
    places.into_iter().filter_map(|place| body.pointer(place)).find(|error| !error.is_null()).unwrap_or(&Value::Null)
}

impl ProviderFailure<'_> {
    pub fn classify(&self) -> AttemptError {
        let code = self.code();
        let said = self.message();
        if code < 300 && self.error.is_null() {
            return ModelError::Failed(format!("{} did not answer with a JSON object: {said}", self.url)).into();
        }
        let cause = format!("{} answered HTTP {code}: {said}", self.model);
        let words = self.own_words();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        let fatal = |advice: String| AttemptError::from(ModelError::Fatal(format!("{cause}\n{advice}")));
        let wait = self.asked_wait();

        let is_spent = match code {
            _ if mentions(IN_FLIGHT_BUDGET) => false,
            _ if mentions(SPENT_QUOTA) => true,
            402 => wait.is_none_or(|wait| wait >= HOPELESS_WAIT),
            429 => mentions(DAILY_LIMIT) || wait.is_some_and(|wait| wait >= HOPELESS_WAIT),
            _ => false,
        };
        if is_spent {
            return fatal(format!("the account behind {} is out of quota or credit", self.key_variable));
        }
        let is_moderated = mentions(MODERATION) || self.error["metadata"]["reasons"].is_array();
        if is_moderated && matches!(code, ..300 | 400 | 403 | 422 | 451) {
            return ModelError::Refused(cause).into();
        }
        if matches!(code, 401 | 403) || code == 400 && mentions(BAD_KEY) {
            return fatal(format!("check the key in {}", self.key_variable));
        }
        let check_address = format!("check the model's name, and that {} is the right address", self.url);
        let usually_passes = matches!(code, ..300 | 402 | 408 | 409 | 429 | 500..);
        let should_retry = self.header("x-should-retry").map_or(usually_passes, |value| value == "true");
        let kind = match code {
            402 | 429 => Outage::RateLimit,
            500 => Outage::Internal,
            _ => Outage::Other,
        };
        match code {
            404 => ModelError::NotFound(format!("{cause}\n{check_address}")).into(),
            405 | 300..=399 => fatal(check_address),
            _ if code == 413 || code != 429 && mentions(OVERFLOW) => ModelError::Overflow(said).into(),
            500.. if mentions(NO_MEDIA) => ModelError::Rejected(cause).into(),
            _ if should_retry => AttemptError::Passing { cause, wait, kind },
            400 if mentions(TOO_MANY_TOOLS) => {
                let advice = "offer fewer tools with the server's `tools.include` or `tools.exclude`";
                ModelError::Rejected(format!("{cause}; {advice}")).into()
            }
            400 | 415 | 422 => ModelError::Rejected(cause).into(),
            500 => ModelError::Internal(cause).into(),
            _ => ModelError::Failed(cause).into(),
        }
    }

    /// OpenRouter passes an upstream status on inside a 200.
    fn code(&self) -> u64 {
        match self.error["code"].as_u64() {
            Some(inner) if self.status.is_success() => inner,
            _ => self.status.as_u16().into(),
        }
    }

    /// The provider's message, with the details that gateways and content filters put beside it.
    fn message(&self) -> String {
        let message = self.error["message"].as_str().or(self.error.as_str()).unwrap_or(self.body);
        let mut said = text::excerpt(message, 400);
        for place in ["/metadata/reasons", "/metadata/provider_name", "/metadata/raw", "/innererror"] {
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
        if let Some(wait) = self.header("retry-after").and_then(|text| seconds(text).or_else(|| time_until(text))) {
            return Some(wait);
        }
        self.error["details"].as_array()?.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?))
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().trim_end_matches('s').parse().ok()?).ok()
}

fn time_until(date: &str) -> Option<Duration> {
    Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
