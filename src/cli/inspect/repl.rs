//! Reads commands and shows their answers, until the input ends.

use serde::Serialize;

use super::completion::Vocabulary;
use super::input::Input;
use crate::cli::output::{ERROR, INTERRUPTED, Output, Printable, SUCCESS};
use crate::cli::signals;
use crate::report::style;
use crate::report::style::{BOLD, DIM, WARNING, paint};
use crate::suite::file::Problems;
use crate::toolbox::inspect::{Answer, Command, InspectError, InspectSession};
use crate::util::text;

/// What `--json` prints at the end. A person has seen each answer as it came.
#[derive(Serialize)]
pub struct History {
    commands: Vec<Executed>,
    #[serde(skip)]
    exit_code: u8,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Executed {
    Answered { command: String, output: Box<Answer> },
    Failed { command: String, error: String },
}

impl Printable for History {
    fn render(&self) -> Vec<String> {
        Vec::new()
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

pub async fn run(session: &mut InspectSession<'_>, output: Output) -> Result<History, Problems> {
    let mut input = Input::new(Vocabulary::of(&session.inventory))?;
    if input.is_person() {
        greet(session);
    }
    let mut history = History {
        commands: Vec::new(),
        exit_code: SUCCESS,
    };
    let mut interrupt = signals::next()?;
    while let Some(Some(line)) = interrupt.run_until_cancelled(input.line()).await {
        if Command::is_exit(&line) {
            break;
        }
        if Command::is_blank(&line) {
            continue;
        }
        let outcome = interrupt.run_until_cancelled(session.execute(&line)).await;
        input.remember(&line);
        match outcome.unwrap_or_else(|| Err(InspectError::Interrupted.into())) {
            Ok(answer) if output.json => history.commands.push(Executed::Answered {
                command: line,
                output: Box::new(answer),
            }),
            Ok(answer) => {
                output.print(&answer);
            }
            Err(problems) => {
                let error = problems.to_string();
                style::err(&paint(WARNING, &error));
                history.commands.push(Executed::Failed { command: line, error });
                if !input.is_person() {
                    history.exit_code = ERROR;
                }
            }
        }
        // For a person, Ctrl-C ends only the command under way.
        if interrupt.is_cancelled() && input.is_person() {
            interrupt = signals::next()?;
        }
    }
    if interrupt.is_cancelled() {
        history.exit_code = INTERRUPTED;
    }
    Ok(history)
}

fn greet(session: &InspectSession) {
    let tools = text::count(session.inventory.tools.len(), "tool");
    let hint = format!(
        "has {tools}. Tab completes, .agents shows what agent programs do to it, and .help lists the commands."
    );
    style::err(&format!(
        "{} {}",
        paint(BOLD, &session.connection.name),
        paint(DIM, &hint)
    ));
}
