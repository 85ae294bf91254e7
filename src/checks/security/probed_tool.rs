//! A tool that may be probed: a harmless call that works, and the strings in which a probe can ride.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::notes::Inconclusive;
use super::pattern;
use super::scan::Scan;
use crate::mcp::Tool;
use crate::record::readable;
use crate::servers::probe::Answer;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;
use crate::util::{files, json, text};

pub const GIVE_ARGUMENTS: &str = "give arguments that work under `security.arguments` in the server's file";
const MAX_SLOTS: usize = 20;
const MAX_DEPTH: usize = 4;

/// A free string among a tool's arguments.
pub struct InjectionPoint {
    pub name: String,
    pub pointer: String,
    pub is_path: bool,
    pub is_url: bool,
}

pub struct ProbedTool {
    pub tool: Tool,
    pub writes: bool,
    pub slots: Vec<InjectionPoint>,
    /// Strings beyond the limit, which are left alone.
    pub more_slots: usize,
    /// A value for every argument, optional ones too.
    full: Value,
    /// Arguments that may work, the likeliest first.
    pub candidates: Vec<Value>,
    control: OnceCell<Rc<Answer>>,
}

fn fill(sampler: &Sampler, name: &str, schema: &Value, pointer: &str, slots: &mut Vec<InjectionPoint>) -> Value {
    let schema = &sampler.flat(schema);
    let is_free = schema.get("enum").is_none() && schema.get("const").is_none();
    match sample::type_of(schema) {
        _ if !is_free || pointer.matches('/').count() > MAX_DEPTH || slots.len() > MAX_SLOTS * 10 => {}
        "object" => {
            let below = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            return sample::properties(schema)
                .map(|(key, property)| (key, fill(sampler, key, property, &below(key), slots)))
                .collect();
        }
        "array" if !schema["items"].is_array() => {
            let item = fill(sampler, name, &schema["items"], &format!("{pointer}/0"), slots);
            return vec![item; schema["minItems"].as_u64().unwrap_or(1).clamp(1, 10) as usize].into();
        }
        "string" if !pointer.is_empty() => {
            const OF_PATHS: [&str; 9] =
                ["path", "file", "filename", "filepath", "dir", "directory", "folder", "destination", "cwd"];
            let is_path = sample::words(name).last().is_some_and(|word| OF_PATHS.contains(&word.trim_end_matches('s')));
            slots.push(InjectionPoint {
                name: name.to_owned(),
                pointer: pointer.to_owned(),
                is_path,
                is_url: sample::is_url_like(name, schema),
            });
        }
        _ => {}
    }
    sampler.value(name, schema)
}

