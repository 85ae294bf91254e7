//! `mcp-t test`: `run`, as mcpspec and MXCP spell it.

use std::path::Path;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::{Arguments, execute};
use crate::cli::{Outcome, Output};
use crate::report::{mxcp, style};
use crate::store::RunStore;
use crate::suite;
use crate::suite::file::{Problem, Problems};
use crate::suite::import;
use crate::util::{files, secrets, text};

pub const USUAL: [&str; 4] = ["mcpspec.yaml", "mcpspec.yml", "testdata", "suites"];

#[derive(clap::Args)]
#[command(mut_arg("tags", |tags| tags.num_args(1..)))]
pub struct Test {
    /// Suites, files or folders, or `tool|resource|prompt NAME` of an MXCP project; found if left out
    #[arg(value_name = "WHAT")]
    wanted: Vec<String>,
    /// The server as a command
    #[arg(last = true, conflicts_with = "server")]
    command: Vec<String>,
    /// A server's id, a file, a URL or a quoted command line, in place of the one in the file
    #[arg(long)]
    server: Option<String>,
    /// Run every case as the identity that declares this context: JSON, or @FILE
    #[arg(short, long, value_name = "JSON", help_heading = "MXCP")]
    user_context: Option<String>,
    /// Headers for every request: JSON, or @FILE
    #[arg(long, value_name = "JSON", help_heading = "MXCP")]
    request_headers: Option<String>,
    /// Start the server with its database read-only; implies --read-only
    #[arg(long, help_heading = "MXCP")]
    readonly: bool,
    /// Start the server with this profile
    #[arg(long, value_name = "NAME", help_heading = "MXCP")]
    profile: Option<String>,
    /// The same as --verbose --trace
    #[arg(long, help_heading = "MXCP")]
    debug: bool,
    /// Print the results as `mxcp test --json-output` does
    #[arg(long, help_heading = "MXCP", conflicts_with_all = ["json", "dry_run"])]
    json_output: bool,
    #[command(flatten)]
    arguments: Arguments,
}

fn read_object(flag: &str, written: &str) -> Result<Map<String, Value>, String> {
    let text = match written.strip_prefix('@') {
        Some(path) => {
            files::read_text(Path::new(path), 1 << 20).map_err(|error| format!("cannot read {path}: {error}"))?
        }
        None => written.to_owned(),
    };
    serde_json::from_str(&text).map_err(|error| {
        format!("{flag} needs a JSON object, and has a mistake at line {}, column {}", error.line(), error.column())
    })
}

fn read_headers(written: &str) -> Result<Vec<(HeaderName, HeaderValue)>, String> {
    let read = |(name, value): (String, Value)| {
        let value = crate::util::json::as_text(&value);
        secrets::add_named(&name, &value);
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::from_str(&value).ok());
        header.ok_or_else(|| format!("in --request-headers, `{}` cannot be sent as a header", text::excerpt(&name, 60)))
    };
    read_object("--request-headers", written)?.into_iter().map(read).collect()
}

/// The file of one endpoint.
fn endpoint(wanted: &str) -> Result<String, Problems> {
    let root =
        import::project_around(Path::new("")).ok_or_else(|| "there is no mxcp-site.yml here or above".to_owned())?;
    let sources = suite::find_suites(&root.to_string_lossy())?;
    let known: Vec<_> =
        sources.iter().filter_map(|source| Some((import::endpoint_of(source)?, &source.path))).collect();
    let help = || text::suggest(wanted, known.iter().map(|(name, _)| name.as_str()));
    let found = known.iter().find(|(name, _)| name == wanted).map(|(_, path)| path.display().to_string());
    Ok(found.ok_or_else(|| Problem::new(format!("the project has no tests for {wanted}")).help(help()))?)
}

impl Test {
    fn named_endpoint(&self) -> Option<String> {
        let [kind, name] = &self.wanted[..] else { return None };
        ["tool", "resource", "prompt"].contains(&kind.as_str()).then(|| format!("{kind}/{name}"))
    }

    pub(super) fn into_arguments(self) -> Result<Arguments, Problems> {
        let named = self.named_endpoint();
        let mut arguments = Arguments { server: self.server, command: self.command, ..self.arguments };
        // `--tag` takes several words, and so swallows a file that follows it.
        let is_file = |word: &mut String| Path::new(word).is_file() && Path::new(word).extension().is_some();
        arguments.suites = self.wanted.into_iter().chain(arguments.tags.extract_if(.., is_file)).collect();
        if let Some(named) = named {
            arguments.suites = vec![endpoint(&named)?];
        } else if arguments.suites.is_empty() {
            let project = import::project_around(Path::new("")).map(|root| root.display().to_string());
            let found = project.or_else(|| USUAL.into_iter().find(|name| Path::new(name).exists()).map(str::to_owned));
            let help = format!("name a file; mcp-t looked for mxcp-site.yml, {}", USUAL.join(", "));
            arguments.suites.push(found.ok_or_else(|| Problem::new("there is nothing to test here").help(help))?);
        }
        let flags = [
            ("--user-context", &self.user_context),
            ("--request-headers", &self.request_headers),
            ("--profile", &self.profile),
        ];
        let given = flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value.as_ref()?)));
        arguments.flags_of_test = given.chain(self.readonly.then(|| "--readonly".to_owned())).collect();
        let overrides = &mut arguments.overrides;
        overrides.user_context =
            self.user_context.map(|written| read_object("--user-context", &written)).transpose()?.map(Value::from);
        overrides.headers = self.request_headers.as_deref().map(read_headers).transpose()?.unwrap_or_default();
        overrides.env.extend(self.profile.map(|profile| ("MXCP_PROFILE".to_owned(), profile)));
        overrides.env.extend(self.readonly.then(|| ("MXCP_READONLY".to_owned(), "1".to_owned())));
        arguments.read_only |= self.readonly;
        arguments.verbose |= self.debug;
        arguments.trace |= self.debug;
        Ok(arguments)
    }
}

pub async fn test(test: Test, output: Output) -> Outcome {
    if !test.json_output {
        return super::run_and_print(test.into_arguments()?, output).await;
    }
    let is_one = test.named_endpoint().is_some();
    let run = async {
        let finished = execute(test.into_arguments()?, Output { json: true }).await?;
        let entries = finished.path.as_deref().map(RunStore::read).transpose()?.map(|(_, entries)| entries);
        style::json(&mxcp::document(&entries.unwrap_or_default(), finished.code, is_one));
        Ok(finished.code)
    };
    run.await.inspect_err(|problems: &Problems| {
        style::json(&secrets::redacted_document(json!({"status": "error", "error": problems.to_string()})))
    })
}
