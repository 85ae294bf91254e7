//! Handlebars templates of suites and servers: built in, or from a `templates` folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::ids::title;
use super::new_file::NewFile;
use super::scope::Scope;
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems};
use crate::util::{files, text};

pub const SERVER: &str = "server";
pub(super) const DETERMINISTIC_TEXT: &str = include_str!("../../templates/deterministic.yaml.hbs");
const MAX_TEMPLATE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Template {
    pub name: String,
    /// What it is for, or its file.
    pub about: String,
    /// That of the files that it makes.
    extension: &'static str,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    BuiltIn(&'static str),
    File(PathBuf),
}

fn built_in() -> [Template; 5] {
    let template = |name: &str, about: &str, text| Template {
        name: name.to_owned(),
        about: about.to_owned(),
        extension: "yaml",
        origin: Origin::BuiltIn(text),
    };
    [
        template(
            "conversational",
            "a simulated user talks to an agent; needs a model",
            include_str!("../../templates/conversational.yaml.hbs"),
        ),
        template(
            "deterministic",
            "plain steps and assertions; needs no model",
            DETERMINISTIC_TEXT,
        ),
        template(
            "compliance",
            "the handshake, capabilities and tools follow the protocol",
            include_str!("../../templates/compliance.yaml.hbs"),
        ),
        template(
            "security",
            "auth, rate limit and injection",
            include_str!("../../templates/security.yaml.hbs"),
        ),
        template(SERVER, "a server", include_str!("../../templates/server.yaml.hbs")),
    ]
}

/// The project's, the user's and the built-in ones. The first of a name hides the others.
fn all() -> Vec<Template> {
    let mut paths = files::entries(Path::new("templates"));
    if let Some(global) = files::global_config() {
        paths.extend(files::entries(&global.join("templates")));
    }
    let mut templates: Vec<Template> = paths.iter().filter_map(|path| Template::of_file(path)).collect();
    templates.extend(built_in());
    let mut names = HashSet::new();
    templates.retain(|template| names.insert(template.name.clone()));
    templates
}

pub fn of_suites() -> Vec<Template> {
    all().into_iter().filter(|template| template.name != SERVER).collect()
}

pub fn find(name: &str, kind: SearchPath) -> Result<Template, Problem> {
    let known = if kind == SearchPath::Suites { of_suites() } else { all() };
    if let Some(template) = known
        .iter()
        .find(|template| template.name.eq_ignore_ascii_case(name.trim()))
    {
        return Ok(template.clone());
    }
    let suggestion = text::suggest(name, known.iter().map(|template| template.name.as_str()));
    let help = format!("{suggestion}; one of your own is templates/NAME.yaml.hbs");
    Err(Problem::new(format!("there is no template `{name}`")).help(help))
}

impl Template {
    /// A web project has a `templates` folder too, so the names of ours must say what they make.
    fn of_file(path: &Path) -> Option<Self> {
        let (name, ending) = path.file_name()?.to_str()?.strip_suffix(".hbs")?.rsplit_once('.')?;
        let extension = match ending {
            "yaml" | "yml" => "yaml",
            "json" => "json",
            _ => return None,
        };
        let origin = Origin::File(path.to_owned());
        Some(Self {
            name: name.to_owned(),
            about: path.display().to_string(),
            extension,
            origin,
        })
    }

    fn text(&self) -> Result<String, Problem> {
        match &self.origin {
            Origin::BuiltIn(text) => Ok((*text).to_owned()),
            Origin::File(path) => match files::read_text(path, MAX_TEMPLATE_BYTES) {
                Ok(text) => Ok(text.replace("\r\n", "\n")),
                Err(error) => Err(Problem::new(format!("cannot read {}: {error}", path.display()))),
            },
        }
    }

    /// `values` are those of this kind of file. `id`, `schema` and `created_at` are added to them.
    pub(super) fn render(
        &self,
        scope: &Scope,
        kind: SearchPath,
        id: &str,
        mut values: Value,
    ) -> Result<NewFile, Problems> {
        values["id"] = id.into();
        values["schema"] = NewFile::schema_address(kind).into();
        values["created_at"] = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        let mut handlebars = handlebars::Handlebars::new();
        handlebars.set_strict_mode(true);
        // A value stands between double quotes, which mean the same in YAML and JSON.
        handlebars.register_escape_fn(crate::util::json::escape);
        let rendered = handlebars.render_template(&self.text()?, &values);
        let rendered = rendered.map_err(|error| self.problem(&error, &values))?;
        NewFile::new(scope, kind, id, self.extension, rendered)
    }

    fn problem(&self, error: &handlebars::RenderError, values: &Value) -> Problem {
        let names: Vec<&str> = values
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .collect();
        let line = error.line_no.unwrap_or(1);
        Problem::new(format!("{}:{line}: {}", self.about, error.reason()))
            .help(format!("this template's values are {}", names.join(", ")))
    }

    /// Whether it is worth starting the server, to fill it with the tools.
    pub fn uses_tools(&self) -> bool {
        let is_of_tools = |tag: &str| tag.split("}}").next().is_some_and(|inner| inner.contains("tools"));
        self.text().is_ok_and(|text| text.split("{{").skip(1).any(is_of_tools))
    }

    /// `tools` are those of [`super::template_tools`], or none.
    pub fn suite(
        &self,
        scope: &Scope,
        id: &str,
        name: Option<&str>,
        server: Option<&str>,
        tools: &[Value],
    ) -> Result<NewFile, Problems> {
        let name = name.map_or_else(|| title(id), str::to_owned);
        self.render(
            scope,
            SearchPath::Suites,
            id,
            json!({"name": name, "server": server.unwrap_or_default(), "tools": tools}),
        )
    }
}
