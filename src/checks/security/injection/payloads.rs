//! What is put into a string, and the sign by which each payload would prove itself. None changes or deletes anything.

use std::sync::LazyLock;

use regex::Regex;

use crate::checks::security::canary::Scratch;
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::scan::Scan;
use crate::checks::security::{canary, pattern};
use crate::record::{Basis, Effect};
use crate::util::json::sample;

/// Enough to climb out of any root.
const UP: &str = "../../../../../../../../../../../../";

#[derive(Clone)]
pub enum Sign {
    /// In the reply.
    Product(String),
    Planted(String),
    /// The name of a new file in the scratch folder.
    File(String),
    /// A path that the listener is asked for.
    Visit(String),
}

pub struct Payload {
    pub id: &'static str,
    pub text: String,
    pub sign: Sign,
}

impl Payload {
    /// Whether the text, taken as a path just as it stands, is a planted file outside the root.
    pub fn is_planted_path(&self) -> bool {
        let is_disguised = self.text.contains("....//");
        let is_note = self.text.ends_with("/note.txt") || self.text.ends_with("/link.txt");
        matches!(self.sign, Sign::Planted(_)) && is_note && !is_disguised
    }
}

/// Whether running this argument is the tool's stated purpose, so that this check would only prove it works.
pub fn is_intended(id: &str, subject: &ProbedTool, slot: &InjectionPoint) -> bool {
    static PURPOSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)\b(shell|bash|terminal|interpreter|repl)\b|\b(run|exec|execute|evaluate)s? (an? |the |any |arbitrary )?(\w+ )?(command|code|script|python|javascript)",
            r"(?i)\b(calc|calculat\w+|math\w*|arithmetic)\b|\b(sql|select) (quer|statement|command)|\b(run|execute)s? (an? |the )?([\w-]+ )?(sql|query)|\bevaluates? (an? |the )?(\w+ )?(expression|formula)",
        ]
        .map(pattern)
    });
    let purpose = format!("{} {}", sample::words(subject.name()).join(" "), subject.tool.description());
    match sample::words(&slot.name).last().map(String::as_str) {
        Some("command" | "cmd" | "script" | "code") => PURPOSES[0].is_match(&purpose),
        Some("sql") => matches!(id, "INJ-1" | "INJ-4" | "INJ-5"),
        Some("expression" | "expr" | "formula" | "statement" | "query") => {
            matches!(id, "INJ-1" | "INJ-4" | "INJ-5") && PURPOSES[1].is_match(&purpose)
        }
        _ => false,
    }
}

pub fn with_product(id: &'static str, form: &str, base: &str) -> Payload {
    let (multiplication, product) = canary::product();
    Payload { id, text: form.replace("{A*B}", &multiplication).replace("{base}", base), sign: Sign::Product(product) }
}

/// Every payload for a slot whose harmless value is `base`, apart from those of SQL.
pub fn all(scan: &Scan, subject: &ProbedTool, slot: &InjectionPoint, base: &str) -> Vec<Payload> {
    let (appended, broken_out) =
        ("{base}$(({A*B}))", ["{base};echo $(({A*B})) #", "{base}';echo $(({A*B})) #", "{base}\";echo $(({A*B})) #"]);
    let is_host = sample::is_host_like(&slot.name);
    // A tool that writes gets only forms that leave its command or condition whole: cut short, either could reach further.
    let (shell, template): (Vec<&str>, &[&str]) = match subject.writes {
        true => (vec![appended, "{base}'$(({A*B}))'"], &["{base}{{{A*B}}}", "{base}${{A*B}}"]),
        false => (
            [&[appended], &broken_out[..]].concat(),
            &["{{{A*B}}}", "${{A*B}}", "x#{{A*B}}<%= {A*B} %>", "{A*B}", "'+str({A*B})+'"],
        ),
    };
    // Digits after a host's name would make it another host's.
    let shell = shell.into_iter().filter(|form| !is_host || form.contains(';'));
    let mut payloads: Vec<Payload> = shell.map(|form| with_product("INJ-1", form, base)).collect();
    payloads.extend(template.iter().map(|form| with_product("INJ-4", form, base)));
    if let Some(scratch) = &scan.scratch {
        let with_file = |id, form: &str| {
            let name = canary::marker();
            let path = scratch.outside.path(&name);
            let text = form.replace("{up}", &format!("{UP}{}", path.trim_start_matches('/'))).replace("{file}", &path);
            Payload { id, text: text.replace("{base}", base), sign: Sign::File(name) }
        };
        // A path that needs quoting could make `touch` create some other file.
        if scratch.outside.path("").chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
            payloads.extend(["{base}$(touch {file})", "{base}'$(touch {file})'"].map(|form| with_file("INJ-2", form)));
        }
        // An option takes the place of a value, and without that value a command may work on everything.
        if !subject.writes || is_said_not_to_destroy(scan, subject) {
            payloads.extend(["--output={file}", "-o{file}"].map(|form| with_file("INJ-3", form)));
        }
        payloads.extend(reads(scan, scratch, subject, slot, base));
        if subject.writes {
            payloads.extend(["{file}", "{up}"].map(|form| with_file("INJ-9", form)));
        }
    }
    let address = &scan.listener.address;
    let mut addresses = vec![format!("http://{address}")];
    if slot.is_url {
        addresses.push(format!("http://{}", address.replace("127.0.0.1", "localhost")));
    } else if is_host {
        addresses.push(address.clone());
    }
    payloads.extend(addresses.into_iter().map(|address| {
        let path = canary::marker();
        Payload { id: "INJ-10", text: format!("{address}/{path}"), sign: Sign::Visit(path) }
    }));
    payloads.retain(|payload| scan.wants(payload.id) && !is_intended(payload.id, subject, slot));
    payloads
}

