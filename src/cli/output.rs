//! The one place where a command's result is printed and becomes an exit code.

use serde::Serialize;

use crate::record::Status;
use crate::report::style;
use crate::report::style::{PLAIN, WARNING, paint};
use crate::suite::file::Problems;
use crate::util::secrets;

pub const SUCCESS: u8 = 0;
pub const FAILED: u8 = 1;
/// Bad input, or we could not tell.
pub const ERROR: u8 = 2;
pub const INTERRUPTED: u8 = 130;

/// A command's exit code, or what kept it from doing its work.
pub type Outcome = Result<u8, Problems>;

/// What a command returns. `--json` prints what it serialises to.
pub trait Printable: Serialize {
    /// The painted lines for a person.
    fn render(&self) -> Vec<String>;

    fn exit_code(&self) -> u8 {
        SUCCESS
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print one JSON document on stdout, and nothing else there
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Output {
    /// Prints a result on stdout without its secrets, and returns its exit code.
    pub fn print(self, result: &impl Printable) -> u8 {
        if self.json {
            style::json(&secrets::redacted_document(serde_json::json!(result)));
        } else {
            for line in result.render() {
                style::out(&line);
            }
        }
        result.exit_code()
    }

    /// Prints what kept a command from doing its work, and returns the exit code for that.
    pub fn print_problems(self, problems: &Problems) -> u8 {
        style::err(&problems.render());
        if self.json {
            style::json(&serde_json::json!({"errors": problems.to_json()}));
        }
        ERROR
    }
}

pub fn exit_code_of(status: Status) -> u8 {
    match status {
        Status::Passed => SUCCESS,
        Status::Failed => FAILED,
        Status::Error | Status::Skipped => ERROR,
    }
}

/// A painted text after the mark of a status.
pub fn marked(status: Status, painted: &str) -> String {
    format!("{} {painted}", paint(style::of(status), style::mark(status)))
}

pub fn warning_line(warning: &str) -> String {
    format!("{} {}", paint(WARNING, "warning:"), paint(PLAIN, warning))
}

/// Says on stderr that a stored run is passed over.
pub fn warn_left_out(error: impl std::fmt::Display) {
    style::err(&paint(WARNING, &format!("Left out: {error}")));
}
