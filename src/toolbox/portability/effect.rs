//! One thing that a program does to a server.

use std::fmt;

use serde::Serialize;

use crate::util::text;

const MAX_LISTED_CHARS: usize = 200;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    SchemaRefused { tools: Vec<String> },
    NameReserved { tools: Vec<String> },
    NamesCollide { tools: Vec<String>, shown_as: String },
    NamesRewritten { tools: Vec<String>, shown_as: Vec<String> },
    DescriptionCut { tools: Vec<String>, kept: usize },
    InstructionsCut { kept: usize, until_search: bool },
    InstructionsDropped,
    ConstraintsDropped { tools: Vec<String> },
    TextDropped { tools: Vec<String> },
    StructuredContentDropped { tools: Vec<String> },
    BehindSearch { shows_names: bool, shows_openings: bool },
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |names: &[String]| text::excerpt(&names.join(", "), MAX_LISTED_CHARS);
        match self {
            Self::SchemaRefused { tools } => write!(
                f,
                "leaves out {}: the input schema is invalid, or an argument's name is not 1 to 64 of A-Z a-z 0-9 _ . -",
                list(tools)
            ),
            Self::NameReserved { tools } => write!(f, "leaves out {}: it has a tool of that name itself", list(tools)),
            Self::NamesCollide { tools, shown_as } => {
                write!(f, "keeps only one of {}: each becomes {shown_as}", list(tools))
            }
            Self::NamesRewritten { tools, shown_as } => {
                let pair = |(tool, shown)| format!("{tool} to {shown}");
                let pairs: Vec<String> = tools.iter().zip(shown_as).map(pair).collect();
                write!(f, "renames {}", list(&pairs))
            }
            Self::DescriptionCut { tools, kept } => {
                write!(f, "cuts the description after {kept} characters: {}", list(tools))
            }
            Self::InstructionsCut { kept, until_search } => {
                let until = if *until_search {
                    ", until the model has found a tool"
                } else {
                    ""
                };
                write!(f, "cuts the server's instructions after {kept} characters{until}")
            }
            Self::InstructionsDropped => f.write_str("drops the server's instructions, when it is driven over ACP"),
            Self::ConstraintsDropped { tools } => write!(
                f,
                "hides the limits, patterns, formats and defaults of arguments, so put them in words: {}",
                list(tools)
            ),
            Self::TextDropped { tools } => {
                write!(
                    f,
                    "drops a result's text, and shows only its structured content: {}",
                    list(tools)
                )
            }
            Self::StructuredContentDropped { tools } => {
                write!(
                    f,
                    "drops a result's structured content, and shows only its text: {}",
                    list(tools)
                )
            }
            Self::BehindSearch {
                shows_names,
                shows_openings,
            } => {
                let seen = match (shows_names, shows_openings) {
                    (_, true) => "only their names and the start of each description",
                    (true, false) => "only their names",
                    (false, false) => "none of them",
                };
                write!(f, "hides the tools behind a search; before that the model sees {seen}")
            }
        }
    }
}
