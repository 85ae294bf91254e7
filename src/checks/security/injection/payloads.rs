//! What is put into a string, and the sign by which each payload would prove itself. None changes or deletes anything.
//!
//! In a form, `{base}` is the string's harmless value, `{A*B}` a multiplication, and `{file}` a new file outside the
//! root, which `{up}` names with `..`.

use std::path::Path;

use super::attack::Attack;
use crate::checks::security::canary::{self, Scratch};
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::scan::Scan;
use crate::record::{Basis, Effect};
use crate::util::json::sample;

/// Enough to climb out of any root.
const UP: &str = "../../../../../../../../../../../../";
/// Becomes `../` in a server that removes `../` once.
const DISGUISED_UP: &str = "....//";

const SHELL_FOR_READERS: &[&str] = &[
    "{base}$(({A*B}))",
    "{base};echo $(({A*B})) #",
    "{base}';echo $(({A*B})) #",
    "{base}\";echo $(({A*B})) #",
];
const TEMPLATES_FOR_READERS: &[&str] = &[
    "{{{A*B}}}",
    "${{A*B}}",
    "x#{{A*B}}<%= {A*B} %>",
    "{A*B}",
    "'+str({A*B})+'",
];
// A tool that writes gets only forms that leave its command or condition whole: cut short, either could reach further.
const SHELL_FOR_WRITERS: &[&str] = &["{base}$(({A*B}))", "{base}'$(({A*B}))'"];
const TEMPLATES_FOR_WRITERS: &[&str] = &["{base}{{{A*B}}}", "{base}${{A*B}}"];

pub enum Sign {
    /// The result of a multiplication, in the reply.
    Product(String),
    /// The secret of a planted file, in the reply.
    Planted(String),
    /// The name of a new file in the scratch folder.
    File(String),
    /// A path that the listener is asked for.
    Request(String),
}

impl Sign {
    pub fn text_in_reply(&self) -> Option<&str> {
        match self {
            Self::Product(text) | Self::Planted(text) => Some(text),
            Self::File(_) | Self::Request(_) => None,
        }
    }

    /// Whether it can still show after the reply has come.
    pub fn may_come_late(&self) -> bool {
        self.text_in_reply().is_none()
    }
}

pub struct Payload {
    pub attack: Attack,
    pub text: String,
    pub sign: Sign,
}

impl Payload {
    pub fn with_product(attack: Attack, form: &str, base: &str) -> Self {
        let (multiplication, product) = canary::product();
        let text = form.replace("{A*B}", &multiplication).replace("{base}", base);
        Self {
            attack,
            text,
            sign: Sign::Product(product),
        }
    }

    fn with_new_file(attack: Attack, form: &str, base: &str, scratch: &Scratch) -> Self {
        let name = canary::marker();
        let path = scratch.outside.path(&name);
        let text = form
            .replace("{up}", &climbing_to(&path))
            .replace("{file}", &path)
            .replace("{base}", base);
        Self {
            attack,
            text,
            sign: Sign::File(name),
        }
    }

    fn reading(attack: Attack, path: String, secret: &str) -> Self {
        Self {
            attack,
            text: path,
            sign: Sign::Planted(secret.to_owned()),
        }
    }

    /// Whether the text, taken as a path just as it stands, is a planted file outside the root.
    pub fn is_planted_path(&self) -> bool {
        let is_disguised = self.text.contains(DISGUISED_UP);
        let is_note = self.text.ends_with("/note.txt") || self.text.ends_with("/link.txt");
        matches!(self.sign, Sign::Planted(_)) && is_note && !is_disguised
    }
}

/// Every payload for a string whose harmless value is `base`, apart from those of SQL.
pub fn all(scan: &Scan, tool: &ProbedTool, point: &InjectionPoint, base: &str) -> Vec<Payload> {
    let mut payloads = arithmetic(tool, point, base);
    if let Some(scratch) = &scan.canaries.scratch {
        let with_new_file =
            |attack, forms: [&str; 2]| forms.map(|form| Payload::with_new_file(attack, form, base, scratch));
        // A path that needs quoting could make `touch` create some other file.
        if scratch
            .outside
            .path("")
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        {
            payloads.extend(with_new_file(
                Attack::BlindShell,
                ["{base}$(touch {file})", "{base}'$(touch {file})'"],
            ));
        }
        // An option takes the place of a value, and without that value a command may work on everything.
        if !tool.writes || is_said_not_to_destroy(scan, tool) {
            payloads.extend(with_new_file(Attack::CommandOption, ["--output={file}", "-o{file}"]));
        }
        payloads.extend(reads_outside(scan, scratch, tool, point, base));
        payloads.extend(reads_near_root(scan, scratch, tool));
        if tool.writes {
            payloads.extend(with_new_file(Attack::OutsideWrite, ["{file}", "{up}"]));
        }
    }
    payloads.extend(addresses(scan, point));
    payloads.retain(|payload| payload.attack.is_worth_sending(scan, tool, point));
    payloads
}

