//! The commands of `inspect`, and how a line is read as one.

use crate::author::{InvalidId, check_id};
use crate::util::text;

/// Each command's name, what follows it, and what it does.
pub const USAGES: [(&str, &str, &str); 14] = [
    (".tools", "", "List the tools"),
    (".schema", "TOOL", "Show a tool's definition"),
    (".call", "TOOL [JSON | NAME=VALUE…]", "Call a tool"),
    (".resources", "", "List the resources and their templates"),
    (".read", "URI", "Read a resource"),
    (".prompts", "", "List the prompts"),
    (".prompt", "NAME [JSON | NAME=VALUE…]", "Get a prompt"),
    (".say", "TEXT", "Talk to an agent that has the tools"),
    (".steps", "", "List the requests so far"),
    (".save", "NAME [suite | recording] [--force]", "Write them to a file"),
    (".info", "", "Show what the server says of itself"),
    (".agents", "", "Show what each agent program does to this server"),
    (".help", "", "Show this"),
    (".exit", "", "Leave; so does Ctrl-D"),
];

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("there is no command `{}`; {}", text::excerpt(.0, 40), text::suggest(.0, USAGES.map(|(name, ..)| name)))]
    UnknownCommand(String),
    #[error("write: {name} {usage}")]
    Usage { name: &'static str, usage: &'static str },
    #[error("that cannot name a file; {0}")]
    InvalidName(InvalidId),
    #[error("`.say` needs a model; {}", crate::llm::ways_to_set_a_model())]
    NoModel,
    #[error("nothing has been called yet, so there is nothing to save")]
    NothingToSave,
    #[error("{} already exists; choose another name, or add --force", .0.display())]
    FileExists(std::path::PathBuf),
    #[error("interrupted")]
    Interrupted,
}

impl crate::util::UserError for InspectError {}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SaveFormat {
    Suite,
    Recording,
}

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Tools,
    Schema {
        tool: &'a str,
    },
    Call {
        tool: &'a str,
        arguments: &'a str,
    },
    Resources,
    Read {
        uri: &'a str,
    },
    Prompts,
    Prompt {
        name: &'a str,
        arguments: &'a str,
    },
    Say {
        message: &'a str,
    },
    Steps,
    Save {
        id: String,
        format: Option<SaveFormat>,
        force: bool,
    },
    Info,
    Agents,
    Help,
}

fn split_first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).unwrap_or((line, ""))
}

impl<'a> Command<'a> {
    /// Whether the line is empty or a comment.
    pub fn is_blank(line: &str) -> bool {
        line.trim().is_empty() || line.trim().starts_with('#')
    }

    pub fn is_exit(line: &str) -> bool {
        let (name, _) = split_first_word(line.trim());
        name.eq_ignore_ascii_case(".exit") || name.eq_ignore_ascii_case(".quit")
    }

    /// The line is neither blank nor an exit.
    pub fn parse(line: &'a str) -> Result<Self, InspectError> {
        let (written_name, rest) = split_first_word(line.trim());
        let rest = rest.trim();
        let Some(&(name, usage, _)) = USAGES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(written_name)) else {
            return Err(InspectError::UnknownCommand(written_name.to_lowercase()));
        };
        let wrong_usage = InspectError::Usage { name, usage };
        if rest.is_empty() != usage.is_empty() {
            return Err(wrong_usage);
        }
        let (subject, arguments) = split_first_word(rest);
        Ok(match name {
            ".tools" => Self::Tools,
            ".schema" => Self::Schema { tool: subject },
            ".call" => Self::Call {
                tool: subject,
                arguments,
            },
            ".resources" => Self::Resources,
            ".read" => Self::Read { uri: rest },
            ".prompts" => Self::Prompts,
            ".prompt" => Self::Prompt {
                name: subject,
                arguments,
            },
            ".say" => Self::Say { message: rest },
            ".steps" => Self::Steps,
            ".save" => {
                let (force, words): (Vec<&str>, Vec<&str>) =
                    arguments.split_whitespace().partition(|word| *word == "--force");
                let format = match words.as_slice() {
                    [] => None,
                    [word] if word.trim_start_matches('-') == "suite" => Some(SaveFormat::Suite),
                    [word] if word.trim_start_matches('-') == "recording" => Some(SaveFormat::Recording),
                    _ => return Err(wrong_usage),
                };
                Self::Save {
                    id: check_id(subject).map_err(InspectError::InvalidName)?,
                    format,
                    force: !force.is_empty(),
                }
            }
            ".info" => Self::Info,
            ".agents" => Self::Agents,
            _ => Self::Help,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_a_command_may_be_in_any_case() {
        assert_eq!(
            Command::parse(" .CALL  Get a=1 ").unwrap(),
            Command::Call {
                tool: "Get",
                arguments: "a=1"
            }
        );
        assert!(matches!(Command::parse(".call"), Err(InspectError::Usage { .. })));
        assert!(matches!(Command::parse(".tools all"), Err(InspectError::Usage { .. })));
    }

    #[test]
    fn save_takes_its_words_in_any_order() {
        let expected = Command::Save {
            id: "flow".to_owned(),
            format: Some(SaveFormat::Recording),
            force: true,
        };
        assert_eq!(Command::parse(".save flow --force recording").unwrap(), expected);
    }
}
