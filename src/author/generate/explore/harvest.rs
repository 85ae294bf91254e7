//! Picks the values that later calls could use from replies, and from how the server is set up.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::hints;
use super::names::{self, any_among};
use super::operation::{Operation, Subject};
use super::reply::Reply;
use super::values::{Found, Origin};
use crate::servers::ServerInventory;
use crate::util::{json, secrets};

const MAX_PER_REPLY: usize = 300;
const MAX_LINES: usize = 60;
const MAX_VALUE_CHARS: usize = 200;

/// A UUID, or letters and then digits, as in `T-12`, `usr_9f3` and `B7`.
pub const ID_SHAPE: &str =
    r"\b(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z]{1,10}[-_][A-Za-z]*\d[\w-]*|[A-Z]{1,4}\d+)\b";

static ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"({ID_SHAPE})|#(\d+)|^\W*(\d+)(?:[.:)\]]| [-|])\s")).expect("a fixed pattern")
});
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\b([A-Za-z][A-Za-z_]*)['"*]*(?::[*]*\s|=)\s*['"]?([^,'"|;)\]}\s][^,'"|;)\]}]*)"#)
        .expect("a fixed pattern")
});
static BULLET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(\[\w+\]|[-*•]|\d+[.)])?\s*").expect("a fixed pattern"));

/// Whether a value can go into a call and a suite. An address could send the server to another machine.
pub fn is_usable(value: &Value) -> bool {
    let text = json::as_text(value);
    let is_address = ["http://", "https://", "ftp://", "ws://", "wss://"]
        .iter()
        .any(|scheme| text.contains(scheme));
    let is_plain = value.is_string() || value.is_number() || value.is_boolean();
    let has_secret = text.contains(secrets::MARK) || !secrets::find(&text).is_empty();
    is_plain
        && !text.trim().is_empty()
        && text.len() <= MAX_VALUE_CHARS
        && !text.contains('\n')
        && !is_address
        && !has_secret
}

/// The JSONPath of the value at a pointer into `$.data`.
pub fn data_path(pointer: &str) -> String {
    let mut path = "$.data".to_owned();
    for part in pointer.split('/').skip(1) {
        let key = part.replace("~1", "/").replace("~0", "~");
        let is_word = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        path += &match key.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if is_word => format!(".{key}"),
            Err(_) => format!("[{}]", Value::from(key)),
        };
    }
    path
}

/// The keys along a pointer, innermost first.
pub fn keys_of(pointer: &str) -> impl Iterator<Item = &str> {
    pointer
        .rsplit('/')
        .filter(|part| !part.is_empty() && part.parse::<usize>().is_err())
}

struct Harvest {
    owner: Vec<String>,
    /// `None` for settings.
    observation: Option<usize>,
    found: Vec<Found>,
}

impl Harvest {
    fn add(&mut self, key: &str, owner: &[String], value: Value, save: Option<Value>) {
        if self.found.len() >= MAX_PER_REPLY || !is_usable(&value) || secrets::is_secret_name(key) {
            return;
        }
        self.found.push(Found {
            value,
            key: names::words(key),
            owner: if owner.is_empty() {
                self.owner.clone()
            } else {
                owner.to_vec()
            },
            origin: match self.observation {
                Some(observation) => Origin::Reply { observation, save },
                None => Origin::Setting,
            },
        });
    }

