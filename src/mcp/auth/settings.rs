//! What the user has said about logging in.

use url::Url;

#[derive(Clone, Default)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub token_url: Option<Url>,
    pub client_metadata_url: Option<String>,
    pub redirect_port: Option<u16>,
}

/// Whether a person is there to log in.
#[derive(Clone, Default, PartialEq)]
pub enum Login {
    #[default]
    Never,
    IfNeeded,
    /// Log in anew, and ask for these scopes too.
    Afresh(Vec<String>),
}
