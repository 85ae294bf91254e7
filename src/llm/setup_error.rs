//! Why a model cannot be set up, which shows before any request.

use super::headers::BadHeader;
use super::model_name::ModelNameError;
use crate::util::UserError;
use crate::util::net::{ClientError, UrlError};

#[derive(Debug, thiserror::Error)]
pub enum ModelSetupError {
    #[error("MCP_T_MODEL cannot be `{written}`: {cause}")]
    BadDefaultModel { written: String, cause: ModelNameError },
    #[error("{model} needs {variable}")]
    NoAddress { model: String, variable: &'static str },
    #[error("{variable} is not usable: {cause}")]
    BadAddress { variable: &'static str, cause: UrlError },
    #[error("{model} needs a key: set {}", variables.join(" or "))]
    NoKey {
        model: String,
        variables: &'static [&'static str],
    },
    #[error("{variable} holds a line break or another character that no key has")]
    BadKey { variable: &'static str },
    #[error(transparent)]
    BadHeader(#[from] BadHeader),
    #[error(
        "--max-cost needs the price of {model}; give it with --price {model}=INPUT/OUTPUT, \
         in US dollars per million tokens"
    )]
    NoPrice { model: String },
    #[error(transparent)]
    Client(#[from] ClientError),
}

impl UserError for ModelSetupError {}
