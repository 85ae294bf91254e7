//! The groups into which checks fall.

#[derive(Clone, Copy, PartialEq)]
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
        ["auth", "transport", "isolation", "injection", "poisoning", "secrets", "agent", "rate_limit"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    Handshake,
    Capabilities,
    Tools,
    Resources,
    Advanced,
    Auth,
}

impl Category {
    pub const ALL: [Self; 6] =
        [Self::Handshake, Self::Capabilities, Self::Tools, Self::Resources, Self::Advanced, Self::Auth];

    pub fn word(self) -> &'static str {
        ["handshake", "capabilities", "tools", "resources", "advanced", "auth"][self as usize]
    }
}
