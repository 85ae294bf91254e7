//! From what `--agent` says to a profile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::profile::{AgentKind, Command, Endpoint, Profile};
use crate::llm;
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems, Source, Variables, split_command};
use crate::util::environment::Environment;
use crate::util::{files, net, secrets, text};

pub const FOLDER: &str = "agents";

const BUILT_IN: [(&str, &str); 5] = [
    ("claude-code", include_str!("profiles/claude-code.yaml")),
    ("codex", include_str!("profiles/codex.yaml")),
    ("gemini", include_str!("profiles/gemini.yaml")),
    ("qwen", include_str!("profiles/qwen.yaml")),
    ("opencode", include_str!("profiles/opencode.yaml")),
];

/// `other_names` are those of the agents that have no profile.
pub fn find(
    written: &str,
    other_names: &[&str],
    variables: &Variables,
    environment: &Environment,
) -> Result<Profile, Problems> {
    let kind = match written.split_once(':') {
        Some(("acp", line)) => AgentKind::Acp(bare_command(line, environment)?, Arc::default()),
        Some(("command", line)) => AgentKind::Lines(bare_command(line, environment)?),
        Some(("http" | "https", _)) => AgentKind::Http(Arc::new(bare_endpoint(written)?)),
        _ => return Profile::read(&source_of(written, other_names)?, variables),
    };
    Ok(Profile { kind, version: None })
}

/// With no profile to say which model it asks, it gets the keys and addresses of all.
fn bare_command(line: &str, environment: &Environment) -> Result<Command, Problem> {
    let words = split_command(line).map_err(|error| Problem::new(format!("--agent: {error}")))?;
    if words.first().is_none_or(String::is_empty) {
        return Err(Problem::new("--agent has no command after its colon")
            .help("write it in quotes, as in --agent 'command:python3 agent.py'"));
    }
    secrets::add_from_arguments(&words);
    let env = environment
        .names()
        .filter(|name| llm::is_model_key(name) || llm::is_model_address(name))
        .map(|name| (name.to_owned(), environment.get(name).unwrap_or_default().into()))
        .collect();
    Ok(Command {
        words,
        env,
        ..Command::default()
    })
}

fn bare_endpoint(written: &str) -> Result<Endpoint, Problem> {
    secrets::add_from_url(written);
    let url =
        net::parse_url(written).map_err(|error| Problem::new(format!("--agent cannot be `{written}`: {error}")))?;
    Ok(Endpoint {
        url,
        headers: Default::default(),
    })
}

/// A user's profile comes before a built-in one of the same name.
fn source_of(written: &str, other_names: &[&str]) -> Result<Arc<Source>, Problem> {
    if SearchPath::id_of(Path::new(written)).is_some() {
        return Source::read(Path::new(written));
    }
    let own = own_profiles();
    if let Some((_, path)) = own.iter().find(|(name, _)| name == written) {
        return Source::read(path);
    }
    if let Some((name, text)) = BUILT_IN.iter().find(|(name, _)| *name == written) {
        return Ok(Source::new(format!("built-in/{name}.yaml").into(), text));
    }
    let mut names = other_names.to_vec();
    names.extend(BUILT_IN.map(|(name, _)| name));
    names.extend(own.iter().map(|(name, _)| name.as_str()));
    let advice = text::suggest(written, names);
    Err(
        Problem::new(format!("there is no agent `{}`", text::excerpt(written, 200))).help(format!(
            "{advice} (others are a file in {FOLDER}/, 'acp:COMMAND', 'command:COMMAND' or a URL)"
        )),
    )
}

/// The project's and then the user's, each with its name.
fn own_profiles() -> Vec<(String, PathBuf)> {
    let mut folders = vec![PathBuf::from(FOLDER)];
    folders.extend(files::global_config().map(|global| global.join(FOLDER)));
    let paths = folders.iter().flat_map(|folder| files::entries(folder));
    paths
        .filter_map(|path| Some((SearchPath::id_of(&path)?, path)))
        .collect()
}
