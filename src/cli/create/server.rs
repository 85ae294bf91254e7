//! `mcp-t create server`

use serde_json::{Map, Value, json};

use crate::author::server::{self, Import, NewServer, ServerNote, Settings};
use crate::author::{Destination, templates};
use crate::cli::destination::{DestinationFlags, ask_id};
use crate::cli::wizard::{Stop, Wizard};
use crate::cli::written::Written;
use crate::suite::SearchPath;
use crate::suite::file::{UnclosedQuote, Variables, split_command};
use crate::util::environment::Environment;
use crate::util::{net, secrets};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("process").args(["command", "words"]))]
pub struct Arguments {
    #[command(flatten)]
    destination: DestinationFlags,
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

#[derive(Debug, thiserror::Error)]
enum InvalidSetting {
    #[error("write NAME: VALUE")]
    Header,
    #[error("for example: node server.js")]
    EmptyCommand,
    #[error(transparent)]
    Command(#[from] UnclosedQuote),
}

fn parse_header(written: &str) -> Result<(String, String), InvalidSetting> {
    let (name, value) = written.split_once([':', '=']).ok_or(InvalidSetting::Header)?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

fn check_command(line: &str) -> Result<String, InvalidSetting> {
    if split_command(line)?.is_empty() {
        Err(InvalidSetting::EmptyCommand)
    } else {
        Ok(line.to_owned())
    }
}

fn check_url(written: &str) -> Result<String, net::UrlError> {
    if !written.contains("${") {
        net::parse_url(written)?;
    }
    Ok(written.to_owned())
}

pub fn create(arguments: &Arguments) -> Result<Written, Stop> {
    let environment = Environment::load()?;
    let template = templates::find(&arguments.template, SearchPath::Servers)?;
    let destination = arguments.destination.destination()?;
    let (servers, import_notes) = match &arguments.from {
        Some(written) => import(written, &destination)?,
        None => (vec![arguments.server(&destination)?], Vec::new()),
    };
    let next = format!("mcp-t quickstart {}", servers[0].id);
    let (paths, notes) = server::create(servers, &template, &destination, &environment)?;
    Ok(Written::created(paths, next).with_notes(import_notes).with_notes(notes))
}

fn import(written: &str, destination: &Destination) -> Result<(Vec<NewServer>, Vec<ServerNote>), Stop> {
    let import = Import::open(written, &destination.scope)?;
    let mut names = import.names();
    if let Some(wizard) = Wizard::start(names.len() > 1) {
        let choices: Vec<(&str, &str)> = names.iter().map(|&name| (name, name)).collect();
        names = wizard.pick_some("Which servers?", &choices)?;
    }
    Ok(import.servers(&names, destination.id.as_deref())?)
}

impl Arguments {
    fn server(&self, destination: &Destination) -> Result<NewServer, Stop> {
        let mut settings = self.settings();
        let lacks_address = !settings.contains_key("url") && !settings.contains_key("command");
        let wizard = Wizard::start(lacks_address && self.template == templates::SERVER);
        let id = ask_id(destination, SearchPath::Servers, "my-server", Wizard::start(true))?;
        if let Some(wizard) = wizard {
            ask_settings(wizard, &mut settings)?;
        } else if lacks_address && !settings.is_empty() {
            settings.insert("url".to_owned(), "${MCP_SERVER_URL}".into());
            settings.insert("authorization_token".to_owned(), "${MCP_AUTH_TOKEN:-}".into());
        }
        Ok(NewServer { id, settings })
    }

    /// Those that the flags give.
    fn settings(&self) -> Settings {
        let as_object = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Value>();
        let command = match &self.command {
            Some(line) => json!(line),
            None => json!(self.words),
        };
        let all = json!({
            "name": self.name,
            "command": command,
            "env": as_object(&self.env),
            "cwd": self.cwd,
            "url": self.url,
            "authorization_token": self.token,
            "oauth": self.oauth,
            "headers": as_object(&self.headers),
        });
        let mut settings = all.as_object().cloned().unwrap_or_default();
        settings.retain(|_, value| ![Value::Null, json!(false), json!([]), json!({})].contains(value));
        settings
    }
}

fn ask_settings(wizard: Wizard, settings: &mut Settings) -> Result<(), Stop> {
    let transports = [
        ("stdio   mcp-t starts a command", false),
        ("HTTP    it listens at a URL", true),
    ];
    let is_http = wizard.pick("How is it reached?", &transports)?;
    if is_http {
        ask_http(wizard, settings)
    } else {
        ask_stdio(wizard, settings)
    }
}

#[derive(Clone)]
enum Credentials {
    None,
    Bearer,
    ApiKey,
    OAuth,
}

fn ask_http(wizard: Wizard, settings: &mut Settings) -> Result<(), Stop> {
    let url = wizard.checked("Its URL:", Some("http://localhost:3000/mcp"), check_url)?;
    settings.insert("url".to_owned(), url.into());
    let choices = [
        ("no credentials", Credentials::None),
        ("a bearer token", Credentials::Bearer),
        ("an API key in a header", Credentials::ApiKey),
        ("OAuth", Credentials::OAuth),
    ];
    match wizard.pick("How does it know you?", &choices)? {
        Credentials::None => {}
        Credentials::Bearer => {
            let token = wizard.secret("The token, or a ${VARIABLE}:")?;
            settings.insert("authorization_token".to_owned(), token.into());
        }
        Credentials::ApiKey => {
            let header = wizard.required("The header:", Some("X-API-Key"))?;
            let key = wizard.secret("The key, or a ${VARIABLE}:")?;
            // Whatever the header is called, this is a secret.
            if !key.contains("${") {
                secrets::add_token(&key);
            }
            settings.insert("headers".to_owned(), json!({header: key}));
        }
        Credentials::OAuth => {
            settings.insert("oauth".to_owned(), true.into());
        }
    }
    Ok(())
}

fn ask_stdio(wizard: Wizard, settings: &mut Settings) -> Result<(), Stop> {
    let command = wizard.checked("The command that starts it:", None, check_command)?;
    settings.insert("command".to_owned(), command.into());
    let mut env = Map::new();
    while let Some(answer) = wizard.optional("The name of an environment variable that it needs:")? {
        let (name, value) = match answer.split_once('=') {
            Some((name, value)) => (name.trim().to_owned(), value.to_owned()),
            None if secrets::is_secret_name(&answer) => (answer, wizard.secret("Its value:")?),
            None => (answer, wizard.required("Its value:", None)?),
        };
        env.insert(name, value.into());
    }
    if !env.is_empty() {
        settings.insert("env".to_owned(), env.into());
    }
    if let Some(cwd) = wizard.optional("Its working directory:")? {
        settings.insert("cwd".to_owned(), cwd.into());
    }
    Ok(())
}
