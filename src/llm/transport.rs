//! Sends one request to a provider and tells apart the ways in which it can fail.

use std::time::{Duration, SystemTime};

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::ModelError;
use super::api::Api;
use super::provider::Endpoint;
use super::retry::Setback;
use crate::{net, text};

const MAX_REPLY_BYTES: usize = 32 << 20;
const OUT_OF_MONEY: [&str; 7] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "credit balance is too low",
    "perday",
];
const OVERFLOW: [&str; 6] = [
    "context_length_exceeded",
    "maximum context length",
    "prompt is too long",
    "input token count",
    "exceed_context_size",
    "exceeds the context window",
];

pub struct Transport {
    api: Api,
    sender: Sender,
    address: Address,
    openai: async_openai::Client<Address>,
}

/// Stands in for the library's own configuration, which would send OpenAI's key to any address.
#[derive(Clone)]
struct Address {
    base_url: Url,
    headers: HeaderMap,
    unused_key: SecretString,
}

impl Config for Address {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{path}", self.base_url.path().trim_end_matches('/')));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.base_url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.unused_key
    }
}

impl Transport {
    pub fn new(endpoint: &Endpoint, model: String) -> Result<Self, String> {
        let http = net::client_for(&endpoint.base_url)?;
        let sender = Sender { http: http.clone(), model, key_variable: endpoint.key_variable };
        let address = Address {
            base_url: endpoint.base_url.clone(),
            headers: endpoint.headers.clone(),
            unused_key: SecretString::default(),
        };
        // A service of our own replaces the library's retries, and sees the status and headers that its errors lose.
        let service = tower::service_fn({
            let sender = sender.clone();
            move |factory: HttpRequestFactory| {
                let sender = sender.clone();
                async move {
                    let body = sender
                        .send(factory.build().await?)
                        .await
                        .map_err(|setback| OpenAIError::Boxed(Box::new(setback)))?;
                    Ok::<_, OpenAIError>(Response::from(axum::http::Response::new(body)))
                }
            }
        });
        let openai = async_openai::Client::build(http, address.clone()).with_http_service(service);
        Ok(Self { api: endpoint.api, sender, address, openai })
    }

    pub async fn post(&self, body: &Value) -> Result<Value, Setback> {
        let unusable = |error: &dyn std::error::Error| Setback::Final(ModelError::Failed(text::causes(error)));
        let reply = match self.api {
            Api::Chat => self.openai.chat().create_byot(body).await,
            Api::Responses => self.openai.responses().create_byot(body).await,
            Api::Messages => {
                let request =
                    self.sender.http.post(self.address.url("/messages")).headers(self.address.headers()).json(body);
                let reply = self.sender.send(request.build().map_err(|error| unusable(&error))?).await?;
                return serde_json::from_slice(&reply).map_err(|error| unusable(&error));
            }
        };
        reply.map_err(|error| match error {
            OpenAIError::Boxed(error) => {
                error.downcast::<Setback>().map_or_else(|other| unusable(&*other), |setback| *setback)
            }
            other => unusable(&other),
        })
    }
}

#[derive(Clone)]
struct Sender {
    http: reqwest::Client,
    model: String,
    key_variable: &'static str,
}

impl Sender {
    /// The body of a successful reply, which is a JSON object.
    async fn send(&self, request: reqwest::Request) -> Result<Vec<u8>, Setback> {
        let url = request.url().clone();
        let response = match self.http.execute(request).await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                return Err(Setback::passing(net::describe_connect_failure(&url, &error).await));
            }
            Err(error) => return Err(Setback::passing(text::causes(&error.without_url()))),
        };
        let (status, headers) = (response.status(), response.headers().clone());
        let body = net::read_body(response, MAX_REPLY_BYTES).await.map_err(Setback::passing)?;
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() && parsed.is_object() && parsed["error"].is_null() {
            return Ok(body);
        }
        Err(self.classify(&url, status, &headers, &parsed, &String::from_utf8_lossy(&body)))
    }

    fn classify(&self, url: &Url, status: StatusCode, headers: &HeaderMap, parsed: &Value, body: &str) -> Setback {
        // Gemini wraps its error in a list.
        let error = &parsed.get(0).unwrap_or(parsed)["error"];
        let said = text::excerpt(error["message"].as_str().or(error.as_str()).unwrap_or(body), 400);
        // OpenRouter passes an upstream status on inside a 200.
        let code = error["code"].as_u64().filter(|_| status.is_success()).unwrap_or(status.as_u16().into());
        let cause = format!("{} answered HTTP {code}: {said}", self.model);
        let lowered = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lowered.contains(sign));
        let should_retry = headers.get("x-should-retry").map(|value| value == "true");
        let fatal = |advice: String| ModelError::Fatal(format!("{cause}\n{advice}")).into();
        match code {
            _ if code == 402 || matches!(code, 400 | 429) && mentions(&OUT_OF_MONEY) => {
                fatal(format!("the account behind {} is out of quota or credit", self.key_variable))
            }
            _ if matches!(code, 401 | 403)
                || code == 400 && mentions(&["api_key_invalid", "api key not valid", "valid api key"]) =>
            {
                fatal(format!("check the key in {}", self.key_variable))
            }
            404 | 405 | 300..=399 => fatal(format!("check the model's name, and that {url} is the right address")),
            _ if code == 413 || code != 429 && mentions(&OVERFLOW) => ModelError::Overflow(said).into(),
            _ if should_retry.unwrap_or(matches!(code, 408 | 409 | 429 | 500..) || code < 300 && !error.is_null()) => {
                Setback::Passing { cause, wait: asked_wait(headers, error), rate_limited: code == 429 }
            }
            ..300 => ModelError::Failed(format!("{url} did not answer with a JSON object: {said}")).into(),
            400 | 422 => ModelError::Rejected(cause).into(),
            _ => ModelError::Failed(cause).into(),
        }
    }
}

fn asked_wait(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().trim_end_matches('s').parse().ok()?).ok();
    let date = |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let in_body = || error["details"].as_array()?.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?));
    let in_milliseconds = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    in_milliseconds
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
        .or_else(in_body)
}
