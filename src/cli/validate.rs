//! `mcp-t validate`

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::options::VariableFlags;
use super::output::{ERROR, Outcome, Output, Printable, SUCCESS};
use crate::author::validate::{CheckedFile, Validation, validate};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{DIM, PLAIN, WARNING, paint};

#[derive(clap::Args)]
pub struct Arguments {
    /// Ids, files or folders of suites and servers; all of the project's if left out
    #[arg(value_name = "WHAT")]
    wanted: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let (_, variables) = arguments.variables.load()?;
    let validation = validate(&arguments.wanted, &variables)?;
    let code = output.print(&validation);
    if !validation.is_valid() {
        style::err(&format!("\n{}", validation.problems.render()));
    }
    Ok(code)
}

impl Serialize for Validation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let describe = |file: &CheckedFile| json!({"path": file.path, "valid": file.content.is_some(), "unset_variables": file.unset_variables});
        let files: Value = self.files.iter().map(describe).collect();
        json!({"valid": self.is_valid(), "files": files, "errors": self.problems.to_json()}).serialize(serializer)
    }
}

impl Printable for Validation {
    fn render(&self) -> Vec<String> {
        self.files.iter().map(render_file).collect()
    }

    fn exit_code(&self) -> u8 {
        if self.is_valid() { SUCCESS } else { ERROR }
    }
}

fn render_file(file: &CheckedFile) -> String {
    let (status, content) = match &file.content {
        Some(content) => (Status::Passed, content.to_string()),
        None => (Status::Failed, "see below".to_owned()),
    };
    let mark = paint(style::of(status), style::mark(status));
    let mut line = format!(
        "{mark} {} {}",
        paint(PLAIN, &file.path.display().to_string()),
        paint(DIM, &content)
    );
    if !file.unset_variables.is_empty() {
        line += &paint(WARNING, &format!("; a run needs {}", file.unset_variables.join(", ")));
    }
    line
}
