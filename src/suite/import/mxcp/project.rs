//! Finds a project's files, and turns each into a suite that runs on the project's server.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{endpoints, evals};
use crate::suite::file::{Problems, Source, literal_text};
use crate::suite::import::shared::{folder_name, only_document};
use crate::suite::search_path::files_in;

/// Marks a project's root.
const SITE: &str = "mxcp-site.yml";

/// The root of the project that this folder is in, as a path from the same place.
pub fn project_around(folder: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(folder.join(".")).ok()?;
    let levels_up = absolute.ancestors().position(|above| above.join(SITE).is_file())?;
    let mut root = folder.to_owned();
    for _ in 0..levels_up {
        if root.file_name().is_some() {
            root.pop();
        } else {
            root.push("..");
        }
    }
    Some(if root.as_os_str().is_empty() { ".".into() } else { root })
}

/// The files of a project's endpoints, if this folder is the root of one.
pub fn endpoint_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let site = Source::read(&folder.join(SITE)).ok()?.literal().unwrap_or_default();
    let root = folder.strip_prefix(".").unwrap_or(folder);
    let mut files = Vec::new();
    for kind in ["tools", "resources", "prompts"] {
        files.extend(files_in(&root.join(site["paths"][kind].as_str().unwrap_or(kind))));
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension != "json"));
    Some(files)
}

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    let folder = source.path.parent().unwrap_or(Path::new(""));
    let project = project_around(folder);
    let server = project.as_deref().map(server_of);
    let root = project.unwrap_or_else(|| folder.join("."));
    let is_eval = source.first_keys().iter().any(|key| key == "suite");
    // An eval file is a suite of its own, and the endpoints of a project make up one.
    let whole = if is_eval { None } else { Some(root.clone()) };
    source.translated(whole, |documents| {
        let file = only_document(documents);
        file.object("an MXCP file", |fields| {
            fields.read("mxcp", |version| version.integer(1..=1));
            let mut suite = if is_eval {
                evals::read(fields)
            } else {
                let name = folder_name(&root);
                let path = source.path.strip_prefix(&root).unwrap_or(&source.path);
                json!({"suite_id": name, "name": name, "test_cases": endpoints::read(fields, path)})
            };
            suite["server"] = json!(server);
            // Only one process can have the project's database open.
            suite["isolation"] = "suite".into();
            suite["parallelism"] = 1.into();
            file.becomes(suite)
        })
    })
}

fn server_of(project: &Path) -> Value {
    json!({
        "name": "mxcp serve",
        "command": ["mxcp", "serve", "--transport", "stdio"],
        "cwd": literal_text(&project.to_string_lossy()),
        "inherit_env": true,
    })
}