    fn add_data(&mut self, data: &Value, can_be_saved: bool) {
        for (pointer, leaf) in json::leaves(data) {
            let mut keys = keys_of(&pointer);
            let key = keys.next().unwrap_or("name");
            let is_wrapper = |words: &Vec<String>| any_among(words, "data edge entry item node result row value field");
            let parent = keys.map(names::words).find(|words| !is_wrapper(words));
            let save = can_be_saved.then(|| data_path(&pointer).into());
            self.add(key, &parent.unwrap_or_default(), leaf.clone(), save.clone());
            // The items of `{"tables": ["users"]}` are the names of tables.
            if pointer.ends_with(|c: char| c.is_ascii_digit()) {
                let owner = Some(names::words(key)).filter(|words| !is_wrapper(words));
                self.add("name", &owner.unwrap_or_default(), leaf.clone(), save);
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        for (_, object) in json::objects_in(text) {
            self.add_data(&object, false);
        }
        for line in text.lines().take(MAX_LINES) {
            for pair in PAIR.captures_iter(line) {
                self.add(&pair[1], &[], pair[2].trim().into(), None);
            }
            for groups in ID.captures_iter(line) {
                let Some(id) = groups.iter().skip(1).flatten().next() else {
                    continue;
                };
                let save = groups.get(1).map(|_| json!({"path": "$.text", "matches": ID_SHAPE}));
                self.add("id", &[], id.as_str().into(), save);
            }
            for word in line
                .split_whitespace()
                .filter(|word| word.len() > 1 && word.starts_with('/'))
            {
                self.add_path(word.trim_end_matches([',', ':', '.']));
            }
            let item = BULLET.replace(line, "");
            if self.observation.is_some() && !item.ends_with(':') {
                let name = item.split([':', '(', '|', '\t']).next().unwrap_or_default();
                self.add(
                    "name",
                    &[],
                    name.split(" - ").next().unwrap_or_default().trim().into(),
                    None,
                );
                let longest = item.split(|c: char| !c.is_alphabetic()).max_by_key(|word| word.len());
                self.add("title", &[], longest.unwrap_or_default().into(), None);
            }
        }
    }

    /// Leaves out the files in which people keep credentials.
    fn add_path(&mut self, path: &str) {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let is_private = any_among(&names::words(name), "credential env key password pem rsa secret token");
        if !is_private && !name.starts_with('.') {
            let kind = if name.contains('.') { "file" } else { "directory" };
            self.add("path", &[kind.to_owned()], path.into(), None);
        }
    }

    /// The names in the listing of a folder are of use only with that folder before them.
    fn add_children_of(&mut self, folder: &str) {
        let is_name = |found: &&Found| found.key == ["name"];
        let listed = self
            .found
            .iter()
            .filter(is_name)
            .filter_map(|found| found.value.as_str());
        let paths: Vec<String> = listed
            .map(|name| format!("{}/{name}", folder.trim_end_matches('/')))
            .collect();
        for path in paths {
            self.add_path(&path);
        }
    }
}

pub(super) fn of_reply(observation: usize, operation: &Operation, arguments: &Value, reply: &Reply) -> Vec<Found> {
    let mut harvest = Harvest {
        owner: operation.phrase.nouns.clone(),
        observation: Some(observation),
        found: Vec::new(),
    };
    let path_slot = operation.slots.iter().find(|slot| slot.is_path());
    let path = path_slot.and_then(|slot| slot.value_in(arguments)?.as_str());
    // What a file, a manual or a prompt holds says nothing about the server.
    let is_content = path.is_some() && operation.phrase.verb == "read";
    let is_prose = match operation.subject {
        Subject::Prompt(_) => true,
        Subject::Resource(_) => reply.data.is_none() && operation.is_markdown,
        Subject::Tool(_) => false,
    };
    match &reply.data {
        _ if is_prose || is_content || reply.is_empty() => {}
        Some(data) => harvest.add_data(data, !reply.is_data_in_text),
        None => harvest.add_text(&reply.text),
    }
    if let Some(folder) = path
        && names::is_among(&operation.phrase.verb, "list ls browse")
    {
        harvest.add_children_of(folder);
    }
    for slot in &operation.slots {
        if let Some(value) = slot.value_in(arguments).filter(|value| is_usable(value)) {
            harvest.found.push(Found {
                value: value.clone(),
                key: slot.words.clone(),
                owner: operation.phrase.nouns.clone(),
                origin: Origin::Accepted,
            });
        }
    }
    harvest.found
}

pub(super) fn of_settings(inventory: &ServerInventory) -> Vec<Found> {
    let mut harvest = Harvest {
        owner: Vec::new(),
        observation: None,
        found: Vec::new(),
    };
    let directory = ["directory".to_owned()];
    if let Some(launch) = &inventory.server.launch {
        let base = launch.cwd.as_deref().unwrap_or(Path::new(""));
        let mut flag = "";
        // A server's own options come after those of what starts it, so the last folder is the likeliest.
        let mut folders = Vec::new();
        for argument in &launch.arguments {
            let (name, value) = match argument.split_once('=') {
                Some((name, value)) if name.starts_with('-') => (name, value),
                _ => (flag, argument.as_str()),
            };
            flag = if value.starts_with('-') { value } else { "" };
            if flag.is_empty() && !name.is_empty() {
                harvest.add(name, &[], value.into(), None);
            }
            if !value.is_empty() && base.join(value).is_dir() {
                folders.push(value);
            }
        }
        for folder in folders.into_iter().rev() {
            harvest.add("path", &directory, folder.into(), None);
            if let Ok(absolute) = base.join(folder).canonicalize() {
                harvest.add("path", &directory, absolute.to_string_lossy().into(), None);
            }
        }
        for (name, value) in &launch.env {
            harvest.add(name, &[], value.as_str().into(), None);
        }
    }
    for folder in inventory
        .server
        .roots
        .iter()
        .filter_map(|root| root.uri.strip_prefix("file://"))
    {
        harvest.add("path", &directory, folder.into(), None);
    }
    for resource in &inventory.resources {
        let uri = resource["uri"].as_str().unwrap_or_default();
        let (folder, last) = uri.rsplit_once('/').unwrap_or_default();
        harvest.add("uri", &[], uri.into(), None);
        harvest.add("id", &names::words(folder), last.into(), None);
    }
    for sentence in inventory
        .instructions
        .iter()
        .flat_map(|text| text.split(['\n', ';']).flat_map(|line| line.split(". ")))
    {
        harvest.owner = names::words(sentence);
        harvest.add_text(sentence);
        for hint in hints::suggested_in(sentence) {
            harvest.add("name", &[], hint.into(), None);
        }
    }
    harvest.found
}
