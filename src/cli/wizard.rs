//! Questions on a terminal. Every one has a flag, and none is asked of a script.

use std::fmt::Display;
use std::io::IsTerminal;

use inquire::validator::{MinLengthValidator, Validation};
use inquire::{InquireError, MultiSelect, Password, PasswordDisplayMode, Select, Text};

use super::output::{INTERRUPTED, Outcome};
use crate::author::ServerChoice;
use crate::report::style;
use crate::report::style::{WARNING, paint};
use crate::suite::demo;
use crate::suite::file::{Problem, Problems, Variables};
use crate::util::{secrets, text};

/// Why a command that asks questions ends early.
pub enum Stop {
    Aborted,
    Problems(Problems),
}

impl<T: Into<Problems>> From<T> for Stop {
    fn from(problems: T) -> Self {
        Self::Problems(problems.into())
    }
}

pub fn finish(outcome: Result<u8, Stop>) -> Outcome {
    match outcome {
        Ok(code) => Ok(code),
        Err(Stop::Problems(problems)) => Err(problems),
        Err(Stop::Aborted) => {
            style::err(&paint(WARNING, "\nStopped. Nothing was changed."));
            Ok(INTERRUPTED)
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot ask on this terminal: {0}; use flags instead")]
struct TerminalError(InquireError);

impl crate::util::UserError for TerminalError {}

#[derive(Debug, thiserror::Error)]
#[error("this needs an answer")]
struct NoAnswer;

fn stop_for(error: InquireError) -> Stop {
    match error {
        InquireError::OperationCanceled | InquireError::OperationInterrupted => Stop::Aborted,
        other => TerminalError(other).into(),
    }
}

const PAGE_SIZE: usize = 12;

/// Exists only where a person can answer.
#[derive(Clone, Copy)]
pub struct Wizard(());

impl Wizard {
    /// `is_needed` says that the flags leave something essential open.
    pub fn start(is_needed: bool) -> Option<Self> {
        (is_needed && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then_some(Self(()))
    }

    /// Asks until `check` accepts the answer.
    pub fn checked<T, E: Display>(
        self,
        question: &str,
        default: Option<&str>,
        check: impl Fn(&str) -> Result<T, E> + Clone + 'static,
    ) -> Result<T, Stop> {
        let validate = check.clone();
        let validator = move |answer: &str| match validate(answer.trim()) {
            Ok(_) => Ok(Validation::Valid),
            Err(error) => Ok(Validation::Invalid(error.to_string().into())),
        };
        let answer = Text {
            default,
            ..Text::new(question)
        }
        .with_validator(validator)
        .prompt()
        .map_err(stop_for)?;
        check(answer.trim()).map_err(|error| Problem::new(error.to_string()).into())
    }

    pub fn required(self, question: &str, default: Option<&str>) -> Result<String, Stop> {
        self.checked(question, default, |answer| {
            if answer.is_empty() {
                Err(NoAnswer)
            } else {
                Ok(answer.to_owned())
            }
        })
    }

    pub fn optional(self, question: &str) -> Result<Option<String>, Stop> {
        let answer = Text::new(question)
            .with_help_message("Enter leaves it out")
            .prompt()
            .map_err(stop_for)?;
        let answer = answer.trim();
        Ok((!answer.is_empty()).then(|| answer.to_owned()))
    }

    pub fn secret(self, question: &str) -> Result<String, Stop> {
        let prompt = Password::new(question)
            .without_confirmation()
            .with_display_mode(PasswordDisplayMode::Masked);
        prompt.prompt().map_err(stop_for)
    }

    /// The value of the label that the user picks.
    pub fn pick<T: Clone>(self, question: &str, choices: &[(impl AsRef<str>, T)]) -> Result<T, Stop> {
        let picked = Select::new(question, labels(choices))
            .with_page_size(PAGE_SIZE)
            .raw_prompt()
            .map_err(stop_for)?;
        Ok(choices[picked.index].1.clone())
    }

    /// The values of one or more labels, of which all are marked at first.
    pub fn pick_some<T: Clone>(self, question: &str, choices: &[(impl AsRef<str>, T)]) -> Result<Vec<T>, Stop> {
        let prompt = MultiSelect::new(question, labels(choices))
            .with_all_selected_by_default()
            .with_page_size(PAGE_SIZE)
            .with_validator(MinLengthValidator::new(1).with_message("mark at least one"));
        let picked = prompt.raw_prompt().map_err(stop_for)?;
        Ok(picked.iter().map(|option| choices[option.index].1.clone()).collect())
    }
}

fn labels<T>(choices: &[(impl AsRef<str>, T)]) -> Vec<String> {
    choices
        .iter()
        .map(|(label, _)| text::printable(&secrets::redact(label.as_ref())).replace('\n', " "))
        .collect()
}

/// The server that the user picks, or without a wizard the project's one server, if it has any.
pub fn find_server(wizard: Option<Wizard>, variables: &Variables) -> Result<Option<ServerChoice>, Stop> {
    let Some(wizard) = wizard else {
        return Ok(ServerChoice::of_project(variables)?);
    };
    let candidates = ServerChoice::candidates(true, variables);
    let mut choices: Vec<_> = candidates
        .iter()
        .map(|written| (written.as_str(), Some(written.as_str())))
        .collect();
    choices.push(("another one, by its command or URL", None));
    choices.push(("the built-in demo", Some(demo::ID)));
    let written = match wizard.pick("Which server?", &choices)? {
        Some(written) => written.to_owned(),
        None => wizard.required("Its command or URL:", None)?,
    };
    Ok(ServerChoice::given(Some(&written), &[], variables)?)
}
