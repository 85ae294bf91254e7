//! Creates servers' files, from settings or from an editor's MCP configuration.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::extracted_secrets::ExtractedSecrets;
use super::ids::{check_id, file_slug};
use super::new_file::NewFile;
use super::scope::{Destination, Scope};
use super::templates::Template;
use super::validate::unset_variables;
use crate::suite::file::{Problem, Problems, Source, Variables, literal_text, to_yaml};
use crate::suite::{EditorConfig, SearchPath};
use crate::util::environment::Environment;

/// The keys of a server's file.
pub type Settings = Map<String, Value>;

pub struct NewServer {
    pub id: String,
    pub settings: Settings,
}

/// What the user should know of the files that were created.
#[derive(Debug, thiserror::Error)]
pub enum ServerNote {
    #[error("`{key}` of `{server}` was left out, since mcp-t does not read it.")]
    KeyLeftOut { server: String, key: String },
    #[error("Secrets were replaced by variables and not stored. Set these in your environment: {}.", .0.join(", "))]
    SecretsNotStored(Vec<String>),
    #[error("Secrets are kept in .env, which git now ignores, as {}.", .0.join(", "))]
    SecretsStored(Vec<String>),
    #[error("Set {0} in your environment or in .env.")]
    UnsetVariable(String),
}

/// An editor's configuration, of which servers are to be imported.
pub struct Import<'a> {
    config: EditorConfig,
    /// The name after `#`.
    only: Option<&'a str>,
}

impl<'a> Import<'a> {
    /// `written` is FILE or FILE#NAME.
    pub fn open(written: &'a str, scope: &Scope) -> Result<Self, Problems> {
        let Some((mut config, only)) = EditorConfig::find(written, None) else {
            let path = written.split('#').next().unwrap_or_default();
            Source::read(path.as_ref())?.check_syntax()?;
            let help = "it needs to be JSON with `mcpServers` or `servers`, or TOML with `mcp_servers`";
            return Err(Problem::new(format!("{path} is no MCP configuration"))
                .help(help)
                .into());
        };
        config.is_for_project = !scope.is_global;
        Ok(Self { config, only })
    }

    pub fn names(&self) -> Vec<&str> {
        match self.only {
            Some(name) => vec![name],
            None => self.config.names(),
        }
    }

    /// The servers with these names. `id` can name only a single one.
    pub fn servers(&self, names: &[&str], id: Option<&str>) -> Result<(Vec<NewServer>, Vec<ServerNote>), Problems> {
        if names.is_empty() || names.len() > 1 && id.is_some() {
            // The configuration says best why it has no single server.
            self.config.server(None)?;
        }
        let mut servers: Vec<NewServer> = Vec::new();
        let mut notes = Vec::new();
        for &name in names {
            let imported = self.config.server(Some(name))?;
            let id = match id {
                Some(id) => id.to_owned(),
                None => check_id(name).unwrap_or_else(|_| file_slug(name)),
            };
            if servers.iter().any(|server| server.id == id) {
                let help = "import one of them with FILE#NAME and --id";
                return Err(Problem::new(format!("two servers would have the id `{id}`"))
                    .help(help)
                    .into());
            }
            for key in &imported.left_out {
                notes.push(ServerNote::KeyLeftOut {
                    server: name.to_owned(),
                    key: key.clone(),
                });
            }
            let mut settings = Settings::new();
            settings.insert("name".to_owned(), literal_text(name).into());
            settings.extend(imported.settings);
            servers.push(NewServer { id, settings });
        }
        Ok((servers, notes))
    }
}

/// Writes all the servers or none, with their secrets moved into variables.
pub fn create(
    servers: Vec<NewServer>,
    template: &Template,
    destination: &Destination,
    environment: &Environment,
) -> Result<(Vec<PathBuf>, Vec<ServerNote>), Problems> {
    let scope = &destination.scope;
    let mut secrets = ExtractedSecrets::new(environment);
    let mut files = Vec::new();
    for mut server in servers {
        destination.check_free(SearchPath::Servers, &server.id)?;
        secrets.extract(&server.id, &mut server.settings)?;
        files.push(server.render(template, scope)?);
    }
    let mut notes = Vec::from_iter(store_secrets(&secrets, scope)?);
    for file in &files {
        file.write()?;
    }
    if !scope.is_global {
        // Loaded again, since `.env` may have grown.
        let variables = Variables::new(&[], Environment::load()?.into());
        for file in &files {
            notes.extend(
                unset_variables(&file.path, &variables)
                    .into_iter()
                    .map(ServerNote::UnsetVariable),
            );
        }
    }
    Ok((files.into_iter().map(|file| file.path).collect(), notes))
}

fn store_secrets(secrets: &ExtractedSecrets, scope: &Scope) -> Result<Option<ServerNote>, Problems> {
    let names: Vec<String> = secrets.names().into_iter().map(str::to_owned).collect();
    if names.is_empty() {
        return Ok(None);
    }
    // Only a project's own `.env` is read, and Python projects often have a folder of that name.
    if scope.is_global || Path::new(".env").is_dir() {
        return Ok(Some(ServerNote::SecretsNotStored(names)));
    }
    secrets.store(&scope.root)?;
    Ok(Some(ServerNote::SecretsStored(names)))
}

impl NewServer {
    /// With no settings, the template's own stand.
    pub(super) fn render(&self, template: &Template, scope: &Scope) -> Result<NewFile, Problems> {
        let yaml = if self.settings.is_empty() {
            String::new()
        } else {
            to_yaml(&json!(self.settings))?
        };
        let name = self.settings.get("name").cloned().unwrap_or(json!(self.id));
        template.render(
            scope,
            SearchPath::Servers,
            &self.id,
            json!({"settings": yaml.trim_end(), "name": name}),
        )
    }
}
