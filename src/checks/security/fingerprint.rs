//! The definitions as they were first seen or last approved, and what has changed since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definitions::{self, Definition, DefinitionKind};
use super::inconclusive::{Skip, Unknown, UnreadableFile};
use super::notes::{Ended, tried};
use super::scan::Scan;
use crate::mcp::verbatim::ListEnd;
use crate::util::{files, secrets, text};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Fingerprint {
    format_version: u32,
    definitions: BTreeMap<String, Value>,
}

impl Fingerprint {
    fn of(all: &[Definition]) -> Self {
        let definitions = kept(all)
            .map(|definition| (stored_key(definition), stored_value(definition)))
            .collect();
        Self {
            format_version: FORMAT_VERSION,
            definitions,
        }
    }

    fn read(path: &Path) -> Result<Self, UnreadableFile> {
        let text = files::read_text(path, MAX_BYTES)?;
        Ok(files::parse_stored(&text, FORMAT_VERSION)?)
    }

    fn write(&self, path: &Path) -> std::io::Result<()> {
        files::write_whole(path, |out| writeln!(out, "{}", serde_json::to_string_pretty(self)?))
    }
}

/// What the definitions are compared with.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Since {
    #[strum(to_string = "within this session")]
    SessionStart,
    #[strum(to_string = "since it was approved")]
    Approval,
}

pub async fn compare(scan: &Scan<'_>) -> Ended {
    let session = scan.session().await?;
    let at_start = definitions::all(&session, &scan.lists);
    let fingerprint = Fingerprint::of(&at_start);
    let mut lists = Vec::new();
    for pages in scan.lists.iter().filter(|pages| pages.end == ListEnd::Reached) {
        lists.push(session.list(pages.listing).await);
    }
    note_changes(
        scan,
        &fingerprint,
        &definitions::all(&session, &lists),
        Since::SessionStart,
    );
    scan.require_whole_lists(&scan.lists)?;
    scan.require_whole_lists(&lists)?;

    let path = path(scan);
    if !scan.options.updates_fingerprint {
        if path.exists() {
            let approved = Fingerprint::read(&path).map_err(|cause| Unknown::FingerprintUnreadable {
                path: path.clone(),
                cause,
            })?;
            note_changes(scan, &approved, &at_start, Since::Approval);
            let count = text::count(fingerprint.definitions.len(), "definition");
            return tried(
                format!("{count} compared with {}", path.display()),
                lists.first().map(|pages| pages.last()),
            );
        }
        if scan.target.server.claims.fingerprint.is_some() {
            return Err(Unknown::FingerprintMissing(path).into());
        }
    }
    match fingerprint.write(&path) {
        Ok(()) => Err(Skip::FingerprintStored(path).into()),
        Err(cause) => Err(Unknown::FingerprintUnwritable { path, cause }.into()),
    }
}

/// Resources come and go with the data, so they are left out.
fn kept<'a, 'b>(all: &'a [Definition<'b>]) -> impl Iterator<Item = &'a Definition<'b>> {
    all.iter()
        .filter(|definition| definition.kind != DefinitionKind::Resource)
}

fn stored_key(definition: &Definition) -> String {
    secrets::redact(&definition.key()).into_owned()
}

fn stored_value(definition: &Definition) -> Value {
    let mut value = secrets::redacted_json(definition.value.clone());
    if let Some(fields) = value.as_object_mut() {
        fields.remove("_meta");
    }
    value.sort_all_objects();
    value
}

fn path(scan: &Scan) -> PathBuf {
    if let Some(named) = &scan.target.server.claims.fingerprint {
        return named.clone();
    }
    let whose = match &scan.identity.caller.identity {
        Some(identity) => format!("{} as {identity}", scan.target.id()),
        None => scan.target.id().to_owned(),
    };
    scan.options
        .results
        .join("fingerprints")
        .join(text::file_name(&secrets::redact(&whose)) + ".json")
}

fn note_changes(scan: &Scan, known: &Fingerprint, now: &[Definition], since: Since) {
    for definition in kept(now).filter(|definition| definition.is_selected(scan.options)) {
        let new = stored_value(definition);
        let (change, before) = match known.definitions.get(&stored_key(definition)) {
            Some(old) if *old == new => continue,
            Some(old) => ("has changed", format!("{old:#}\n")),
            // Tools that appear in the course of a session are a feature of the protocol.
            None if since == Since::SessionStart => continue,
            None => ("is new", String::new()),
        };
        let message = format!("{} {change} {since}", definition.label());
        let difference = text::diff(("before", &before), ("now", &format!("{new:#}\n")));
        scan.notes
            .hit(definition.hit("POI-4", message, text::printable(&difference)));
    }
}
