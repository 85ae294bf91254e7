//! Sends traces to an OpenTelemetry collector.

use std::io::{self, BufRead, BufReader, Seek};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::reporter::Reporter;
use crate::util::net::{BodyError, ClientError, UrlError};
use crate::util::{json, net, secrets, text};

const TRACES_PATH: &str = "/v1/traces";
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES_IN_MEMORY: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CollectorError {
    #[error("--otlp needs a URL, or OTEL_EXPORTER_OTLP_ENDPOINT")]
    NoAddress,
    #[error("the collector's address cannot be used: {0}")]
    BadAddress(#[from] UrlError),
    #[error("OTEL_EXPORTER_OTLP_HEADERS has to be NAME=VALUE pairs with commas between them")]
    BadHeaders,
    #[error("cannot send traces to {url}: {cause}; try again with `mcp-t report latest --otlp`")]
    NotSent { url: Box<Url>, cause: SendError },
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Spool(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("{}", text::causes(.0))]
    Request(reqwest::Error),
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("it rejected {0} spans")]
    Rejected(u64),
}

pub struct Collector {
    url: Url,
    headers: HeaderMap,
}

impl Collector {
    /// An empty address stands for the one that the standard variables give.
    pub fn at(written: &str) -> Result<Self, CollectorError> {
        let url = if !written.is_empty() {
            with_traces_path(parse_address(written)?)
        } else if let Some(exact) = variable("TRACES_ENDPOINT") {
            parse_address(&exact)?
        } else {
            let base = variable("ENDPOINT").ok_or(CollectorError::NoAddress)?;
            with_traces_path(parse_address(&base)?)
        };
        let listed = variable("TRACES_HEADERS")
            .or_else(|| variable("HEADERS"))
            .unwrap_or_default();
        let mut headers = HeaderMap::new();
        for pair in listed.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = parse_header(pair).ok_or(CollectorError::BadHeaders)?;
            headers.append(name, value);
        }
        Ok(Self { url, headers })
    }

    pub async fn send(&self, traces: Box<dyn Reporter + '_>) -> Result<(), CollectorError> {
        self.post_lines(traces).await.map_err(|cause| CollectorError::NotSent {
            url: self.url.clone().into(),
            cause,
        })
    }

    /// Each line of the report is one request.
    async fn post_lines(&self, traces: Box<dyn Reporter + '_>) -> Result<(), SendError> {
        let mut lines = tempfile::SpooledTempFile::new(MAX_BYTES_IN_MEMORY);
        traces.write(&mut lines)?;
        lines.rewind()?;
        for line in BufReader::new(lines).lines() {
            self.post(line?).await?;
        }
        Ok(())
    }

    async fn post(&self, body: String) -> Result<(), SendError> {
        let request = net::client_for(&self.url)?
            .post(self.url.clone())
            .headers(self.headers.clone())
            .header(CONTENT_TYPE, "application/json")
            .timeout(TIMEOUT)
            .body(body);
        let response = request
            .send()
            .await
            .map_err(|error| SendError::Request(error.without_url()))?;
        let status = response.status();
        let body = net::read_body(response, MAX_BYTES_IN_MEMORY).await?;
        if !status.is_success() {
            return Err(SendError::Status(status));
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        // OTLP/JSON writes this count as a string or as a number.
        match json::as_text(&answer["partialSuccess"]["rejectedSpans"]).parse::<u64>() {
            Ok(rejected @ 1..) => Err(SendError::Rejected(rejected)),
            _ => Ok(()),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_EXPORTER_OTLP_{name}"))
        .ok()
        .filter(|value| !value.is_empty())
}

fn parse_address(address: &str) -> Result<Url, UrlError> {
    secrets::add_from_url(address);
    net::parse_url(address)
}

fn with_traces_path(mut url: Url) -> Url {
    let base = url.path().trim_end_matches('/').trim_end_matches(TRACES_PATH);
    url.set_path(&format!("{base}{TRACES_PATH}"));
    url
}

fn parse_header(pair: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = pair.split_once('=')?;
    let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8().ok()?;
    secrets::add_named(name, &value);
    Some((
        HeaderName::try_from(name.trim()).ok()?,
        HeaderValue::from_str(&value).ok()?,
    ))
}
