//! `mcp-t create server`

use serde_json::{Map, Value, json};

use super::{Destination, report};
use crate::author::{ExtractedSecrets, NewFile, Scope, check_id, server_file, templates};
use crate::cli::Output;
use crate::cli::wizard::{Stop, Wizard};
use crate::suite::file::{Problem, Source, Variables, split_command};
use crate::suite::{EditorConfig, SearchPath};
use crate::util::environment::Environment;
use crate::util::{net, secrets};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("process").args(["command", "words"]))]
pub struct Arguments {
    #[command(flatten)]
    destination: Destination,
    /// Import from the configuration of Claude, Cursor, VS Code, Gemini CLI or Codex: FILE, or FILE#NAME for one server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "url", "process", "token", "oauth", "headers"])]
    from: Option<String>,
    /// The name that reports show
    #[arg(long)]
    name: Option<String>,
    /// The address of an HTTP server
    #[arg(long)]
    url: Option<String>,
    /// The command line that starts the server
    #[arg(long, value_name = "LINE")]
    command: Option<String>,
    /// The command as words
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
    /// A variable for the command; a secret goes to .env
    #[arg(long, value_name = "NAME=VALUE", requires = "process", value_parser = Variables::parse_flag)]
    env: Vec<(String, String)>,
    /// The command's working directory
    #[arg(long, value_name = "DIR", requires = "process")]
    cwd: Option<String>,
    /// A bearer token, which goes to .env, or a ${VARIABLE} that holds one
    #[arg(long, requires = "url", conflicts_with = "oauth")]
    token: Option<String>,
    /// Log in with OAuth
    #[arg(long, requires = "url")]
    oauth: bool,
    /// A header for each request; a secret goes to .env
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url", value_parser = parse_header)]
    headers: Vec<(String, String)>,
    /// NAME for templates/NAME.yaml.hbs
    #[arg(long, value_name = "NAME", default_value = templates::SERVER)]
    template: String,
}

type Settings = Map<String, Value>;

fn parse_header(written: &str) -> Result<(String, String), String> {
    written
        .split_once([':', '='])
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .ok_or_else(|| "write NAME: VALUE".to_owned())
}

impl Arguments {
    fn settings(&self) -> Settings {
        let map = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Value>();
        let command = self.command.clone().map_or_else(|| json!(self.words), Value::from);
        let all = json!({"name": self.name, "command": command, "env": map(&self.env), "cwd": self.cwd, "url": self.url, "authorization_token": self.token, "oauth": self.oauth, "headers": map(&self.headers)});
        let is_given =
            |(_, value): &(String, Value)| ![Value::Null, json!(false), json!([]), json!({})].contains(value);
        all.as_object().cloned().into_iter().flatten().filter(is_given).collect()
    }
}

fn ask(wizard: Wizard, settings: &mut Settings) -> Result<(), Stop> {
    let mut set = |key: &str, value: Value| drop(settings.insert(key.to_owned(), value));
    if wizard.choose("How is it reached?", &["stdio   mcp-t starts a command", "HTTP    it listens at a URL"])? == 1 {
        let is_url = |written: &str| {
            if written.contains("${") {
                Ok(written.to_owned())
            } else {
                net::parse_url(written).map(|_| written.to_owned())
            }
        };
        set("url", wizard.checked("Its URL:", Some("http://localhost:3000/mcp"), is_url)?.into());
        match wizard
            .choose("How does it know you?", &["no credentials", "a bearer token", "an API key in a header", "OAuth"])?
        {
            1 => set("authorization_token", wizard.secret("The token, or a ${VARIABLE}:")?.into()),
            2 => {
                let (header, key) =
                    (wizard.required("The header:", Some("X-API-Key"))?, wizard.secret("The key, or a ${VARIABLE}:")?);
                // Whatever the header is called, this is a secret.
                Some(&key).filter(|key| !key.contains("${")).into_iter().for_each(|key| secrets::add_token(key));
                set("headers", json!({header: key}));
            }
            3 => set("oauth", true.into()),
            _ => {}
        }
        return Ok(());
    }
    let is_command = |line: &str| {
        split_command(line)?.first().map(|_| line.to_owned()).ok_or_else(|| "for example: node server.js".to_owned())
    };
    set("command", wizard.checked("The command that starts it:", None, is_command)?.into());
    let mut env = Map::new();
    while let Some(name) = wizard.optional("The name of an environment variable that it needs:")? {
        let (name, value) = match name.split_once('=') {
            Some((name, value)) => (name.trim().to_owned(), value.to_owned()),
            None if secrets::is_secret_name(&name) => (name, wizard.secret("Its value:")?),
            None => (name, wizard.required("Its value:", None)?),
        };
        env.insert(name, value.into());
    }
    Some(env).filter(|env| !env.is_empty()).into_iter().for_each(|env| set("env", env.into()));
    wizard.optional("Its working directory:")?.into_iter().for_each(|cwd| set("cwd", cwd.into()));
    Ok(())
}

