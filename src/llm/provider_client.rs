//! Sends one request to a provider.

use std::sync::Arc;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::Response;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::api::ModelApi;
use super::endpoint::ModelEndpoint;
use super::error::{AttemptError, ModelError, TransientFailure};
use super::error_response::{ErrorResponse, error_in};
use crate::util::net::{self, ClientError};

const MAX_REPLY_BYTES: usize = 32 << 20;

/// A request's JSON as text, which takes a fraction of the memory while the model thinks.
pub struct RequestBody(Box<RawValue>);

impl RequestBody {
    pub fn of(body: Value) -> Result<Self, ModelError> {
        let text = serde_json::value::to_raw_value(&body);
        text.map(Self).map_err(|error| ModelError::Client(Arc::new(error)))
    }
}

pub struct ProviderClient {
    api: ModelApi,
    sender: Sender,
    config: LibraryConfig,
    openai: async_openai::Client<LibraryConfig>,
}

/// Stands in for the library's own configuration, which would send OpenAI's key to any address.
#[derive(Clone)]
struct LibraryConfig {
    base_url: Url,
    headers: HeaderMap,
    unused_key: SecretString,
}

impl Config for LibraryConfig {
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

impl ProviderClient {
    pub fn new(endpoint: &ModelEndpoint, model: String) -> Result<Self, ClientError> {
        let http = net::client_for(&endpoint.base_url)?;
        let sender = Sender {
            http: http.clone(),
            model,
            key_variable: endpoint.key_variable,
        };
        let config = LibraryConfig {
            base_url: endpoint.base_url.clone(),
            headers: endpoint.headers.clone(),
            unused_key: SecretString::default(),
        };
        // A service of our own replaces the library's retries, and sees the status and headers that its errors lose.
        let service_sender = sender.clone();
        let service = tower::service_fn(move |factory| service_sender.clone().send_for_library(factory));
        let openai = async_openai::Client::build(http, config.clone()).with_http_service(service);
        Ok(Self {
            api: endpoint.api,
            sender,
            config,
            openai,
        })
    }

    pub async fn post(&self, body: &RequestBody) -> Result<Value, AttemptError> {
        let body = &*body.0;
        match self.api {
            ModelApi::Chat => self.openai.chat().create_byot(body).await.map_err(from_library_error),
            ModelApi::Responses => self
                .openai
                .responses()
                .create_byot(body)
                .await
                .map_err(from_library_error),
            ModelApi::Messages => self.post_to_anthropic(body).await,
        }
    }

    async fn post_to_anthropic(&self, body: &RawValue) -> Result<Value, AttemptError> {
        let url = self.config.url("/messages");
        let request = self.sender.http.post(url).headers(self.config.headers()).json(body);
        let reply = self.sender.send(request.build().map_err(client_failure)?).await?;
        serde_json::from_slice(&reply).map_err(client_failure)
    }
}

/// Our own errors come back out of the library in a box.
fn from_library_error(error: OpenAIError) -> AttemptError {
    let OpenAIError::Boxed(boxed) = error else {
        return client_failure(error);
    };
    match boxed.downcast::<AttemptError>() {
        Ok(own) => *own,
        Err(other) => ModelError::Client(other.into()).into(),
    }
}

fn client_failure(error: impl std::error::Error + Send + Sync + 'static) -> AttemptError {
    ModelError::Client(Arc::new(error)).into()
}

#[derive(Clone)]
struct Sender {
    http: reqwest::Client,
    model: String,
    key_variable: &'static str,
}

impl Sender {
    async fn send_for_library(self, factory: HttpRequestFactory) -> Result<Response, OpenAIError> {
        let request = factory.build().await?;
        let body = self
            .send(request)
            .await
            .map_err(|error| OpenAIError::Boxed(Box::new(error)))?;
        Ok(Response::from(axum::http::Response::new(body)))
    }

    /// The body of a successful reply, which is a JSON object.
    async fn send(&self, request: reqwest::Request) -> Result<Vec<u8>, AttemptError> {
        let url = request.url().clone();
        let response = match self.http.execute(request).await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                let diagnosis = net::describe_connect_failure(&url, &error).await;
                return Err(TransientFailure::NoConnection { diagnosis }.into());
            }
            Err(error) => return Err(TransientFailure::Network(Arc::new(error.without_url())).into()),
        };
        let status = response.status();
        let headers = response.headers().clone();
        let body = net::read_body(response, MAX_REPLY_BYTES).await;
        let body = body.map_err(|error| TransientFailure::Body(Arc::new(error)))?;
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let error = error_in(&parsed);
        if status.is_success() && parsed.is_object() && error.is_null() {
            return Ok(body);
        }
        let response = ErrorResponse {
            model: &self.model,
            key_variable: self.key_variable,
            url: &url,
            status,
            headers: &headers,
            error,
            body: &String::from_utf8_lossy(&body),
        };
        Err(response.classify())
    }
}
