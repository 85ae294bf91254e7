//! The groups into which checks fall.

/// The type of suite that has a check.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckKind {
    Compliance,
    Security,
}

impl CheckKind {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// A group of security checks.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Group {
    Auth,
    Transport,
    Isolation,
    Injection,
    Poisoning,
    Secrets,
    Agent,
    RateLimit,
}

impl Group {
    pub const ALL: [Self; 8] = [
        Self::Auth,
        Self::Transport,
        Self::Isolation,
        Self::Injection,
        Self::Poisoning,
        Self::Secrets,
        Self::Agent,
        Self::RateLimit,
    ];

    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// A category of compliance rules.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    Handshake,
    Capabilities,
    Tools,
    Resources,
    Advanced,
    Auth,
}

impl Category {
    pub const ALL: [Self; 6] = [
        Self::Handshake,
        Self::Capabilities,
        Self::Tools,
        Self::Resources,
        Self::Advanced,
        Self::Auth,
    ];

    pub fn word(self) -> &'static str {
        self.into()
    }
}
