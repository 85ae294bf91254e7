//! Where new files go, and adding to a suite that exists.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::{SearchPath, ServerFile, Suite, schema};
use crate::util::environment::Environment;
use crate::util::files;

/// Holds the schemas that editors read, beside `suites` and `servers`.
const SCHEMAS: &str = ".mcp-t";

/// A project's folder, or the user's global one.
#[derive(Clone)]
pub struct Scope {
    pub root: PathBuf,
    pub is_global: bool,
}

impl Scope {
    pub fn new(is_global: bool) -> Result<Self, String> {
        let root =
            if is_global { files::global_config().ok_or("--global needs a home folder")? } else { PathBuf::new() };
        Ok(Self { root, is_global })
    }

    /// The files that already go by this id.
    pub fn existing(&self, shelf: SearchPath, id: &str) -> Vec<PathBuf> {
        let folders = [self.root.join(shelf.folder()), self.root.join("configs").join(shelf.folder())];
        let all = folders.iter().flat_map(|folder| files::entries(folder));
        all.filter(|path| SearchPath::id_of(path).is_some_and(|own| own == id)).collect()
    }

    pub fn refuse_existing(&self, shelf: SearchPath, id: &str) -> Result<(), Problem> {
        let taken = |path: &PathBuf| {
            Problem::new(format!("{} already exists", path.display()))
                .help("choose another --id, or pass --force to replace it")
        };
        self.existing(shelf, id).first().map(taken).map_or(Ok(()), Err)
    }
}

/// An id is a file's name.
pub fn check_id(written: &str) -> Result<String, String> {
    let id = written.trim();
    let is_sound = id.starts_with(char::is_alphanumeric)
        && id.len() <= 100
        && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_sound {
        Ok(id.to_owned())
    } else {
        Err("use up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit".to_owned())
    }
}

/// A suite or a server that has been read back, and can be written.
pub struct NewFile {
    pub path: PathBuf,
    pub id: String,
    text: String,
    shelf: SearchPath,
    scope: Scope,
}

fn as_written() -> Variables {
    Variables::lenient(Arc::new(Environment::default()))
}

impl NewFile {
    /// Where its schema is, as seen from the file.
    pub fn schema_address(shelf: SearchPath) -> String {
        format!("../{SCHEMAS}/{}.schema.json", shelf.noun())
    }

    pub fn new(
        scope: &Scope,
        shelf: SearchPath,
        (id, extension): (&str, &str),
        text: String,
    ) -> Result<Self, Problems> {
        let path = scope.root.join(shelf.folder()).join(format!("{id}.{extension}"));
        let source = Source::new(path.clone(), &text);
        match shelf {
            SearchPath::Suites => Suite::read(&source, &as_written(), None).map(drop)?,
            SearchPath::Servers => ServerFile::read(&source, &as_written(), &[]).map(drop)?,
        }
        Ok(Self { path, id: id.to_owned(), text, shelf, scope: scope.clone() })
    }

    /// A YAML suite. `head` is all of it but its cases.
    pub fn suite(scope: &Scope, id: &str, head: &str, cases: &[Value]) -> Result<Self, Problems> {
        let text = format!(
            "# yaml-language-server: $schema={}\nformat_version: 1\n{head}",
            Self::schema_address(SearchPath::Suites)
        );
        Self::new(
            scope,
            SearchPath::Suites,
            (id, "yaml"),
            Source::new("suite.yaml".into(), &text).appended("test_cases", cases)?,
        )
    }

    /// Replaces whatever has its id; the caller has made sure that this is wanted.
    pub fn write(&self) -> Result<(), String> {
        let schema = if self.shelf == SearchPath::Suites { schema::suite() } else { schema::server() };
        files::write_text(
            &self.scope.root.join(SCHEMAS).join(format!("{}.schema.json", self.shelf.noun())),
            &format!("{schema:#}\n"),
        )?;
        files::write_text(&self.path, &self.text)?;
        // Two files with one id in one folder would be ambiguous.
        let twins = self
            .scope
            .existing(self.shelf, &self.id)
            .into_iter()
            .filter(|twin| *twin != self.path && twin.parent() == self.path.parent());
        twins.into_iter().try_for_each(|twin| {
            std::fs::remove_file(&twin).map_err(|error| format!("cannot remove {}: {error}", twin.display()))
        })
    }
}

/// A suite's file as it is now. No other mcp-t changes it while this value lives.
pub struct SuiteEdit {
    edit: files::Edit,
    source: Arc<Source>,
}

fn cannot_add(source: &Source, why: impl std::fmt::Display) -> Problems {
    format!("cannot add to {}: {why}", source.path.display()).into()
}

impl SuiteEdit {
    /// Reads the file again, since it may have changed after `earlier` was read.
    pub fn open(earlier: &Source) -> Result<Self, Problems> {
        if earlier.translation.is_some() {
            return Err(cannot_add(earlier, "it is another tool's file; `mcp-t convert` makes a suite of it"));
        }
        let edit = files::Edit::open(&earlier.path).map_err(|error| cannot_add(earlier, error))?;
        Ok(Self { edit, source: Source::read(&earlier.path)? })
    }

    pub fn suite(&self) -> Result<Suite, Problems> {
        Suite::read(&self.source, &as_written(), None)
    }

    /// The file keeps its comments, layout, encoding and line ends.
    pub fn add(self, cases: &[Value]) -> Result<(), Problems> {
        let source = &self.source;
        let text = source.appended("test_cases", cases).map_err(|why| cannot_add(source, why))?;
        Suite::read(&Source::new(source.path.clone(), &text), &as_written(), None)?;
        self.edit.replace(&text).map_err(|error| cannot_add(source, error))
    }
}

pub fn add_cases(source: &Source, cases: &[Value]) -> Result<(), Problems> {
    SuiteEdit::open(source)?.add(cases)
}
