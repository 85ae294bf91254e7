//! `mcp-t create`

mod case;
mod server;
mod suite;

use super::output::Output;
use super::wizard::Stop;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// A suite, from a template that is filled with the server's tools
    Suite {
        /// conversational, deterministic, compliance, security, or NAME for templates/NAME.yaml.hbs
        #[arg(long, value_name = "NAME")]
        template: Option<String>,
        #[command(flatten)]
        arguments: suite::Arguments,
    },
    /// A suite in which a simulated user talks to an agent
    Conversational(suite::Arguments),
    /// A suite that checks the protocol
    Compliance(suite::Arguments),
    /// A suite that probes for vulnerabilities
    Security(suite::Arguments),
    /// A server's file, or those of an editor's MCP configuration
    Server(Box<server::Arguments>),
    /// A case at the end of a suite, whose file otherwise stays as it is
    TestCase(Box<case::Arguments>),
}

pub async fn run(arguments: Arguments, output: Output) -> Result<u8, Stop> {
    let written = match arguments.what {
        What::Suite { template, arguments } => suite::create(template.as_deref(), &arguments).await?,
        What::Conversational(arguments) => suite::create(Some("conversational"), &arguments).await?,
        What::Compliance(arguments) => suite::create(Some("compliance"), &arguments).await?,
        What::Security(arguments) => suite::create(Some("security"), &arguments).await?,
        What::Server(arguments) => server::create(&arguments)?,
        What::TestCase(arguments) => case::create(&arguments)?,
    };
    Ok(output.print(&written))
}
