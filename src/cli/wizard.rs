//! Questions on a terminal. Every one has a flag, and none is asked of a script.

use std::io::IsTerminal;

use inquire::validator::Validation;
use inquire::{InquireError, MultiSelect, Password, PasswordDisplayMode, Select, Text};

use super::Outcome;
use crate::report::style;
use crate::report::style::{WARNING, paint};
use crate::suite::file::Problems;
use crate::util::text;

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
            Ok(130)
        }
    }
}

fn answered<T>(answer: Result<T, InquireError>) -> Result<T, Stop> {
    answer.map_err(|error| match error {
        InquireError::OperationCanceled | InquireError::OperationInterrupted => Stop::Aborted,
        other => format!("cannot ask on this terminal: {other}; use flags instead").into(),
    })
}

/// Exists only where a person can answer.
#[derive(Clone, Copy)]
pub struct Wizard(());

impl Wizard {
    /// `is_needed` says that the flags leave something essential open.
    pub fn start(is_needed: bool) -> Option<Self> {
        (is_needed && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then_some(Self(()))
    }

    /// Asks until `check` accepts the answer.
    pub fn checked<T>(
        self,
        question: &str,
        default: Option<&str>,
        check: impl Fn(&str) -> Result<T, String> + Clone + 'static,
    ) -> Result<T, Stop> {
        let validate = check.clone();
        let prompt = Text { default, ..Text::new(question) };
        let prompt = prompt.with_validator(move |answer: &str| {
            Ok(validate(answer.trim()).map_or_else(|why| Validation::Invalid(why.into()), |_| Validation::Valid))
        });
        Ok(check(answered(prompt.prompt())?.trim())?)
    }

    pub fn required(self, question: &str, default: Option<&str>) -> Result<String, Stop> {
        self.checked(question, default, |answer| {
            if answer.is_empty() { Err("this needs an answer".to_owned()) } else { Ok(answer.to_owned()) }
        })
    }

    pub fn optional(self, question: &str) -> Result<Option<String>, Stop> {
        let answer = answered(Text::new(question).with_help_message("Enter leaves it out").prompt())?;
        Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
    }

    pub fn secret(self, question: &str) -> Result<String, Stop> {
        answered(Password::new(question).without_confirmation().with_display_mode(PasswordDisplayMode::Masked).prompt())
    }

    /// The index of the choice.
    pub fn choose(self, question: &str, choices: &[impl AsRef<str>]) -> Result<usize, Stop> {
        Ok(answered(Select::new(question, shown(choices)).with_page_size(12).raw_prompt())?.index)
    }

    /// The indexes of one or more choices, of which all are marked at first.
    pub fn choose_some(self, question: &str, choices: &[impl AsRef<str>]) -> Result<Vec<usize>, Stop> {
        let prompt = MultiSelect::new(question, shown(choices)).with_all_selected_by_default().with_page_size(12);
        let prompt =
            prompt.with_validator(inquire::validator::MinLengthValidator::new(1).with_message("mark at least one"));
        Ok(answered(prompt.raw_prompt())?.into_iter().map(|choice| choice.index).collect())
    }
}

fn shown(choices: &[impl AsRef<str>]) -> Vec<String> {
    choices
        .iter()
        .map(|choice| text::printable(&crate::util::secrets::redact(choice.as_ref())).replace('\n', " "))
        .collect()
}
