//! What an author tells the security checks about a server, under `security`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::header::HeaderName;
use serde_json::{Map, Value};
use url::Url;

use crate::suite::file::Field;
use crate::util::{net, secrets};

#[derive(Default)]
pub struct Claims {
    /// The folder that the server is confined to. Checks may plant files in and beside it.
    pub root: Option<PathBuf>,
    /// Arguments with which each tool succeeds.
    pub arguments: BTreeMap<String, Map<String, Value>>,
    /// Read-only tools that the server's settings should keep us from calling.
    pub disabled_tools: Vec<String>,
    /// Headers in which the server takes an address, beside those that are configured with one.
    pub url_headers: Vec<HeaderName>,
    /// For each identity, a text that only it may see.
    pub private: Vec<(String, String)>,
    pub expired_token: Option<String>,
    pub wrong_audience_token: Option<String>,
    /// An authorization server on another origin that may be contacted.
    pub issuer: Option<Url>,
    pub fingerprint: Option<PathBuf>,
}

impl Claims {
    pub(super) fn read(field: Field) -> Self {
        field.object("`security`", |fields| Self {
            root: fields.read("root", read_path),
            arguments: fields
                .get("arguments")
                .map(|tools| tools.each_entry(Field::json_object))
                .unwrap_or_default(),
            disabled_tools: fields.list("disabled_tools", Field::word),
            url_headers: fields.list("url_headers", |field| {
                field.parsed_or("write the name of a header", |name| name.parse().ok())
            }),
            private: fields
                .get("private")
                .map(|texts| texts.each_entry(Field::word))
                .unwrap_or_default(),
            expired_token: fields.read("expired_token", read_token),
            wrong_audience_token: fields.read("wrong_audience_token", read_token),
            issuer: fields.read("issuer", |field| field.parsed(net::parse_url)),
            fingerprint: fields.read("fingerprint", read_path),
        })
    }
}

fn read_token(field: Field) -> Option<String> {
    let token = field.word()?.trim_start_matches("Bearer ").to_owned();
    secrets::add_token(&token);
    Some(token)
}

fn read_path(field: Field) -> Option<PathBuf> {
    std::path::absolute(field.word()?).ok()
}
