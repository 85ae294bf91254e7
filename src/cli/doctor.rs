//! `mcp-t doctor`

use super::options::{self, ModelFlags, VariableFlags};
use super::output::{ERROR, Outcome, Output, Printable, SUCCESS, marked, warning_line};
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, indent, paint};
use crate::toolbox::doctor::{Diagnosis, Doctor};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's id, a file, a URL or a quoted command line
    server: Option<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// Check this agent's program and key too, as `run` names it
    #[arg(long = "agent", value_name = "AGENT", help_heading = "Models")]
    agents: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    models: ModelFlags,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (environment, variables) = arguments.variables.load()?;
    let server = options::server(arguments.server.as_deref(), &arguments.command, &variables)?;
    let doctor = Doctor {
        choice: arguments.models.choice()?,
        agents: &arguments.agents,
        new_models: &|| arguments.models.retry.models(&Default::default()),
        environment: &environment,
        variables: &variables,
        on_notice: &|notice| style::err(&paint(DIM, &notice.to_string())),
    };
    Ok(output.print(&doctor.diagnose(server).await?))
}

impl Printable for Diagnosis {
    fn render(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for check in &self.checks {
            lines.push(marked(check.status, &paint(BOLD, &check.check)));
            lines.push(indent(&paint(PLAIN, &check.message), "  "));
            lines.extend(
                check
                    .warnings
                    .iter()
                    .map(|warning| format!("  {}", warning_line(warning))),
            );
        }
        lines
    }

    fn exit_code(&self) -> u8 {
        if self.healthy { SUCCESS } else { ERROR }
    }
}
