//! The files of a new project.

use std::path::{Path, PathBuf};

use serde_json::Map;

use super::server::ignore;
use super::{ExtractedSecrets, Scope, server_file, templates};
use crate::llm::prompts;
use crate::suite::SearchPath;
use crate::suite::file::{Problem, Problems};
use crate::util::environment::Environment;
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
const SERVER: &str = "${MCP_SERVER:-demo}";
const VARIABLES: &str = "# Copy this file to .env, which git ignores.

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
    let scope = Scope { root: folder.to_owned(), is_global: false };
    let suites = [
        ("smoke", "deterministic"),
        ("protocol", "compliance"),
        ("safety", "security"),
        ("conversations", "conversational"),
    ];
    let suites = suites.into_iter().take(if layout == Layout::Minimal { 1 } else { suites.len() });
    let mut made = Vec::new();
    for (id, template) in suites {
        made.push((
            SearchPath::Suites,
            templates::find(template, SearchPath::Suites)?.suite(&scope, id, None, server.or(Some(SERVER)))?,
        ));
    }
    let mut plain = Vec::new();
    if layout >= Layout::Standard {
        let (template, environment) =
            (templates::find(templates::SERVER, SearchPath::Servers)?, Environment::default());
        made.push((
            SearchPath::Servers,
            server_file(&template, &scope, "my-server", Map::new(), &mut ExtractedSecrets::new(&environment))?,
        ));
        plain.push((folder.join(".env.example"), VARIABLES));
    }
    if layout == Layout::Full {
        plain.extend(prompts::BUILT_IN.map(|(name, text)| (folder.join(format!("prompts/{name}.hbs")), text)));
        plain.push((folder.join("templates/team.yaml.hbs"), templates::built_in_text("deterministic")));
    }
    let taken = made
        .iter()
        .flat_map(|(shelf, file)| scope.existing(*shelf, &file.id))
        .chain(plain.iter().map(|(path, _)| path.clone()).filter(|path| path.exists()));
    let taken: Vec<String> = taken.filter(|_| !force).map(|path| path.display().to_string()).collect();
    if !taken.is_empty() {
        return Err(Problem::new(format!("nothing was written, since these exist: {}", taken.join(", ")))
            .help("pass --force to replace them")
            .into());
    }
    made.iter().try_for_each(|(_, file)| file.write())?;
    plain.iter().try_for_each(|(path, text)| files::write_text(path, text))?;
    ignore(folder, &[".env", "test_results/"])?;
    Ok(made.into_iter().map(|(_, file)| file.path).chain(plain.into_iter().map(|(path, _)| path)).collect())
}
