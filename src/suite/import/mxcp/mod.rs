//! MXCP projects: the `tests` of their endpoints, and their evals.

mod endpoints;
mod evals;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use endpoints::endpoint_of;
use serde_json::{Value, json};

use super::read_label;
use crate::suite::file::{Field, Problems, Source, escaped_json, literal_text};

/// Marks a project's root.
const SITE: &str = "mxcp-site.yml";

/// The root of the project that this folder is in, as a path from the same place.
pub fn project_around(folder: &Path) -> Option<PathBuf> {
    let whole = std::path::absolute(folder.join(".")).ok()?;
    let levels = whole.ancestors().position(|above| above.join(SITE).is_file())?;
    let root = (0..levels).fold(folder.to_owned(), |path, _| match path.file_name().and(path.parent()) {
        Some(parent) => parent.to_owned(),
        None => path.join(".."),
    });
    Some(if root.as_os_str().is_empty() { ".".into() } else { root })
}

/// The files of a project's endpoints, if this folder is the root of one.
pub fn endpoint_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let site = Source::read(&folder.join(SITE)).ok()?.literal().unwrap_or_default();
    let within = folder.strip_prefix(".").unwrap_or(folder);
    let below = |kind| crate::suite::files_in(&within.join(site["paths"][kind].as_str().unwrap_or(kind)));
    let is_definition = |path: &PathBuf| path.extension().is_some_and(|extension| extension != "json");
    Some(["tools", "resources", "prompts"].into_iter().flat_map(below).filter(is_definition).collect())
}

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    let folder = source.path.parent().unwrap_or(Path::new(""));
    let root = project_around(folder);
    let server = root.as_ref().map(|root| {
        let command = ["mxcp", "serve", "--transport", "stdio"];
        json!({"name": "mxcp serve", "command": command, "cwd": literal_text(&root.to_string_lossy()), "inherit_env": true})
    });
    let (is_eval, whole) =
        (source.first_keys().iter().any(|key| key == "suite"), root.unwrap_or_else(|| folder.join(".")));
    let (name, path) = (super::folder_name(&whole), source.path.strip_prefix(&whole).unwrap_or(&source.path));
    source.translated((!is_eval).then(|| whole.clone()), |documents| {
        let file = super::only_document(documents);
        file.object("an MXCP file", |fields| {
            fields.read("mxcp", |version| version.integer(1..=1));
            let mut suite = match is_eval {
                true => evals::read(fields),
                false => json!({"suite_id": name, "name": name, "test_cases": endpoints::read(fields, path)}),
            };
            // Only one process can have the project's database open.
            (suite["server"], suite["isolation"], suite["parallelism"]) = (json!(server), "suite".into(), 1.into());
            file.becomes(suite)
        })
    })
}

/// A value as YAML 1.1 types it.
fn read_value(field: Field) -> Value {
    if field.is_list() {
        return field.items().into_iter().map(read_value).collect();
    } else if field.is_map() {
        return field.entries().into_iter().map(|(key, part)| (literal_text(&key), read_value(part))).collect();
    }
    let value = field.json();
    // A power of ten needs both a point and a sign.
    let is_text = |spelling: &String| {
        spelling.contains(['e', 'E']) && !(spelling.contains('.') && spelling[1..].contains(['+', '-']))
    };
    if let Some(spelling) = value.as_number().and_then(|_| field.text()).filter(is_text) {
        return spelling.into();
    }
    let older = value.as_str().filter(|_| field.is_plain()).and_then(|text| match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit()) => None,
        _ => match (text.replace('_', "").as_str(), text.starts_with('0')) {
            (digits, false) => digits.parse().ok().map(Value::Number),
            (digits, true) => digits
                .strip_prefix("0x")
                .map_or(i64::from_str_radix(digits, 8), |hex| i64::from_str_radix(hex, 16))
                .ok()
                .map(Value::from),
        },
    });
    older.unwrap_or_else(|| escaped_json(value))
}

fn read_context(field: Field) -> Option<Value> {
    field.json_object().map(|_| read_value(field))
}
