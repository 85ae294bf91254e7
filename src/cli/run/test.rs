//! The arguments of `mcp-t test`: `run`, as mcpspec and MXCP spell it.

use std::path::Path;

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::flags::{Invocation, RunFlags};
use crate::run::{Overrides, USUAL_SUITES};
use crate::suite;
use crate::suite::file::{Problem, Problems};
use crate::suite::import;
use crate::util::{UserError, files, json, secrets, text};

const MAX_JSON_BYTES: u64 = 1 << 20;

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
    pub(super) json_output: bool,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Debug, thiserror::Error)]
enum JsonFlagError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("{flag} needs a JSON object, and has a mistake at line {line}, column {column}")]
    NotAnObject {
        flag: &'static str,
        line: usize,
        column: usize,
    },
    #[error("in --request-headers, `{}` cannot be sent as a header", text::excerpt(name, 60))]
    NotAHeader { name: String },
}

impl UserError for JsonFlagError {}

impl Test {
    /// `KIND/NAME`, if the arguments name one endpoint of an MXCP project.
    pub(super) fn named_endpoint(&self) -> Option<String> {
        let [kind, name] = &self.wanted[..] else { return None };
        ["tool", "resource", "prompt"]
            .contains(&kind.as_str())
            .then(|| format!("{kind}/{name}"))
    }

    pub(super) fn into_invocation(mut self) -> Result<Invocation, Problems> {
        let suites = self.take_suites()?;
        let overrides = self.overrides()?;
        let flags_of_test = self.own_flags();
        let mut flags = self.flags;
        flags.read_only |= self.readonly;
        flags.verbose |= self.debug;
        flags.trace |= self.debug;
        Ok(Invocation {
            overrides,
            flags_of_test,
            ..Invocation::new(suites, self.server, self.command, flags)
        })
    }

    fn take_suites(&mut self) -> Result<Vec<String>, Problems> {
        let mut suites = self.wanted.clone();
        // `--tag` takes several words, and so swallows a file that follows it.
        let is_file = |word: &mut String| Path::new(word).is_file() && Path::new(word).extension().is_some();
        suites.extend(self.flags.tags.extract_if(.., is_file));
        if let Some(endpoint) = self.named_endpoint() {
            return Ok(vec![file_of_endpoint(&endpoint)?]);
        }
        if suites.is_empty() {
            suites.push(find_something_to_test()?);
        }
        Ok(suites)
    }

    fn overrides(&self) -> Result<Overrides, JsonFlagError> {
        let mut overrides = Overrides::default();
        if let Some(written) = &self.user_context {
            overrides.user_context = Some(read_object("--user-context", written)?.into());
        }
        if let Some(written) = &self.request_headers {
            overrides.headers = read_headers(written)?;
        }
        if let Some(profile) = &self.profile {
            overrides.env.push(("MXCP_PROFILE".to_owned(), profile.clone()));
        }
        if self.readonly {
            overrides.env.push(("MXCP_READONLY".to_owned(), "1".to_owned()));
        }
        Ok(overrides)
    }

    /// The given flags that `run` does not take.
    fn own_flags(&self) -> Vec<String> {
        let with_values = [
            ("--user-context", &self.user_context),
            ("--request-headers", &self.request_headers),
            ("--profile", &self.profile),
        ];
        let mut words = Vec::new();
        for (flag, value) in with_values {
            if let Some(value) = value {
                words.push(format!("{flag}={value}"));
            }
        }
        if self.readonly {
            words.push("--readonly".to_owned());
        }
        words
    }
}

/// `written` is JSON, or `@FILE`.
fn read_object(flag: &'static str, written: &str) -> Result<Map<String, Value>, JsonFlagError> {
    let text = match written.strip_prefix('@') {
        Some(path) => files::read_text(Path::new(path), MAX_JSON_BYTES).map_err(|cause| JsonFlagError::Unreadable {
            path: path.to_owned(),
            cause,
        })?,
        None => written.to_owned(),
    };
    // The parser's own message could quote a secret.
    serde_json::from_str(&text).map_err(|error| JsonFlagError::NotAnObject {
        flag,
        line: error.line(),
        column: error.column(),
    })
}

fn read_headers(written: &str) -> Result<Vec<(HeaderName, HeaderValue)>, JsonFlagError> {
    let mut headers = Vec::new();
    for (name, value) in read_object("--request-headers", written)? {
        let value = json::as_text(&value);
        secrets::add_named(&name, &value);
        match (HeaderName::try_from(&name), HeaderValue::from_str(&value)) {
            (Ok(name), Ok(value)) => headers.push((name, value)),
            _ => return Err(JsonFlagError::NotAHeader { name }),
        }
    }
    Ok(headers)
}

fn file_of_endpoint(wanted: &str) -> Result<String, Problems> {
    let Some(root) = import::project_around(Path::new("")) else {
        return Err(Problem::new("there is no mxcp-site.yml here or above").into());
    };
    let mut known = Vec::new();
    for source in suite::find_suites(&root.to_string_lossy())? {
        match import::endpoint_of(&source) {
            Some(endpoint) if endpoint == wanted => return Ok(source.path.display().to_string()),
            other => known.extend(other),
        }
    }
    let help = text::suggest(wanted, known.iter().map(String::as_str));
    Err(Problem::new(format!("the project has no tests for {wanted}"))
        .help(help)
        .into())
}

fn find_something_to_test() -> Result<String, Problem> {
    if let Some(root) = import::project_around(Path::new("")) {
        return Ok(root.display().to_string());
    }
    if let Some(name) = USUAL_SUITES.into_iter().find(|name| Path::new(name).exists()) {
        return Ok(name.to_owned());
    }
    let help = format!(
        "name a file; mcp-t looked for mxcp-site.yml, {}",
        USUAL_SUITES.join(", ")
    );
    Err(Problem::new("there is nothing to test here").help(help))
}
