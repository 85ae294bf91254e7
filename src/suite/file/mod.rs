//! What suite and server files have in common: parsing with positions, variables, and typed reading.

mod append;
mod duration;
mod field;
mod fields;
mod json;
mod late;
mod load;
mod node;
mod problem;
mod reader;
mod snippet;
mod source;
mod template;
mod translation;
mod variables;
mod words;
mod write;
mod yaml;

pub use field::Field;
pub use fields::Fields;
#[cfg(test)]
pub use fields::KEYS_READ;
pub use late::Late;
pub use load::read;
pub use problem::{Problem, Problems};
pub use source::Source;
pub use template::is_name;
pub use variables::{UNIQUE, Variables};
pub use words::{UnclosedQuote, split_command};
pub use write::{escaped_json, literal_json, literal_text, to_yaml};
