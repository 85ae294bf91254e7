//! Handlebars templates of suites and servers: built in, or from a `templates` folder.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{NewFile, Scope};
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems};
use crate::util::{files, text};

pub const SERVER: &str = "server";
const BUILT_IN: [(&str, &str, &str); 5] = [
    (
        "conversational",
        "a simulated user talks to an agent; needs a model",
        include_str!("../../templates/conversational.yaml.hbs"),
    ),
    (
        "deterministic",
        "plain steps and assertions; needs no model",
        include_str!("../../templates/deterministic.yaml.hbs"),
    ),
    (
        "compliance",
        "the handshake, capabilities and tools follow the protocol",
        include_str!("../../templates/compliance.yaml.hbs"),
    ),
    ("security", "auth, rate limit and injection", include_str!("../../templates/security.yaml.hbs")),
    (SERVER, "a server", include_str!("../../templates/server.yaml.hbs")),
];

#[derive(Clone)]
pub struct Template {
    pub name: String,
    /// What it is for, or its file.
    pub about: String,
    extension: &'static str,
    own: Option<PathBuf>,
}

/// The project's, the user's and the built-in ones. The first of a name hides the others.
fn all() -> Vec<Template> {
    let folders = [Some(PathBuf::from("templates")), files::global_config().map(|global| global.join("templates"))];
    let own = folders.iter().flatten().flat_map(|folder| files::entries(folder)).filter_map(|path| {
        let stem = path.file_name()?.to_str()?.strip_suffix(".hbs")?;
        // A web project has a `templates` folder too, so ours must say what they make.
        let (name, extension) = [(".yaml", "yaml"), (".yml", "yaml"), (".json", "json")]
            .into_iter()
            .find_map(|(ending, extension)| Some((stem.strip_suffix(ending)?, extension)))?;
        Some(Template { name: name.to_owned(), about: path.display().to_string(), extension, own: Some(path.clone()) })
    });
    let built_in = BUILT_IN.map(|(name, about, _)| Template {
        name: name.to_owned(),
        about: about.to_owned(),
        extension: "yaml",
        own: None,
    });
    let mut names = std::collections::HashSet::new();
    own.chain(built_in).filter(|template| names.insert(template.name.clone())).collect()
}

pub fn of_suites() -> Vec<Template> {
    all().into_iter().filter(|template| template.name != SERVER).collect()
}

pub fn find(name: &str, shelf: SearchPath) -> Result<Template, Problem> {
    let known = if shelf == SearchPath::Suites { of_suites() } else { all() };
    let help = || {
        format!(
            "{}; one of your own is templates/NAME.yaml.hbs",
            text::suggest(name, known.iter().map(|template| template.name.as_str()))
        )
    };
    known
        .iter()
        .find(|template| template.name.eq_ignore_ascii_case(name.trim()))
        .cloned()
        .ok_or_else(|| Problem::new(format!("there is no template `{name}`")).help(help()))
}

pub fn built_in_text(name: &str) -> &'static str {
    BUILT_IN.iter().find(|(own, ..)| *own == name).map_or("", |(.., text)| text)
}

impl Template {
    /// `values` are those of this kind of file, beside `id`, `created_at` and `schema`.
    pub fn render(&self, scope: &Scope, shelf: SearchPath, id: &str, mut values: Value) -> Result<NewFile, Problems> {
        let text = match &self.own {
            Some(path) => files::read_text(path, 1 << 20)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?
                .replace("\r\n", "\n"),
            None => built_in_text(&self.name).to_owned(),
        };
        (values["id"], values["schema"]) = (id.into(), NewFile::schema_address(shelf).into());
        values["created_at"] = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        let mut handlebars = handlebars::Handlebars::new();
        handlebars.set_strict_mode(true);
        // A value stands between double quotes, which mean the same in YAML and JSON.
        handlebars.register_escape_fn(crate::util::json::escape);
        let rendered = handlebars.render_template(&text, &values).map_err(|error| {
            let names: Vec<&str> = values.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
            Problem::new(format!("{}:{}: {}", self.about, error.line_no.unwrap_or(1), error.reason()))
                .help(format!("this template's values are {}", names.join(", ")))
        })?;
        NewFile::new(scope, shelf, (id, self.extension), rendered)
    }

    pub fn suite(
        &self,
        scope: &Scope,
        id: &str,
        name: Option<&str>,
        server: Option<&str>,
    ) -> Result<NewFile, Problems> {
        self.render(
            scope,
            SearchPath::Suites,
            id,
            json!({"name": name.map_or_else(|| title(id), str::to_owned), "server": server.unwrap_or_default()}),
        )
    }
}

/// `order-tests` as "Order tests".
pub fn title(id: &str) -> String {
    let mut letters = id.chars().map(|c| if c == '-' || c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
