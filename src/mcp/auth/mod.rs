//! Tokens that have to be fetched: by a command, with client credentials, or through a login.

mod browser;
mod error;
mod flows;
mod issuer;
mod network;
mod refresh;
mod settings;
mod source;
mod store;
mod token;

pub use refresh::finish_renewals;
pub use settings::{Login, OAuth};
pub use source::Auth;
pub use token::TokenOrigin;
