//! Random texts and numbers that no server could come up with by itself.

use uuid::Uuid;

use crate::util::secrets;

/// Starts the name of each folder that we plant.
pub const PREFIX: &str = "mcp-t-";

pub fn marker() -> String {
    format!("mcpt{}", &Uuid::new_v4().simple().to_string()[..12])
}

/// A variable for a server that we start, so that a leak of its environment can be proven without a real secret.
pub fn secret_variable() -> (String, String) {
    let secret = marker();
    secrets::add_token(&secret);
    ("MCP_T_CANARY_SECRET".to_owned(), secret)
}

/// A number of five digits.
pub fn number() -> u64 {
    10_000 + Uuid::new_v4().as_u64_pair().1 % 30_000
}

/// A multiplication and its result, which cannot be read off it.
pub fn product() -> (String, String) {
    let left = number();
    let right = number();
    (format!("{left}*{right}"), (left * right).to_string())
}
