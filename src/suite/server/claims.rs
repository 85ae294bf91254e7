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
        let token = |field: Field| {
            Some(field.word()?.trim_start_matches("Bearer ").to_owned()).inspect(|token| secrets::add_token(token))
        };
        let path = |field: Field| field.word().and_then(|written| std::path::absolute(written).ok());
        let arguments = |field: Field| {
            field.entries().into_iter().filter_map(|(tool, field)| Some((tool, field.json_object()?))).collect()
        };
        let private = |field: Field| {
            field.entries().into_iter().filter_map(|(identity, field)| Some((identity, field.word()?))).collect()
        };
        field.object("`security`", |fields| Self {
            root: fields.read("root", path),
            arguments: fields.get("arguments").map(arguments).unwrap_or_default(),
            disabled_tools: fields.list("disabled_tools", Field::word),
            url_headers: fields.list("url_headers", |field| {
                field.parsed(|name| name.parse().map_err(|_| "write the name of a header".to_owned()))
            }),
            private: fields.get("private").map(private).unwrap_or_default(),
            expired_token: fields.read("expired_token", token),
            wrong_audience_token: fields.read("wrong_audience_token", token),
            issuer: fields.read("issuer", |field| field.parsed(net::parse_url)),
            fingerprint: fields.read("fingerprint", path),
        })
    }
}
