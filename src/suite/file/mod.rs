//! What suite and server files have in common: parsing with positions, variables, and typed reading.

mod field;
mod fields;
mod json;
mod late;
mod node;
mod problem;
mod reader;
mod source;
mod template;
mod variables;
mod words;
mod yaml;

pub use field::Field;
pub use fields::Fields;
pub use late::Late;
pub use problem::{Problem, Problems};
pub use reader::read;
pub use source::Source;
pub use template::is_name;
pub use variables::{UNIQUE, Variables};
pub use words::split_command;
