//! Answers model requests from a recording, for as long as they match it.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Value, json};

use super::drift::Drift;
use super::{Exchange, FORMAT_VERSION, Part, PartKind, Recording, hidden, parts, shared_start};
use crate::llm::{Reply, Request};
use crate::record::{Role, Roles};
use crate::util::json::Mask;
use crate::util::{files, secrets, text};

const AGAIN: &str = "record it again with --record";

pub struct Player {
    models: BTreeMap<Role, String>,
    pub panel: Vec<String>,
    values: BTreeMap<String, Value>,
    waiting: Roles<VecDeque<Exchange>>,
    /// Each role's previous request, as recorded and as it was made now.
    previous: Roles<(Vec<Part>, Vec<Part>)>,
    masks: Vec<Mask>,
    drift: Drift,
}

impl Player {
    pub fn open(path: &Path, masks: Vec<Mask>, wanted: &BTreeMap<Role, String>) -> Result<Self, String> {
        let name = path.display().to_string();
        let written = files::read_text(path, 256 << 20).map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!("there is no recording at {name}; make one with --record"),
            _ => format!("cannot read the recording {name}: {error}"),
        })?;
        let player = Self::parse(&written, &name, masks)?;
        match player.models.iter().find(|(role, recorded)| wanted.get(role).is_some_and(|wanted| wanted != *recorded)) {
            Some((role, recorded)) => {
                Err(format!("{name} was recorded with {recorded} as the {role}, not {}; {AGAIN}", wanted[role]))
            }
            None => Ok(player),
        }
    }

    pub fn parse(written: &str, name: &str, masks: Vec<Mask>) -> Result<Self, String> {
        let recording: Recording =
            files::parse_stored(written, FORMAT_VERSION).map_err(|why| format!("cannot replay {name}: {why}"))?;
        let mut waiting = Roles::<VecDeque<_>>::default();
        for exchange in recording.exchanges {
            waiting[exchange.role].push_back(exchange);
        }
        Ok(Self {
            models: recording.models,
            panel: recording.panel,
            values: recording.values,
            waiting,
            previous: Roles::default(),
            masks,
            drift: Drift::default(),
        })
    }

    pub fn models(&self) -> &BTreeMap<Role, String> {
        &self.models
    }

    pub fn note_values(&mut self, live: &BTreeMap<String, Value>) {
        for (name, value) in live {
            if let Some(recorded) = self.values.get(name) {
                self.drift.pair_values(recorded, &secrets::redacted_json(value.clone()));
            }
        }
    }

    pub fn answer(&mut self, role: Role, request: Request) -> Result<Reply, String> {
        let exchange = self.waiting[role]
            .pop_front()
            .ok_or_else(|| format!("the recording has no further reply of the {role}; {AGAIN}"))?;
        let (mut recorded, earlier) = std::mem::take(&mut self.previous[role]);
        recorded.truncate(exchange.kept);
        recorded.extend(exchange.request);
        let unredacted = parts(request);
        let live: Vec<Part> = unredacted.iter().map(Part::as_stored).collect();
        let checked = shared_start(&earlier, &live).min(exchange.kept);
        for index in checked..recorded.len().max(live.len()) {
            self.compare(recorded.get(index), live.get(index))?;
        }
        let mut reply = exchange.reply;
        reply.calls.iter_mut().for_each(|call| self.drift.update_arguments(&mut call.arguments, ""));
        reply.text = match live.iter().find(|part| role == Role::Judge && part.kind == PartKind::Message) {
            Some(transcript) => self.drift.update_quotes(&reply.text, &transcript.text),
            None => self.drift.update_text(&reply.text),
        };
        hidden::restore(&mut reply, &exchange.hidden, &unredacted).map_err(|error| error.to_string())?;
        self.previous[role] = (recorded, live);
        Ok(reply)
    }

    fn compare(&mut self, recorded: Option<&Part>, live: Option<&Part>) -> Result<(), String> {
        if let Some((recorded, live)) = recorded.zip(live).filter(|(recorded, live)| recorded.kind == live.kind) {
            if matches!(live.kind, PartKind::Result | PartKind::Error) && recorded != live {
                let (recorded, live) = (view(recorded), view(live));
                self.masks.iter().for_each(|mask| self.drift.pair_all(mask.values(&recorded), mask.values(&live)));
            }
            if self.drift.explains(&recorded.text, &live.text) {
                return Ok(());
            }
        }
        let kinds = [recorded, live].map(|part| part.map(|part| part.kind));
        let (what, advice) = match kinds {
            _ if kinds.contains(&Some(PartKind::Tool)) => ("the server's tools differ", ""),
            [_, Some(PartKind::Result | PartKind::Error)] => {
                ("a tool result differs", "if this may change from run to run, name it under `mask`; otherwise ")
            }
            [_, Some(PartKind::System)] => ("the prompt or the server's instructions differ", ""),
            _ => ("a message differs", ""),
        };
        let show = |part: Option<&Part>| {
            part.map(|part| format!("{}{}", if part.kind == PartKind::Error { "Error: " } else { "" }, part.text))
                .unwrap_or_default()
        };
        let difference = text::diff(("recorded", &self.drift.update_text(&show(recorded))), ("live", &show(live)));
        Err(format!("{what} from the recording:\n{difference}\n{advice}{AGAIN}"))
    }

    pub fn check_finished(&self) -> Result<(), String> {
        match Role::ALL.into_iter().find(|role| !self.waiting[*role].is_empty()) {
            Some(role) => {
                Err(format!("the case ended before the recording did, which has more replies of the {role}; {AGAIN}"))
            }
            None => Ok(()),
        }
    }
}

/// What masks point into: the same `text` and `data` that assertions see.
fn view(part: &Part) -> Value {
    let data = part.data.clone().or_else(|| serde_json::from_str(&part.text).ok());
    json!({"text": part.text, "data": data})
}
