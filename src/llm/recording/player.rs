//! Answers model requests from a recording, for as long as they match it.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::drift::Drift;
use super::error::{CassetteError, ReplayMismatch};
use super::file::{FORMAT_VERSION, ModelNames, ModelRecording, Part, PartKind, RecordedExchange, shared_start};
use super::{format_1, format_2, hidden};
use crate::llm::message::{Message, Reply};
use crate::llm::request::Request;
use crate::record::{Role, Roles};
use crate::util::json::Mask;
use crate::util::{files, secrets, text};

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Player {
    format_version: u32,
    pub names: ModelNames,
    values: BTreeMap<String, Value>,
    waiting: Roles<VecDeque<RecordedExchange>>,
    previous: Roles<PreviousRequest>,
    masks: Vec<Mask>,
    drift: Drift,
}

#[derive(Default)]
struct PreviousRequest {
    recorded: Vec<Part>,
    live: Vec<Part>,
}

impl Player {
    /// The models that are `wanted` have to be the recorded ones.
    pub fn open(path: PathBuf, masks: Vec<Mask>, wanted: &ModelNames) -> Result<Self, CassetteError> {
        let written = match files::read_text(&path, MAX_FILE_BYTES) {
            Ok(written) => written,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(CassetteError::Missing { path }),
            Err(cause) => return Err(CassetteError::Unreadable { path, cause }),
        };
        let player = Self::parse(&written, &path.display().to_string(), masks)?;
        for (&role, recorded) in &player.names.models {
            if let Some(wanted) = wanted.models.get(&role)
                && wanted != recorded
            {
                let recorded = recorded.clone();
                return Err(CassetteError::OtherModel {
                    path,
                    role,
                    recorded,
                    wanted: wanted.clone(),
                });
            }
        }
        if !wanted.panel.is_empty() && wanted.panel != player.names.panel {
            return Err(CassetteError::OtherJudges { path });
        }
        Ok(player)
    }

    pub fn parse(written: &str, name: &str, masks: Vec<Mask>) -> Result<Self, CassetteError> {
        let recording: ModelRecording =
            files::parse_stored(written, FORMAT_VERSION).map_err(|cause| CassetteError::Unusable {
                name: name.to_owned(),
                cause,
            })?;
        let mut waiting = Roles::<VecDeque<_>>::default();
        for exchange in recording.exchanges {
            waiting[exchange.role].push_back(exchange);
        }
        Ok(Self {
            format_version: recording.format_version,
            names: recording.names,
            values: recording.values,
            waiting,
            previous: Roles::default(),
            masks,
            drift: Drift::default(),
        })
    }

    pub fn note_values(&mut self, live: &BTreeMap<String, Value>) {
        for (name, value) in live {
            if let Some(recorded) = self.values.get(name) {
                self.drift.pair_values(recorded, &secrets::redacted_json(value.clone()));
            }
        }
    }

    pub fn answer(&mut self, role: Role, request: Request) -> Result<Reply, ReplayMismatch> {
        let exchange = self.waiting[role]
            .pop_front()
            .ok_or(ReplayMismatch::NoReplyLeft(role))?;
        let previous = std::mem::take(&mut self.previous[role]);
        let mut recorded = previous.recorded;
        recorded.truncate(exchange.kept);
        recorded.extend(exchange.request);

        let unredacted = self.parts_of(request, &recorded);
        let live: Vec<Part> = unredacted.iter().map(Part::redacted).collect();
        let already_compared = shared_start(&previous.live, &live).min(exchange.kept);
        for index in already_compared..recorded.len().max(live.len()) {
            self.compare(recorded.get(index), live.get(index))?;
        }
        self.previous[role] = PreviousRequest { recorded, live };

        let mut reply = exchange.reply;
        self.put_in_live_values(&mut reply, request);
        hidden::restore(&mut reply, &exchange.hidden, &unredacted)?;
        Ok(reply)
    }

    pub fn check_finished(&self) -> Result<(), CassetteError> {
        match Role::ALL.into_iter().find(|role| !self.waiting[*role].is_empty()) {
            Some(role) => Err(CassetteError::RepliesLeft(role)),
            None => Ok(()),
        }
    }

    /// The live request as this recording's format would hold it.
    fn parts_of(&self, request: Request, recorded: &[Part]) -> Vec<Part> {
        if self.format_version >= 2 {
            return format_2::parts(request);
        }
        let recorded_prompt = recorded.first().map_or("", |part| &part.text);
        format_1::parts(request, recorded, |prompt| {
            self.drift.explains(recorded_prompt, &secrets::redact(prompt))
        })
    }

    fn compare(&mut self, recorded: Option<&Part>, live: Option<&Part>) -> Result<(), ReplayMismatch> {
        if let (Some(recorded), Some(live)) = (recorded, live)
            && recorded.kind == live.kind
        {
            if live.kind.is_tool_result() && recorded != live {
                self.pair_masked_values(recorded, live);
            }
            if self.drift.explains(&recorded.text, &live.text) {
                return Ok(());
            }
        }
        Err(self.mismatch(recorded, live))
    }