/// The ids and settings of an editor's servers.
fn import(written: &str, destination: &Destination, notes: &mut Vec<String>) -> Result<Vec<(String, Settings)>, Stop> {
    let Some((mut config, name)) = EditorConfig::find(written, None) else {
        let path = written.split('#').next().unwrap_or_default();
        Source::read(path.as_ref())?.check_syntax()?;
        return Err(Problem::new(format!("{path} is no MCP configuration"))
            .help("it needs to be JSON with `mcpServers` or `servers`, or TOML with `mcp_servers`")
            .into());
    };
    config.is_for_project = !destination.global;
    let mut names = name.map_or_else(|| config.names(), |name| vec![name]);
    if let Some(wizard) = Wizard::start(names.len() > 1) {
        names = wizard.choose_some("Which servers?", &names)?.into_iter().map(|index| names[index]).collect();
    }
    if names.len() != 1 && (destination.id.is_some() || names.is_empty()) {
        config.server(None)?;
    }
    let mut servers: Vec<(String, Settings)> = Vec::new();
    for name in names {
        let imported = config.server(Some(name))?;
        let id = destination
            .id
            .clone()
            .or(check_id(name).ok())
            .unwrap_or_else(|| crate::author::generate::slug(name).replace('_', "-"));
        if servers.iter().any(|(known, _)| *known == id) {
            return Err(Problem::new(format!("two servers would have the id `{id}`"))
                .help("import one of them with FILE#NAME and --id")
                .into());
        }
        notes.extend(
            imported
                .left_out
                .iter()
                .map(|key| format!("`{key}` of `{name}` was left out, since mcp-t does not read it.")),
        );
        servers.push((
            id,
            [("name".to_owned(), crate::suite::file::literal_text(name).into())]
                .into_iter()
                .chain(imported.settings)
                .collect(),
        ));
    }
    Ok(servers)
}

pub fn run(arguments: &Arguments, output: Output) -> Result<u8, Stop> {
    let (destination, environment, mut notes) = (&arguments.destination, Environment::load()?, Vec::new());
    let (template, scope) =
        (templates::find(&arguments.template, SearchPath::Servers)?, Scope::new(destination.global)?);
    let servers = match &arguments.from {
        Some(written) => import(written, destination, &mut notes)?,
        None => {
            let mut settings = arguments.settings();
            let is_open = !settings.contains_key("url") && !settings.contains_key("command");
            let wizard = Wizard::start(is_open && arguments.template == templates::SERVER);
            let (_, id) =
                destination.id(SearchPath::Servers, "my-server", wizard.or(Wizard::start(destination.id.is_none())))?;
            match wizard {
                Some(wizard) => ask(wizard, &mut settings)?,
                None if is_open && !settings.is_empty() => settings.extend(
                    [("url", "${MCP_SERVER_URL}"), ("authorization_token", "${MCP_AUTH_TOKEN:-}")]
                        .map(|(key, value)| (key.to_owned(), value.into())),
                ),
                None => {}
            }
            vec![(id, settings)]
        }
    };
    let (mut extracted_secrets, mut files) = (ExtractedSecrets::new(&environment), Vec::<NewFile>::new());
    for (id, settings) in servers {
        if !destination.force {
            scope.refuse_existing(SearchPath::Servers, &id)?;
        }
        files.push(server_file(&template, &scope, &id, settings, &mut extracted_secrets)?);
    }
    let names = extracted_secrets.variables.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    // Only a project's own `.env` is read, and Python projects often have a folder of that name.
    if !names.is_empty() && (scope.is_global || std::path::Path::new(".env").is_dir()) {
        notes.push(format!(
            "Secrets were replaced by variables and not stored. Set these in your environment: {names}."
        ));
    } else if !names.is_empty() {
        extracted_secrets.store(&scope.root)?;
        notes.push(format!("Secrets are kept in .env, which git now ignores, as {names}."));
    }
    files.iter().try_for_each(NewFile::write)?;
    let variables = Variables::new(&[], Environment::load()?.into());
    let unset = files
        .iter()
        .filter(|_| !scope.is_global)
        .flat_map(|file| crate::cli::validate::unset_variables(&file.path, &variables));
    notes.extend(unset.map(|name| format!("Set {name} in your environment or in .env.")));
    let paths: Vec<_> = files.iter().map(|file| file.path.as_path()).collect();
    report(output, "Created", &paths, &notes, &format!("mcp-t quickstart {}", files[0].id));
    Ok(0)
}
