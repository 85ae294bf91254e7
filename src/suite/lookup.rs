//! From what the user typed to the files that it means.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Problem, Problems, Source, Variables, split_command};
use super::{ServerFile, demo, import};
use crate::util::{files, text};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

const CHECKING: [(&str, &str); 2] = [
    ("compliance", include_str!("../../suites/compliance.yaml")),
    ("security", include_str!("../../suites/security.yaml")),
];

/// The suites that need no file.
pub fn built_in_suites() -> impl Iterator<Item = Arc<Source>> {
    std::iter::once(demo::suite()).chain(CHECKING.map(|(id, text)| Source::new(format!("{id}.yaml").into(), text)))
}

/// The places where files of one kind are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchPath {
    Suites,
    Servers,
}

fn is_data_file(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    !is_hidden
        && path.is_file()
        && path
            .extension()
            .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn id_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl SearchPath {
    pub fn noun(self) -> &'static str {
        if self == Self::Suites { "suite" } else { "server" }
    }

    pub fn folder(self) -> &'static str {
        if self == Self::Suites { "suites" } else { "servers" }
    }

    /// The id of a file that could be on a shelf.
    pub fn id_of(path: &Path) -> Option<String> {
        is_data_file(path).then(|| id_of(path))
    }

    fn folders(self, global_only: bool) -> Vec<PathBuf> {
        let local = self.in_project().into_iter().filter(|_| !global_only);
        local.chain(files::global_config().map(|global| global.join(self.folder()))).collect()
    }

    pub fn in_project(self) -> [PathBuf; 2] {
        [self.folder().into(), Path::new("configs").join(self.folder())]
    }

    /// Every file with its id, in the order of lookup.
    pub fn files(self, global_only: bool) -> Vec<(String, PathBuf)> {
        let paths = self.folders(global_only).into_iter().flat_map(|folder| files::entries(&folder));
        paths.filter(|path| is_data_file(path)).map(|path| (id_of(&path), path)).collect()
    }

    fn find(self, id: &str) -> Result<Option<PathBuf>, Problem> {
        let mut found = self.files(false).into_iter().filter(|(known, _)| known == id).map(|(_, path)| path);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) if first.parent() == second.parent() => {
                Err(Problem::new(format!("`{id}` could be {} or {}", first.display(), second.display()))
                    .help("give the file's path, or remove one of them"))
            }
            (first, _) => Ok(first),
        }
    }

    fn not_found(self, written: &str) -> Problem {
        let files = self.files(false);
        let looked_in =
            self.folders(false).iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ");
        let advice = text::suggest(
            &id_of(Path::new(written)),
            files
                .iter()
                .map(|(id, _)| id.as_str())
                .chain([demo::ID])
                .chain(CHECKING.map(|(id, _)| id).into_iter().filter(|_| self == Self::Suites)),
        );
        Problem::new(format!("there is no {} `{}`", self.noun(), text::excerpt(written, 200)))
            .help(format!("{advice} (ids are file names in {looked_in})"))
    }
}

/// The suite files that an id, a file or a folder stands for.
pub fn find_suites(written: &str) -> Result<Vec<Arc<Source>>, Problems> {
    let path = Path::new(written);
    if let Some(source) =
        written.strip_prefix("built-in:").and_then(|id| built_in_suites().find(|source| source.id() == id))
    {
        return Ok(vec![source]);
    }
    let paths = match SearchPath::Suites.find(written)? {
        _ if path.is_file() && path.extension().is_some() => vec![path.to_owned()],
        Some(found) => vec![found],
        None if written == demo::ID => return Ok(vec![demo::suite()]),
        // Many projects have a folder called `security` that holds other things.
        None if CHECKING.iter().any(|(id, _)| *id == written)
            && !suites_in(path, 0).iter().any(|file| has_cases(file)) =>
        {
            return Ok(built_in_suites().filter(|source| source.id() == written).collect());
        }
        None if path.is_dir() => import::files_of(path).unwrap_or_else(|| suites_in(path, 0)),
        None if path.exists() => vec![path.to_owned()],
        None => return Err(SearchPath::Suites.not_found(written).into()),
    };
    let mut problems = Problems::default();
    if paths.is_empty() {
        problems.push(Problem::new(format!("the folder {written} holds no .yaml or .json file")));
    }
    let sources = paths.iter().filter_map(|path| problems.keep(read_suite(path))).collect();
    problems.or(sources)
}

/// A suite's file, of ours or of another tool.
pub fn read_suite(path: &Path) -> Result<Arc<Source>, Problems> {
    import::as_suite(Source::read(path)?)
}

fn has_cases(file: &Path) -> bool {
    Source::read(file).is_ok_and(|source| source.text.contains("test_cases"))
}

/// The data files below a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    suites_in(folder, 0)
}

fn suites_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    const OTHER_THINGS: [&str; 7] =
        ["servers", "snapshots", "recordings", "fixtures", "test_results", "node_modules", "target"];
    let below = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let holds_suites = path.is_dir() && depth < 8 && !name.starts_with('.') && !OTHER_THINGS.contains(&&*name);
        if holds_suites { suites_in(&path, depth + 1) } else { Vec::from_iter(is_data_file(&path).then_some(path)) }
    };
    files::entries(folder).into_iter().flat_map(below).collect()
}

/// The server that an id, a file, an address or a command line stands for. A file may also be `beside` a suite.
pub fn find_server(
    written: &str,
    beside: Option<&Path>,
    variables: &Variables,
    saved: &[String],
) -> Result<ServerFile, Problems> {
    let written = written.trim();
    if ["http://", "https://"].iter().any(|scheme| written.to_lowercase().starts_with(scheme)) {
        return Ok(ServerFile::from_url(written)?);
    }
    if let Some((config, name)) = super::EditorConfig::find(written, beside) {
        return config.server_file(name, variables);
    }
    let mut paths = beside.map(|folder| folder.join(written)).into_iter().chain([PathBuf::from(written)]);
    if let Some(path) = paths
        .find(|path| is_data_file(path))
        .map_or_else(|| SearchPath::Servers.find(written), |path| Ok(Some(path)))?
    {
        return ServerFile::read(&Source::read(&path)?, variables, saved);
    }
    if written == demo::ID {
        return Ok(demo::server()?);
    }
    let words = split_command(written)?;
    let names_data_file = EXTENSIONS
        .iter()
        .any(|extension| written.to_lowercase().split('#').any(|part| part.ends_with(&format!(".{extension}"))));
    let is_program = |word: &str| word.contains(['/', '\\']) || which::which(word).is_ok();
    match &words[..] {
        [word]
            if word.contains(':')
                && !word.contains('\\')
                && crate::util::net::parse_url(&format!("http://{word}")).is_ok_and(|url| url.port().is_some()) =>
        {
            Err(Problem::new(format!("`{word}` looks like an address")).help(format!("write http://{word}")).into())
        }
        [word] if names_data_file || !is_program(word) => Err(SearchPath::Servers.not_found(written).into()),
        _ => Ok(ServerFile::from_command(&words)?),
    }
}