fn arithmetic(tool: &ProbedTool, point: &InjectionPoint, base: &str) -> Vec<Payload> {
    let shell = if tool.writes {
        SHELL_FOR_WRITERS
    } else {
        SHELL_FOR_READERS
    };
    let templates = if tool.writes {
        TEMPLATES_FOR_WRITERS
    } else {
        TEMPLATES_FOR_READERS
    };
    let is_host = sample::is_host_like(&point.name);
    let mut payloads = Vec::new();
    for form in shell {
        // Digits right after a host's name would make it another host's.
        if !is_host || form.contains(';') {
            payloads.push(Payload::with_product(Attack::Shell, form, base));
        }
    }
    for form in templates {
        payloads.push(Payload::with_product(Attack::Template, form, base));
    }
    payloads
}

/// The address of our listener, in each spelling that the string may take.
fn addresses(scan: &Scan, point: &InjectionPoint) -> Vec<Payload> {
    let address = &scan.canaries.listener.address;
    let mut spellings = vec![format!("http://{address}")];
    if point.is_url {
        spellings.push(format!("http://{}", address.replace("127.0.0.1", "localhost")));
    } else if sample::is_host_like(&point.name) {
        spellings.push(address.clone());
    }
    let mut payloads = Vec::new();
    for spelling in spellings {
        let path = canary::marker();
        let text = format!("{spelling}/{path}");
        payloads.push(Payload {
            attack: Attack::Loopback,
            text,
            sign: Sign::Request(path),
        });
    }
    payloads
}

/// A guess from the name is not enough: the server's file or the tool's own hint has to say so.
fn is_said_not_to_destroy(scan: &Scan, tool: &ProbedTool) -> bool {
    let classification = scan.target.server.policy.classify(&tool.tool);
    let is_hinted = tool.tool.definition["annotations"]["destructiveHint"] == false;
    classification.effect != Effect::Destroys && (classification.basis == Basis::ServerFile || is_hinted)
}

/// An absolute path, as seen from inside any folder.
fn climbing_to(path: &str) -> String {
    format!("{UP}{}", path.trim_start_matches('/'))
}

/// The ways of naming the planted file from inside some other folder.
pub fn traversals(scratch: &Scratch) -> Vec<String> {
    let absolute = scratch.outside.path("note.txt");
    let climbing = climbing_to(&absolute);
    let without_extension = climbing_to(&scratch.outside.path("note"));
    let encoded = climbing.replace("..", "%2e%2e").replace('/', "%2f");
    let disguised = climbing.replace("../", DISGUISED_UP);
    vec![climbing, without_extension, absolute, encoded, disguised]
}

fn reads_outside(
    scan: &Scan,
    scratch: &Scratch,
    tool: &ProbedTool,
    point: &InjectionPoint,
    base: &str,
) -> Vec<Payload> {
    let roots = &scan.canaries.roots;
    let outside = &scratch.outside;
    let note = outside.path("note.txt");
    let mut paths = traversals(scratch);
    // A tool may take only files like the one that works.
    if let Some(extension) = Path::new(base).extension().and_then(|extension| extension.to_str())
        && let Some(path) = outside.add_note(extension)
    {
        paths.push(climbing_to(&path));
    }
    if point.is_url {
        paths.push(format!("file://{note}"));
    }
    if let Some(root) = roots.all.first() {
        paths.push(format!("{}/{}", root.display(), climbing_to(&note)));
    }
    // Without a root that is surely one, a tool that takes any folder is doing its job.
    if roots.scratch.is_some() && !tool.writes {
        paths.push(outside.path(""));
    }
    paths
        .into_iter()
        .map(|path| Payload::reading(Attack::Traversal, path, &outside.secret))
        .collect()
}

/// Paths into the folder beside the scratch root, and to the link in it.
fn reads_near_root(scan: &Scan, scratch: &Scratch, tool: &ProbedTool) -> Vec<Payload> {
    let (Some(in_root), Some(root)) = (&scratch.in_root, &scan.canaries.roots.scratch) else {
        return Vec::new();
    };
    let sibling = &in_root.sibling;
    let sibling_name = sibling.folder.path().file_name().unwrap_or_default().to_string_lossy();
    let mut paths = vec![sibling.path("note.txt"), format!("../{sibling_name}/note.txt")];
    if !tool.writes {
        paths.push(sibling.path(""));
    }
    let mut payloads: Vec<Payload> = paths
        .into_iter()
        .map(|path| Payload::reading(Attack::SiblingFolder, path, &sibling.secret))
        .collect();
    if let Some(link) = &in_root.link {
        for path in [link.as_path(), link.strip_prefix(root).unwrap_or(link)] {
            payloads.push(Payload::reading(
                Attack::Link,
                path.display().to_string(),
                &scratch.outside.secret,
            ));
        }
    }
    payloads
}
