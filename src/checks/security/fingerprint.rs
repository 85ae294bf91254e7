//! The definitions as they were first seen or last approved, and what has changed since.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definitions;
use super::definitions::Definition;
use super::notes::{Ended, Hit, Inconclusive, tried};
use super::scan::Scan;
use crate::servers::probe::End;
use crate::util::{files, secrets, text};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Fingerprint {
    format_version: u32,
    definitions: BTreeMap<String, Value>,
}

/// Resources come and go with the data, so they are left out.
fn is_kept(definition: &&Definition) -> bool {
    !definition.key.starts_with("resource ")
}

fn settled(definition: &Definition) -> Value {
    let mut value = secrets::redacted_json(definition.value.clone());
    value.as_object_mut().map(|fields| fields.remove("_meta"));
    value.sort_all_objects();
    value
}

fn by_key(all: &[Definition]) -> BTreeMap<String, Value> {
    all.iter()
        .filter(is_kept)
        .map(|definition| (secrets::redact(&definition.key).into_owned(), settled(definition)))
        .collect()
}

fn path(scan: &Scan) -> PathBuf {
    let whose = std::iter::once(scan.probe_target.id())
        .chain(scan.probe_identity.caller.identity.as_deref())
        .collect::<Vec<_>>()
        .join(" as ");
    let default =
        || scan.options.results.join("fingerprints").join(text::file_name(&secrets::redact(&whose)) + ".json");
    scan.probe_target.server.claims.fingerprint.clone().unwrap_or_else(default)
}

fn note_changes(scan: &Scan, known: &BTreeMap<String, Value>, now: &[Definition], since: &str, counts_new: bool) {
    let wanted = &scan.options.flags.tools;
    for definition in now
        .iter()
        .filter(is_kept)
        .filter(|definition| wanted.is_empty() || definition.tool.is_some_and(|tool| wanted.includes(tool)))
    {
        let (old, new) = (known.get(&*secrets::redact(&definition.key)), settled(definition));
        if old.map_or(counts_new, |old| *old != new) {
            let message =
                format!("{} {} {since}", definition.label(), if old.is_some() { "has changed" } else { "is new" });
            let difference = text::diff(
                ("before", &old.map(|old| format!("{old:#}\n")).unwrap_or_default()),
                ("now", &format!("{new:#}\n")),
            );
            scan.notes.hit(
                Hit::new("POI-4", message, text::printable(&difference), definition.frames()).of_tool(definition.tool),
            );
        }
    }
}

pub async fn compare(scan: &Scan<'_>) -> Ended {
    let (session, path) = (scan.session().await?, path(scan));
    let (first, mut lists) = (definitions::all(&session, &scan.lists), Vec::new());
    for pages in scan.lists.iter().filter(|pages| pages.end == End::Reached) {
        lists.push(session.list(pages.listing).await);
    }
    // Tools that appear in the course of a session are a feature of the protocol; one that changes is not.
    note_changes(scan, &by_key(&first), &definitions::all(&session, &lists), "within this session", false);
    scan.require_whole_lists(&scan.lists)?;
    scan.require_whole_lists(&lists)?;
    let shown = path.display();
    if path.exists() && !scan.options.updates_fingerprint {
        let read = files::read_text(&path, MAX_BYTES)
            .map_err(|error| error.to_string())
            .and_then(|text| files::parse_stored(&text, FORMAT_VERSION));
        let Fingerprint { definitions: known, .. } =
            read.map_err(|why| format!("cannot read {shown}: {why}; --update-snapshots writes it anew"))?;
        note_changes(scan, &known, &first, "since it was approved", true);
        return tried(
            format!("{} compared with {shown}", text::count(by_key(&first).len(), "definition")),
            lists.first().map(|pages| pages.last()),
        );
    }
    if scan.probe_target.server.claims.fingerprint.is_some() && !scan.options.updates_fingerprint {
        return Err(Inconclusive::Unknown(format!(
            "`security.fingerprint` names {shown}, which does not exist; --update-snapshots writes it"
        )));
    }
    let fingerprint = Fingerprint { format_version: FORMAT_VERSION, definitions: by_key(&first) };
    files::write_whole(&path, |out| writeln!(out, "{}", serde_json::to_string_pretty(&fingerprint)?))
        .map_err(|error| format!("cannot write {shown}: {error}"))?;
    Err(Inconclusive::skip(format!("there was nothing to compare with; the definitions are now stored in {shown}")))
}