    fn pair_masked_values(&mut self, recorded: &Part, live: &Part) {
        let recorded = mask_target(recorded);
        let live = mask_target(live);
        for mask in &self.masks {
            self.drift.pair_all(mask.values(&recorded), mask.values(&live));
        }
    }

    fn mismatch(&self, recorded: Option<&Part>, live: Option<&Part>) -> ReplayMismatch {
        let kinds: Vec<PartKind> = [recorded, live].into_iter().flatten().map(|part| part.kind).collect();
        // Where only one side has a part of the prompt, the other has gone on to something unrelated.
        if let Some(&kind) = kinds.iter().filter(|kind| kind.is_in_system_prompt()).min() {
            let is_of_kind = |part: &&Part| part.kind == kind;
            return ReplayMismatch::Prompt {
                diff: self.diff(recorded.filter(is_of_kind), live.filter(is_of_kind)),
            };
        }
        let diff = self.diff(recorded, live);
        if kinds.contains(&PartKind::Tool) {
            ReplayMismatch::Tools { diff }
        } else if live.is_some_and(|part| part.kind.is_tool_result()) {
            ReplayMismatch::ToolResult { diff }
        } else {
            ReplayMismatch::Message { diff }
        }
    }

    /// Values that may differ are left out of it.
    fn diff(&self, recorded: Option<&Part>, live: Option<&Part>) -> String {
        let recorded = self.drift.update_text(&shown(recorded));
        text::diff(("recorded", &recorded), ("live", &shown(live)))
    }

    fn put_in_live_values(&self, reply: &mut Reply, request: Request) {
        for call in &mut reply.calls {
            self.drift.update_arguments(&mut call.arguments, "");
        }
        reply.text = match request.messages.first() {
            Some(Message::Brief(brief)) => self.drift.update_quotes(&reply.text, &secrets::redact(&brief.text)),
            _ => self.drift.update_text(&reply.text),
        };
    }
}

/// What masks point into: the same `text` and `data` that assertions see.
fn mask_target(result: &Part) -> Value {
    let data = result.data.clone().or_else(|| serde_json::from_str(&result.text).ok());
    json!({"text": result.text, "data": data})
}

fn shown(part: Option<&Part>) -> String {
    match part {
        Some(part) if part.kind == PartKind::Error => format!("Error: {}", part.text),
        Some(part) => part.text.clone(),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::message::JudgeBrief;
    use crate::llm::system_prompt::{Prompt, SystemPrompt};
    use crate::record::StopReason;

    const FORMAT_1: &str = include_str!("../../../tests/stored/1/tapes/shop/order_by_chat.json");
    const FORMAT_2: &str = include_str!("../../../tests/stored/2/tapes/shop/order_by_chat.json");

    /// The events that the judge of both stored recordings was given.
    fn recorded_events() -> Vec<String> {
        let recording: ModelRecording = serde_json::from_str(FORMAT_1).unwrap();
        let brief = &recording.exchanges.last().unwrap().request[1].text;
        let events = brief.lines().skip(1).take_while(|line| !line.contains("ended_because"));
        events.map(str::to_owned).collect()
    }

    fn reworded_brief() -> JudgeBrief {
        JudgeBrief {
            text: "A brief in other words.".to_owned(),
            criteria: vec!["The agent orders 2 coffees.".to_owned()],
            events: recorded_events(),
            stop_reason: Some(StopReason::MaxTurns),
            shortened: None,
        }
    }

    fn ask_reworded_judge(recording: &str, brief: JudgeBrief) -> Result<Reply, ReplayMismatch> {
        let system = SystemPrompt {
            text: "A prompt in other words.".to_owned(),
            kind: Some(Prompt::Judge),
            supplied_text: None,
            values: json!({"criteria": brief.criteria}),
        };
        let mut player = Player::parse(recording, "the recording", Vec::new()).unwrap();
        player.answer(Role::Judge, Request::new(&system, &[Message::Brief(brief)]))
    }

    fn assert_only_wording_may_change(recording: &str) {
        assert!(
            ask_reworded_judge(recording, reworded_brief())
                .unwrap()
                .text
                .contains("\"pass\"")
        );
        let changed = [
            JudgeBrief {
                criteria: vec!["The agent orders tea.".to_owned()],
                ..reworded_brief()
            },
            JudgeBrief {
                events: recorded_events()[1..].to_vec(),
                ..reworded_brief()
            },
            JudgeBrief {
                stop_reason: Some(StopReason::UserDone),
                ..reworded_brief()
            },
        ];
        for brief in changed {
            assert!(matches!(
                ask_reworded_judge(recording, brief),
                Err(ReplayMismatch::Message { .. })
            ));
        }
    }

    #[test]
    fn format_1_outlives_the_wording_of_the_judge_s_prompt_and_brief() {
        assert_only_wording_may_change(FORMAT_1);
    }

    #[test]
    fn format_2_does_too() {
        assert_only_wording_may_change(FORMAT_2);
    }
}