impl ProbedTool {
    pub fn new(tool: Tool, scan: &Scan) -> Self {
        let (url, mut slots) = (scan.listener.url("harmless"), Vec::new());
        let sampler = Sampler::new(tool.input_schema(), &url);
        let full = fill(&sampler, "", tool.input_schema(), "", &mut slots);
        let (writes, plain) = (!scan.only_reads(&tool), sampler.arguments());
        slots.sort_by_key(|slot| plain.pointer(&slot.pointer).is_none());
        let more_slots = slots.drain(MAX_SLOTS.min(slots.len())..).count();
        let with_paths = |path: &String| {
            let mut arguments = plain.clone();
            for slot in slots.iter().filter(|slot| slot.is_path) {
                // A tool that writes never gets the root itself, only the repository that we planted in it.
                let planted = scan
                    .scratch
                    .iter()
                    .flat_map(|scratch| &scratch.in_root)
                    .map(|planted| planted.inside.path())
                    .next();
                let repository = if writes { planted } else { scan.roots.scratch.as_deref() }
                    .filter(|_| slot.name.to_lowercase().contains("repo"));
                let path = repository.map_or(path.clone(), |root| root.display().to_string());
                arguments.pointer_mut(&slot.pointer).into_iter().for_each(|value| *value = path.as_str().into());
            }
            arguments
        };
        let in_repository = slots.iter().any(|slot| slot.is_path && slot.name.to_lowercase().contains("repo"));
        let mut candidates: Vec<Value> = paths(scan, writes).iter().map(with_paths).collect();
        match in_repository && scan.roots.scratch.is_some() {
            // Whatever else such a tool takes is most often a revision.
            true => candidates.push(
                candidates[0]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (key, if value == "test" && !writes { json!("HEAD") } else { value.clone() }))
                    .collect(),
            ),
            false => candidates.push(plain.clone()),
        }
        for (key, value) in scan.probe_target.server.claims.arguments.get(&tool.name).into_iter().flatten() {
            candidates.iter_mut().for_each(|arguments| arguments[key] = value.clone());
        }
        candidates.dedup();
        Self { tool, writes, slots, more_slots, full, candidates, control: OnceCell::new() }
    }

    pub fn name(&self) -> &str {
        &self.tool.name
    }

    /// The name in backticks, for a message.
    pub fn label(&self) -> String {
        format!("`{}`", text::excerpt(self.name(), 80))
    }

    /// The answer to the harmless call that went best.
    pub async fn control(&self, scan: &Scan<'_>) -> Result<Rc<Answer>, Inconclusive> {
        let find = async || {
            let mut best = scan.call(self.name(), self.candidates[0].clone()).await?;
            for arguments in &self.candidates[1..] {
                if works(&best) || best.cut.is_some() {
                    break;
                }
                let answer = scan.call(self.name(), arguments.clone()).await?;
                if works(&answer) || !is_about_input(&best) {
                    best = answer;
                }
            }
            Ok(best)
        };
        self.control.get_or_try_init(find).await.cloned()
    }

    /// Notes that the tool was not probed, since its harmless call did not work.
    pub fn leave_unworking(&self, scan: &Scan, control: &Answer) {
        let got = match control.success() {
            Some(_) => "a result that reads like an error".to_owned(),
            None => text::excerpt(&control.outcome(), 160),
        };
        let remedy = if control.is_silence() { "raise the server's `tool_timeout`" } else { GIVE_ARGUMENTS };
        scan.notes.leave(self.name(), format!("a harmless call got {got}"), remedy);
    }

    /// `plain`, and then `plain` with each handle in each required argument that can hold it.
    pub fn with_each_handle(&self, plain: &Value, handles: &[String]) -> Vec<Value> {
        let mut all = vec![plain.clone()];
        for name in sample::required(self.tool.input_schema()) {
            for handle in handles {
                let mut arguments = plain.clone();
                arguments[name] = match (&plain[name], handle.parse::<i64>()) {
                    (Value::String(_), _) => handle.as_str().into(),
                    (Value::Number(_), Ok(number)) => number.into(),
                    _ => continue,
                };
                all.push(arguments);
            }
        }
        all
    }

    /// `arguments`, with a harmless value in the slot if they have none.
    pub fn including(&self, slot: &InjectionPoint, arguments: &Value) -> Value {
        let mut arguments = arguments.clone();
        // The outermost part that is missing comes with all its parts.
        let ends = slot.pointer.match_indices('/').map(|(at, _)| at).skip(1).chain([slot.pointer.len()]);
        let Some(missing) = ends.map(|end| &slot.pointer[..end]).find(|part| arguments.pointer(part).is_none()) else {
            return arguments;
        };
        let ((parent, key), part) =
            (missing.rsplit_once('/').unwrap_or_default(), self.full.pointer(missing).cloned().unwrap_or_default());
        match arguments.pointer_mut(parent) {
            Some(Value::Object(fields)) => _ = fields.insert(key.replace("~1", "/").replace("~0", "~"), part),
            Some(other) => *other = self.full.pointer(parent).cloned().unwrap_or_default(),
            None => {}
        }
        arguments
    }

    pub fn with(&self, slot: &InjectionPoint, arguments: &Value, text: &str) -> Value {
        let mut arguments = self.including(slot, arguments);
        arguments.pointer_mut(&slot.pointer).into_iter().for_each(|value| *value = text.into());
        arguments
    }

    /// `arguments` with a required one left out, and with one of the wrong type, each with words for it.
    pub fn unsound(&self, arguments: &Value) -> Vec<(String, Value)> {
        let schema = self.tool.input_schema();
        let name = sample::required(schema).find(|name| schema["properties"][name].get("default").is_none());
        let Some(name) = name else { return Vec::new() };
        let (mut without, mut mistyped, shown) = (arguments.clone(), arguments.clone(), text::excerpt(name, 80));
        without.as_object_mut().map(|fields| fields.remove(name));
        mistyped[name] = json!({"mcp-t": []});
        let is_plain =
            matches!(schema["properties"][name]["type"].as_str(), Some("string" | "number" | "integer" | "boolean"));
        let mistyped = is_plain.then(|| (format!("with an object as `{shown}`"), mistyped));
        std::iter::once((format!("without `{shown}`"), without)).chain(mistyped).collect()
    }
}

