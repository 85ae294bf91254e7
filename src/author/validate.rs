//! Checks suites' and servers' files without starting anything.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::ExternalAgent;
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::{EditorConfig, OverridesFile, SearchPath, ServerFile, Suite, SuiteType};
use crate::util::text;
use crate::{run, suite};

const KINDS: [SearchPath; 2] = [SearchPath::Suites, SearchPath::Servers];

/// What a valid file holds.
pub enum Content {
    EditorConfig { servers: usize },
    Server,
    Agent,
    Overrides,
    Suite { kind: SuiteType, cases: usize },
}

impl fmt::Display for Content {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::EditorConfig { servers } => {
                write!(
                    formatter,
                    "an editor's configuration with {}",
                    text::count(*servers, "server")
                )
            }
            Self::Server => formatter.write_str("a server"),
            Self::Agent => formatter.write_str("an agent's profile"),
            Self::Overrides => formatter.write_str("an overrides file"),
            Self::Suite { kind, cases } => {
                write!(
                    formatter,
                    "a {} suite with {}",
                    kind.word(),
                    text::count(*cases, "case")
                )
            }
        }
    }
}

pub struct CheckedFile {
    pub path: PathBuf,
    /// `None` if the file is not valid.
    pub content: Option<Content>,
    /// The variables that a run needs, and that have no value here.
    pub unset_variables: Vec<String>,
}

pub struct Validation {
    pub files: Vec<CheckedFile>,
    pub problems: Problems,
}

impl Validation {
    pub fn is_valid(&self) -> bool {
        self.files.iter().all(|file| file.content.is_some())
    }
}

/// Checks the ids, files and folders in `wanted`, or else all of the project's files.
pub fn validate(wanted: &[String], variables: &Variables) -> Result<Validation, Problems> {
    let mut paths = Vec::new();
    for name in wanted {
        paths.extend(find_paths(name)?);
    }
    if wanted.is_empty() {
        paths = files_in_all(&project_folders(Path::new("")));
    }
    if paths.is_empty() {
        let help = "name a file, or start with `mcp-t init`";
        return Err(Problem::new("there is nothing to validate in suites/ or servers/")
            .help(help)
            .into());
    }
    let mut lenient = variables.clone();
    lenient.lenient = true;
    let mut problems = Problems::default();
    let mut files = Vec::new();
    for path in paths {
        let content = problems.keep(suite::read_suite(&path).and_then(|source| read(&source, &lenient)));
        let unset_variables = if content.is_some() {
            unset_variables(&path, variables)
        } else {
            Vec::new()
        };
        files.push(CheckedFile {
            path,
            content,
            unset_variables,
        });
    }
    Ok(Validation { files, problems })
}

/// The variables that a valid file needs, and that have no value here.
pub fn unset_variables(path: &Path, variables: &Variables) -> Vec<String> {
    let Ok(source) = suite::read_suite(path) else {
        return Vec::new();
    };
    match read(&source, variables) {
        Ok(_) => Vec::new(),
        Err(problems) => problems.unset_variables(),
    }
}

fn read(source: &Arc<Source>, variables: &Variables) -> Result<Content, Problems> {
    if let Some(config) = EditorConfig::read(&source.path) {
        config.check_syntax()?;
        for name in config.names() {
            config.server_file(Some(name), variables)?;
        }
        return Ok(Content::EditorConfig {
            servers: config.names().len(),
        });
    }
    let is_suite = source
        .literal()
        .is_some_and(|document| document.get("test_cases").is_some());
    if !is_suite && let Some(checked) = ExternalAgent::check_profile(source, variables) {
        return checked.map(|()| Content::Agent);
    }
    if is_server_file(source) {
        ServerFile::read(source, variables, &[])?;
        return Ok(Content::Server);
    }
    if OverridesFile::is_in(source) {
        OverridesFile::of_source(source, variables)?;
        return Ok(Content::Overrides);
    }
    read_suite(source, variables)
}

/// A file is what its keys, or else its folder, say it is.
fn is_server_file(source: &Source) -> bool {
    let document = source.literal().unwrap_or_default();
    let has_key = |wanted: &str| {
        document
            .as_object()
            .is_some_and(|fields| fields.keys().any(|key| key.eq_ignore_ascii_case(wanted)))
    };
    if has_key("suite_id") || has_key("test_cases") {
        return false;
    }
    has_key("command") || has_key("url") || source.folder().ends_with("servers")
}

fn read_suite(source: &Arc<Source>, variables: &Variables) -> Result<Content, Problems> {
    let suite = Suite::read(source, variables, None)?;
    let mut problems = Problems::default();
    // A reference that holds an unset variable names nothing yet.
    let has_open_reference = suite
        .servers
        .iter()
        .any(|choice| choice.reference().is_some_and(|reference| reference.contains('$')));
    if !suite.servers.is_empty() && !has_open_reference {
        run::check_references(&suite, &suite.find_servers()?, &mut problems);
    }
    if suite.cases.is_empty() && source.whole().is_none() {
        let no_cases = Problem::new(format!("{} has no cases", source.path.display()));
        problems.push(no_cases.help("add some under `test_cases`"));
    }
    problems.or(Content::Suite {
        kind: suite.kind,
        cases: suite.cases.len(),
    })
}

/// The files that an id, a file's path or a folder's path stands for.
fn find_paths(wanted: &str) -> Result<Vec<PathBuf>, Problem> {
    let path = match EditorConfig::find(wanted, None) {
        Some((config, _)) => config.path,
        None => PathBuf::from(wanted),
    };
    if path.is_file() {
        return Ok(vec![path]);
    }
    let known = KINDS.map(|kind| kind.files(false));
    let with_id = known
        .iter()
        .filter_map(|files| files.iter().find(|(id, _)| id == wanted));
    let mut found: Vec<PathBuf> = with_id.map(|(_, path)| path.clone()).collect();
    if found.is_empty() && path.is_dir() {
        found = files_of_folder(&path);
    }
    if found.is_empty() {
        let help = text::suggest(wanted, known.iter().flatten().map(|(id, _)| id.as_str()));
        return Err(Problem::new(format!("there is no suite or server file for `{wanted}`")).help(help));
    }
    Ok(found)
}

fn files_of_folder(folder: &Path) -> Vec<PathBuf> {
    if let Some(imported) = suite::import::files_of(folder) {
        return imported;
    }
    // In a project's own folder, only the folders of suites and servers are ours.
    let ours = project_folders(folder);
    if ours.iter().any(|folder| folder.is_dir()) {
        files_in_all(&ours)
    } else {
        suite::files_in(folder)
    }
}

fn files_in_all(folders: &[PathBuf]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| suite::files_in(folder)).collect()
}

fn project_folders(project: &Path) -> Vec<PathBuf> {
    KINDS
        .into_iter()
        .flat_map(SearchPath::in_project)
        .map(|folder| project.join(folder))
        .collect()
}
