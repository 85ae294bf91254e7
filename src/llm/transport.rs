//! Sends one request to a provider.

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::Response;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::api::Api;
use super::failure::ProviderFailure;
use super::provider::Endpoint;
use super::retry::AttemptError;
use super::{ModelError, failure};
use crate::util::{net, text};

const MAX_REPLY_BYTES: usize = 32 << 20;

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

    pub async fn post(&self, body: &Value) -> Result<Value, AttemptError> {
        let unusable = |error: &dyn std::error::Error| AttemptError::Final(ModelError::Failed(text::causes(error)));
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
                error.downcast::<AttemptError>().map_or_else(|other| unusable(&*other), |setback| *setback)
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
    async fn send(&self, request: reqwest::Request) -> Result<Vec<u8>, AttemptError> {
        let url = request.url().clone();
        let response = match self.http.execute(request).await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                return Err(AttemptError::passing(net::describe_connect_failure(&url, &error).await));
            }
            Err(error) => return Err(AttemptError::passing(text::causes(&error.without_url()))),
        };
        let (status, headers) = (response.status(), response.headers().clone());
        let body = net::read_body(response, MAX_REPLY_BYTES).await.map_err(AttemptError::passing)?;
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let error = failure::error_in(&parsed);
        if status.is_success() && parsed.is_object() && error.is_null() {
            return Ok(body);
        }
        let failure = ProviderFailure {
            model: &self.model,
            key_variable: self.key_variable,
            url: &url,
            status,
            headers: &headers,
            error,
            body: &String::from_utf8_lossy(&body),
        };
        Err(failure.classify())
    }
}