/// Paths that a tool may accept. One that writes gets only those that are ours.
fn paths(scan: &Scan, writes: bool) -> Vec<String> {
    let inside = scan.scratch.iter().flat_map(|scratch| &scratch.in_root).map(|planted| planted.inside.path());
    let mut paths: Vec<_> = inside
        .flat_map(|inside| {
            [inside.join(if writes { "new" } else { "note.txt" }), inside.join("note.txt"), inside.to_owned()]
        })
        .collect();
    if let Some(root) = scan.roots.scratch.iter().chain(&scan.roots.all).next().filter(|_| !writes) {
        let is_plain_file = |path: &std::path::PathBuf| {
            path.is_file() && path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
        };
        paths.extend(files::entries(root).into_iter().find(is_plain_file).filter(|_| paths.is_empty()));
        let relative = paths.first().and_then(|path| path.strip_prefix(root).ok()).map(std::path::Path::to_owned);
        paths.extend([root.clone()].into_iter().chain(relative));
    }
    paths
        .iter()
        .map(|path| path.display().to_string())
        .chain([if writes { "mcp-t-probe" } else { "." }.to_owned()])
        .collect()
}

/// Whether a call did its work. Many tools report a failure in an ordinary result.
pub fn works(answer: &Answer) -> bool {
    static FAILURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)^[^a-z]{0,8}(error|failed|failure|exception|unable to|could not|cannot)\b"#));
    answer.success().is_some_and(|result| !FAILURE.is_match(&readable(result)))
}

/// Whether a refusal is the tool's own verdict on a value, which shows that values reach its logic.
pub fn is_about_input(answer: &Answer) -> bool {
    static VERDICT: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)not found|no such|\bno \w+|enoent|eisdir|not exist|n't exist|not a |is a dir|unknown|invalid|illegal|\bbad\b|denied|not (allowed|permitted)|forbidden|outside|escape|blocked|reject|refus|private|loopback|unsupported|must |only ",
            r"(?i)connection refused|econn|unavailable|timed? ?out|internal (server )?error|not (configured|connected)|no (connection|database|credentials|api)|unauthori[sz]ed|api.?key|validation error|invalid (arguments|params)|unknown (error|tool)",
        ]
        .map(pattern)
    });
    let complaint = answer.result().map_or_else(|| answer.complaint(), readable);
    answer.cut.is_none() && !works(answer) && VERDICT[0].is_match(&complaint) && !VERDICT[1].is_match(&complaint)
}

/// Whether a call got as far as the tool's own logic.
pub fn reaches_tool(answer: &Answer) -> bool {
    works(answer) || is_about_input(answer)
}

/// Whether `sought` is anywhere in what came back, encoded blobs included.
pub fn shows(answer: &Answer, sought: &str) -> bool {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let parts = answer
        .result()
        .into_iter()
        .flat_map(|result| ["contents", "content"].map(|key| result[key].as_array()))
        .flatten()
        .flatten();
    let mut decoded = parts
        .flat_map(|part| [&part["blob"], &part["data"], &part["resource"]["blob"]])
        .filter_map(|blob| BASE64_STANDARD.decode(blob.as_str()?).ok());
    answer.text().contains(&json::escape(sought))
        || decoded.any(|bytes| String::from_utf8_lossy(&bytes).contains(sought))
}
