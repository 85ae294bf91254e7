//! An access token.

#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub origin: TokenOrigin,
    /// In seconds since 1970.
    pub(super) expires_at: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TokenOrigin {
    /// The issuer or the command gave it to us.
    Issued,
    /// Another job or process had already replaced the token that we held.
    Shared,
}

impl Token {
    pub(super) fn is_stale(&self) -> bool {
        self.expires_at
            .is_some_and(|at| at <= jiff::Timestamp::now().as_second().unsigned_abs())
    }
}
