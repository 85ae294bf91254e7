//! Sends traces to an OpenTelemetry collector.

use std::io::{BufRead, BufReader, Seek};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::report::Reporter;
use crate::util::{net, secrets, text};

const PATH: &str = "/v1/traces";

pub struct Collector {
    url: Url,
    headers: HeaderMap,
}

fn setting(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_EXPORTER_OTLP_{name}")).ok().filter(|value| !value.is_empty())
}

impl Collector {
    /// An empty address stands for the one that the standard variables give.
    pub fn at(written: &str) -> Result<Self, String> {
        let given = Some(written.to_owned()).filter(|written| !written.is_empty());
        let exact = setting("TRACES_ENDPOINT").filter(|_| given.is_none());
        let address = given.or(exact.clone()).or_else(|| setting("ENDPOINT"));
        let address = address.ok_or("--otlp needs a URL, or OTEL_EXPORTER_OTLP_ENDPOINT")?;
        secrets::add_from_url(&address);
        let mut url =
            net::parse_url(&address).map_err(|why| format!("the collector's address cannot be used: {why}"))?;
        if exact.is_none() {
            url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
        }
        let header = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8().ok()?;
            secrets::add_named(name, &value);
            HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_str(&value).ok())
        };
        let listed = setting("TRACES_HEADERS").or_else(|| setting("HEADERS")).unwrap_or_default();
        let headers: Option<HeaderMap> = listed.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect();
        Ok(Self {
            url,
            headers: headers.ok_or("OTEL_EXPORTER_OTLP_HEADERS has to be NAME=VALUE pairs with commas between them")?,
        })
    }

    pub async fn send(&self, traces: Box<dyn Reporter + '_>) -> Result<(), String> {
        let send = async {
            let mut lines = tempfile::SpooledTempFile::new(1 << 20);
            traces.write(&mut lines).and_then(|()| lines.rewind()).map_err(|error| error.to_string())?;
            for line in BufReader::new(lines).lines() {
                self.post(line.map_err(|error| error.to_string())?).await?;
            }
            Ok(())
        };
        send.await.map_err(|why: String| {
            format!("cannot send traces to {}: {why}; try again with `mcp-t report latest --otlp`", self.url)
        })
    }

    async fn post(&self, body: String) -> Result<(), String> {
        let request = net::client_for(&self.url)?
            .post(self.url.clone())
            .headers(self.headers.clone())
            .header(CONTENT_TYPE, "application/json");
        let response = request
            .timeout(Duration::from_secs(10))
            .body(body)
            .send()
            .await
            .map_err(|error| text::causes(&error.without_url()))?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&net::read_body(response, 1 << 20).await?).unwrap_or_default();
        match crate::util::json::as_text(&answer["partialSuccess"]["rejectedSpans"]).parse::<u64>() {
            _ if !status.is_success() => Err(format!("it answered HTTP {status}")),
            Ok(rejected @ 1..) => Err(format!("it rejected {rejected} spans")),
            _ => Ok(()),
        }
    }
}
