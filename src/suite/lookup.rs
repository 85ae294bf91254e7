//! From what the user typed to the suites and servers that it means.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::editor::EditorConfig;
use super::file::{Problem, Problems, Source, Variables, split_command};
use super::search_path::{EXTENSIONS, SearchPath, files_in, is_data_file};
use super::server::ServerFile;
use super::server_choice::{ServerChoice, ServerSpec};
use super::whole::Suite;
use super::{demo, import};
use crate::util::net;

const COMPLIANCE_SUITE: &str = include_str!("../../suites/compliance.yaml");
const SECURITY_SUITE: &str = include_str!("../../suites/security.yaml");
const BUILT_IN_SUITE_IDS: [&str; 3] = [demo::ID, "compliance", "security"];

/// The suites that need no file.
pub fn built_in_suites() -> impl Iterator<Item = Arc<Source>> {
    let compliance = Source::new("compliance.yaml".into(), COMPLIANCE_SUITE);
    let security = Source::new("security.yaml".into(), SECURITY_SUITE);
    [demo::suite(), compliance, security].into_iter()
}

fn built_in_suite(id: &str) -> Option<Arc<Source>> {
    built_in_suites().find(|source| source.id() == id)
}

/// The suite files that an id, a file or a folder stands for.
pub fn find_suites(written: &str) -> Result<Vec<Arc<Source>>, Problems> {
    if let Some(source) = written.strip_prefix("built-in:").and_then(built_in_suite) {
        return Ok(vec![source]);
    }
    let path = Path::new(written);
    let found_by_id = SearchPath::Suites.find(written)?;
    if path.is_file() && path.extension().is_some() {
        return Ok(vec![read_suite(path)?]);
    }
    if let Some(found) = found_by_id {
        return Ok(vec![read_suite(&found)?]);
    }
    // Many projects have a folder called `security` that holds other things.
    if let Some(source) = built_in_suite(written)
        && (written == demo::ID || !files_in(path).iter().any(|file| has_cases(file)))
    {
        return Ok(vec![source]);
    }
    if path.is_dir() {
        read_folder(path)
    } else if path.exists() {
        Ok(vec![read_suite(path)?])
    } else {
        Err(SearchPath::Suites.not_found(written, &BUILT_IN_SUITE_IDS).into())
    }
}

fn read_folder(folder: &Path) -> Result<Vec<Arc<Source>>, Problems> {
    let paths = import::files_of(folder).unwrap_or_else(|| files_in(folder));
    if paths.is_empty() {
        return Err(Problem::new(format!("the folder {} holds no .yaml or .json file", folder.display())).into());
    }
    let mut problems = Problems::default();
    let sources = paths
        .iter()
        .filter_map(|path| problems.keep(read_suite(path)))
        .collect();
    problems.or(sources)
}

/// A suite's file, of ours or of another tool.
pub fn read_suite(path: &Path) -> Result<Arc<Source>, Problems> {
    import::as_suite(Source::read(path)?)
}

fn has_cases(file: &Path) -> bool {
    Source::read(file).is_ok_and(|source| source.text.contains("test_cases"))
}

/// The server that an id, a file, an address or a command line stands for. A file may also be `beside` a suite.
pub fn find_server(
    written: &str,
    beside: Option<&Path>,
    variables: &Variables,
    saved: &[String],
) -> Result<ServerFile, Problems> {
    let written = written.trim();
    if ["http://", "https://"]
        .iter()
        .any(|scheme| written.to_lowercase().starts_with(scheme))
    {
        return Ok(ServerFile::from_url(written)?);
    }
    if let Some((config, name)) = EditorConfig::find(written, beside) {
        return config.server_file(name, variables);
    }
    if let Some(path) = find_server_file(written, beside)? {
        return ServerFile::read(&Source::read(&path)?, variables, saved);
    }
    if written == demo::ID {
        return Ok(demo::server()?);
    }
    let words = split_command(written)?;
    if let [word] = &words[..] {
        if is_host_and_port(word) {
            let problem = Problem::new(format!("`{word}` looks like an address"));
            return Err(problem.help(format!("write http://{word}")).into());
        }
        if names_data_file(written) || !is_program(word) {
            return Err(SearchPath::Servers.not_found(written, &[demo::ID]).into());
        }
    }
    Ok(ServerFile::from_command(&words)?)
}

fn find_server_file(written: &str, beside: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
    if let Some(folder) = beside
        && is_data_file(&folder.join(written))
    {
        return Ok(Some(folder.join(written)));
    }
    if is_data_file(Path::new(written)) {
        return Ok(Some(written.into()));
    }
    SearchPath::Servers.find(written)
}

fn is_host_and_port(word: &str) -> bool {
    word.contains(':')
        && !word.contains('\\')
        && net::parse_url(&format!("http://{word}")).is_ok_and(|url| url.port().is_some())
}

/// Whether it is `FILE` or `FILE#NAME`, with the ending of a data file.
fn names_data_file(written: &str) -> bool {
    let is_data = |part: &str| {
        part.rsplit_once('.')
            .is_some_and(|(_, ending)| EXTENSIONS.contains(&ending))
    };
    written.to_lowercase().split('#').any(is_data)
}

fn is_program(word: &str) -> bool {
    word.contains(['/', '\\']) || which::which(word).is_ok()
}

impl Suite {
    /// The servers that the suite names. One of several goes by its key or its file's name.
    pub fn find_servers(&self) -> Result<Vec<ServerFile>, Problems> {
        let mut problems = Problems::default();
        let mut found: Vec<ServerFile> = Vec::new();
        for choice in &self.servers {
            let Some(mut file) = problems.keep(self.find_chosen(choice)) else {
                continue;
            };
            if let Some(alias) = &choice.alias {
                file.name.clone_from(alias);
            } else if self.servers.len() > 1 {
                file.name.clone_from(&file.id);
            }
            if found.iter().any(|other| other.name == file.name) {
                let message = format!("{} has two servers called `{}`", self.path.display(), file.name);
                problems.push(Problem::new(message).help("write `servers` as a map from names to servers"));
            }
            found.push(file);
        }
        problems.or(found)
    }

    fn find_chosen(&self, choice: &ServerChoice) -> Result<ServerFile, Problems> {
        match &choice.spec {
            ServerSpec::Inline(file) => Ok(file.clone()),
            ServerSpec::Reference { written, place } => {
                find_server(written, self.path.parent(), &self.variables, &self.saved)
                    .map_err(|problems| problems.placed_at(place))
            }
        }
    }
}