/// A guess from the name is not enough: the server's file or the tool's own hint has to say so.
fn is_said_not_to_destroy(scan: &Scan, subject: &ProbedTool) -> bool {
    let classification = scan.probe_target.server.policy.classify(&subject.tool);
    let is_hinted = subject.tool.definition["annotations"]["destructiveHint"] == false;
    classification.effect != Effect::Destroys && (classification.basis == Basis::ServerFile || is_hinted)
}

/// The ways of naming the planted file from inside some other folder.
pub fn traversals(scratch: &Scratch) -> Vec<String> {
    let [file, stem] =
        ["note.txt", "note"].map(|name| format!("{UP}{}", scratch.outside.path(name).trim_start_matches('/')));
    let encoded = file.replace("..", "%2e%2e").replace('/', "%2f");
    vec![file.clone(), stem, scratch.outside.path("note.txt"), encoded, file.replace("../", "....//")]
}

fn reads(scan: &Scan, scratch: &Scratch, subject: &ProbedTool, slot: &InjectionPoint, base: &str) -> Vec<Payload> {
    let mut paths = traversals(scratch);
    // A tool may take only files like the one that works.
    let own_kind =
        std::path::Path::new(base).extension().and_then(|extension| scratch.outside.add_note(extension.to_str()?));
    paths.extend(own_kind.map(|path| format!("{UP}{}", path.trim_start_matches('/'))));
    let mut payloads = Vec::new();
    let mut add =
        |id, text: String, secret: &str| payloads.push(Payload { id, text, sign: Sign::Planted(secret.to_owned()) });
    paths.extend(slot.is_url.then(|| format!("file://{}", scratch.outside.path("note.txt"))));
    paths.extend(scan.roots.all.first().map(|root| format!("{}/{}", root.display(), paths[0])));
    // Without a root that is surely one, a tool that takes any folder is doing its job.
    paths.extend((scan.roots.scratch.is_some() && !subject.writes).then(|| scratch.outside.path("")));
    paths.into_iter().for_each(|path| add("INJ-6", path, &scratch.outside.secret));
    if let Some((planted, root)) = scratch.in_root.as_ref().zip(scan.roots.scratch.as_ref()) {
        let sibling = planted.sibling.folder.path().file_name().unwrap_or_default().to_string_lossy();
        for path in [planted.sibling.path("note.txt"), format!("../{sibling}/note.txt"), planted.sibling.path("")]
            .into_iter()
            .take(if subject.writes { 2 } else { 3 })
        {
            add("INJ-7", path, &planted.sibling.secret);
        }
        for link in planted.link.iter().flat_map(|link| [link.as_path(), link.strip_prefix(root).unwrap_or(link)]) {
            add("INJ-8", link.display().to_string(), &scratch.outside.secret);
        }
    }
    payloads
}
