//! A draft that has not run yet, with what is expected of that run.

use serde_json::{Value, json};

use super::step;
use crate::author::generate::explore::{Obstacle, Operation, RefusalKind};
use crate::author::generate::options::Draft;
use crate::author::generate::summary::Proof;
use crate::suite::file::literal_json;
use crate::util::text;

pub enum Outlook {
    Passes,
    /// The server is to refuse it. `writes` says that it leaves something behind if the server does not.
    IsRefused {
        writes: bool,
    },
    /// Its last step fails, for this reason.
    FindsFault(String),
}

pub struct Unproven {
    pub draft: Draft,
    pub outlook: Outlook,
    /// The case to try if this one's values are gone once the server has started anew.
    pub fallback: Option<Value>,
}

impl AsRef<Draft> for Unproven {
    fn as_ref(&self) -> &Draft {
        &self.draft
    }
}

impl Unproven {
    /// A case of one step, named after its operation and then `ending`.
    pub fn of_step(operation: &Operation, ending: &str, rank: usize, step: Value, outlook: Outlook) -> Self {
        let tag = if matches!(outlook, Outlook::IsRefused { .. }) {
            "invalid"
        } else {
            "valid"
        };
        let draft = Draft {
            label: format!("{} {ending}", operation.label),
            tools: operation.tool().map(str::to_owned).into_iter().collect(),
            rank,
            case: json!({"tags": [tag], "steps": [step]}),
            proof: Proof::Untried,
        };
        Self {
            draft,
            outlook,
            fallback: None,
        }
    }

    /// The first case of an operation.
    pub fn valid(operation: &Operation, step: Value) -> Self {
        let (ending, rank) = if operation.tool().is_some() {
            ("valid", 0)
        } else {
            ("", 1)
        };
        Self::of_step(operation, ending, rank, step, Outlook::Passes)
    }

    /// Holds the place of a case that could not be written. It names no record, so that running it harms none.
    pub fn placeholder(operation: &Operation, reason: &str) -> Self {
        let open = operation
            .required_slots()
            .filter(|slot| slot.is_reference() || slot.is_address());
        let arguments = operation.arguments(open.map(|slot| (slot, "TODO".into())));
        let mut placeholder = Self::valid(operation, step::asking(operation, literal_json(arguments)));
        placeholder.draft.case["skip"] = literal_json(reason.into());
        placeholder
    }

    pub fn blocked(operation: &Operation, obstacle: &Obstacle) -> Self {
        let advice = "put one in and remove this line";
        let reason = match obstacle {
            Obstacle::NoValue { parameter } => format!("no value for `{parameter}` was found; {advice}"),
            Obstacle::Refused {
                parameters,
                arguments,
                refusal,
            } => {
                let arguments = text::excerpt(&arguments.to_string(), 120);
                let got = format!("{arguments} got: {}", text::excerpt(&refusal.message, 160));
                if parameters.is_empty() || refusal.kind == RefusalKind::NoAnswer {
                    format!("the call with {got}")
                } else {
                    format!(
                        "no valid value for `{}` was found; {advice}. {got}",
                        parameters.join("`, `")
                    )
                }
            }
        };
        Self::placeholder(operation, &reason)
    }
}
