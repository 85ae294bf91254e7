//! Marks the errors that a command may show as they are.

/// Its message names the cause and, where there is one, the remedy. `?` turns it into a command's `Problems`.
pub trait UserError: std::error::Error {}
