//! As whom a case or a step runs.

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;

use super::headers::read_headers;
use crate::suite::file::{Field, Fields, Problem};

/// The identity that brings no credentials.
pub const ANONYMOUS: &str = "anonymous";

/// The default is the server file's own credentials.
#[derive(Clone, Default, PartialEq)]
pub struct Caller {
    pub identity: Option<String>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Stands for the identity that declares it.
    pub context: Option<Value>,
}

impl Caller {
    pub fn named(identity: Option<String>) -> Self {
        Self {
            identity,
            ..Self::default()
        }
    }

    pub(in crate::suite) fn read(fields: &mut Fields) -> Option<Self> {
        let identity = fields.read("identity", Field::word);
        let headers = fields.get("headers").map(read_headers);
        let context = fields.read("user_context", Field::json_object).map(Value::from);
        if identity.is_some() && context.is_some() {
            fields.complain(
                Problem::new("`identity` and `user_context` both say who this runs as").help("keep one of them"),
            );
        }
        if identity.is_none() && headers.is_none() && context.is_none() {
            return None;
        }
        Some(Self {
            identity,
            headers: headers.unwrap_or_default(),
            context,
        })
    }

    /// A step's caller within its case's. Headers with no identity at all go on top of `anonymous`.
    pub fn within(&self, case: &Self) -> Self {
        let mut caller = self.clone();
        if self.identity.is_some() {
            return caller;
        }
        let inherited = case
            .headers
            .iter()
            .filter(|(name, _)| self.headers.iter().all(|(own, _)| own != name));
        caller.headers.extend(inherited.cloned());
        caller.identity.clone_from(&case.identity);
        if caller.identity.is_none() && !caller.headers.is_empty() {
            caller.identity = Some(ANONYMOUS.to_owned());
        }
        caller
    }

    pub fn is_anonymous(&self) -> bool {
        self.identity.as_deref() == Some(ANONYMOUS)
    }

    pub fn label(&self) -> Option<String> {
        let identity = self.identity.clone()?;
        Some(if self.headers.is_empty() {
            identity
        } else {
            format!("{identity} with its own headers")
        })
    }
}
