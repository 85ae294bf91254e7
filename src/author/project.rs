//! The files of a new project.

use std::path::{Path, PathBuf};

use super::new_file::NewFile;
use super::scope::Scope;
use super::server::{NewServer, Settings};
use super::server_choice::storable;
use super::{gitignore, templates};
use crate::llm::prompts::Prompt;
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems};
use crate::util::files;

#[derive(Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Layout {
    /// One suite that needs no model
    Minimal,
    /// Also compliance, security and conversational suites, and a server's file
    Standard,
    /// Also copies of the prompts and a template, to edit
    Full,
}

/// The suites run on the demo until this names another server.
const DEFAULT_SERVER: &str = "${MCP_SERVER:-demo}";
const ENV_EXAMPLE: &str = "# Copy this file to .env, which git ignores.

# The server that the suites run on: an id in servers/, a URL or a command line.
# MCP_SERVER=my-server

# For servers/my-server.yaml.
# MCP_SERVER_URL=http://localhost:3000/mcp
# MCP_AUTH_TOKEN=

# For conversations, one of these.
# OPENAI_API_KEY=
# ANTHROPIC_API_KEY=
";

/// Writes all of the layout or none of it, and returns the paths.
pub fn lay_out(folder: &Path, layout: Layout, server: Option<&str>, force: bool) -> Result<Vec<PathBuf>, Problems> {
    let scope = Scope {
        root: folder.to_owned(),
        is_global: false,
    };
    let server = server.map(storable).transpose()?.unwrap_or(DEFAULT_SERVER);
    let rendered = rendered_files(&scope, layout, server)?;
    let copied = copied_files(folder, layout);

    let mut taken: Vec<PathBuf> = rendered
        .iter()
        .flat_map(|file| scope.existing(file.kind, &file.id))
        .collect();
    taken.extend(copied.iter().map(|(path, _)| path.clone()).filter(|path| path.exists()));
    if !taken.is_empty() && !force {
        let taken: Vec<String> = taken.iter().map(|path| path.display().to_string()).collect();
        let problem = Problem::new(format!("nothing was written, since these exist: {}", taken.join(", ")));
        return Err(problem.help("pass --force to replace them").into());
    }

    let mut written = Vec::new();
    for file in rendered {
        file.write()?;
        written.push(file.path);
    }
    for (path, text) in copied {
        files::write_text(&path, text)?;
        written.push(path);
    }
    gitignore::ignore(folder, &[".env"])?;
    gitignore::ignore_results(folder)?;
    Ok(written)
}

/// The suites and the server's file.
fn rendered_files(scope: &Scope, layout: Layout, server: &str) -> Result<Vec<NewFile>, Problems> {
    let suite = |id, template| templates::find(template, SearchPath::Suites)?.suite(scope, id, None, Some(server), &[]);
    let mut files = vec![suite("smoke", "deterministic")?];
    if layout >= Layout::Standard {
        files.push(suite("protocol", "compliance")?);
        files.push(suite("safety", "security")?);
        files.push(suite("conversations", "conversational")?);
        let server = NewServer {
            id: "my-server".to_owned(),
            settings: Settings::new(),
        };
        files.push(server.render(&templates::find(templates::SERVER, SearchPath::Servers)?, scope)?);
    }
    Ok(files)
}

/// The files that are the same in every project, with their texts.
fn copied_files(folder: &Path, layout: Layout) -> Vec<(PathBuf, &'static str)> {
    let mut files = Vec::new();
    if layout >= Layout::Standard {
        files.push((folder.join(".env.example"), ENV_EXAMPLE));
    }
    if layout == Layout::Full {
        for prompt in Prompt::ALL {
            files.push((folder.join(format!("prompts/{}.hbs", prompt.name())), prompt.built_in()));
        }
        files.push((folder.join("templates/team.yaml.hbs"), templates::DETERMINISTIC_TEXT));
    }
    files
}
