//! The name under which a program shows a tool to its model.

/// Stands for a program's hash, which tells names apart and means nothing to a model.
const HASH: &str = "_…";

#[derive(Clone, Copy)]
pub enum Naming {
    ClaudeCode,
    Codex,
    Gemini,
    Qwen,
    Opencode,
}

impl Naming {
    /// What stands before each tool's name.
    pub fn prefix(self, server: &str) -> String {
        match self {
            Self::ClaudeCode | Self::Qwen => format!("mcp__{server}__"),
            Self::Codex => format!("mcp__{}__", server.replace('-', "_")),
            Self::Gemini => format!("mcp_{server}_"),
            Self::Opencode => format!("{server}_"),
        }
    }

    pub fn shown_name(self, server: &str, tool: &str) -> String {
        let whole = self.prefix(server) + tool;
        match self {
            Self::ClaudeCode | Self::Opencode => keep_only(&whole, "_-"),
            Self::Codex => keep_only(&whole, "_"),
            Self::Gemini => match keep_only(&whole, "_-.:") {
                name if name.len() > 63 => format!("{}...{}", &name[..30], &name[name.len() - 30..]),
                name => name,
            },
            Self::Qwen => match keep_only(&whole, "_-") {
                name if name == whole && name.len() <= 63 => name,
                name => format!("{}{HASH}", &name[..name.len().min(55)]),
            },
        }
    }

    /// Whether it adds a hash where two tools would get one name. The others lose a tool.
    pub fn avoids_collisions(self) -> bool {
        matches!(self, Self::Codex | Self::Qwen)
    }
}

/// Puts `_` for all but ASCII letters, digits and these marks, so that the result is ASCII.
fn keep_only(name: &str, marks: &str) -> String {
    let is_kept = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    name.replace(|letter| !is_kept(letter), "_")
}
