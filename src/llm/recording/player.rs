//! Answers model requests from a recording, for as long as its replies make sense.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::Value;

use super::change::{Change, Fit};
use super::comparer::Comparer;
use super::drift::Drift;
use super::error::{CassetteError, ReplayMismatch};
use super::file::{FORMAT_VERSION, ModelNames, ModelRecording, Part, PartKind, RecordedExchange, shared_start};
use super::{format_1, format_2, hidden};
use crate::llm::message::{Message, Reply};
use crate::llm::request::Request;
use crate::record::{Role, Roles, estimated_tokens};
use crate::util::json::Mask;
use crate::util::{files, secrets};

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Player {
    pub names: ModelNames,
    values: BTreeMap<String, Value>,
    waiting: Roles<VecDeque<RecordedExchange>>,
    previous: Roles<PreviousRequest>,
    comparer: Comparer,
    /// For each request so far, the tokens that it would take now.
    tokens: Roles<Vec<Option<u64>>>,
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
        let mut comparer = Comparer {
            format_version: recording.format_version,
            masks,
            ..Comparer::default()
        };
        comparer.fit.had_passed = recording.passed;
        for exchange in recording.exchanges {
            let called = exchange.reply.calls.iter().map(|call| call.name.clone());
            comparer.called_tools.extend(called);
            waiting[exchange.role].push_back(exchange);
        }
        Ok(Self {
            names: recording.names,
            values: recording.values,
            waiting,
            previous: Roles::default(),
            comparer,
            tokens: Roles::default(),
        })
    }

    pub fn format_version(&self) -> u32 {
        self.comparer.format_version
    }

    pub fn note_values(&mut self, live: &BTreeMap<String, Value>) {
        for (name, value) in live {
            if let Some(recorded) = self.values.get(name) {
                self.comparer
                    .drift
                    .pair_values(recorded, &secrets::redacted_json(value.clone()));
            }
        }
    }

    pub fn answer(&mut self, role: Role, request: Request) -> Result<Reply, ReplayMismatch> {
        let Some(exchange) = self.waiting[role].pop_front() else {
            self.comparer.fit.note(Change::NoReplyLeft(role));
            return Err(self.break_off());
        };
        for (recorded, live) in exchange.end_state.iter().zip(request.end_state()) {
            let [recorded, reply] = [recorded, &live.reply].map(|text| Part::new(PartKind::Result, text).redacted());
            self.comparer.compare_results(&live.step, &recorded, &reply);
        }
        // A verdict is about the recorded transcript, so it holds for no other.
        if role == Role::Judge && self.has_diverged() {
            self.note_lost_evidence(&exchange.reply);
            return Err(self.break_off());
        }
        let previous = std::mem::take(&mut self.previous[role]);
        let mut recorded = previous.recorded;
        recorded.truncate(exchange.kept);
        recorded.extend(exchange.request);

        let unredacted = self.parts_of(request, &recorded);
        let live: Vec<Part> = unredacted.iter().map(Part::redacted).collect();
        let sides = [
            Sections::of(&recorded, exchange.kept),
            Sections::of(&live, shared_start(&previous.live, &live)),
        ];
        self.compare(role, request, sides);
        let as_of_now = |tokens: u64| {
            tokens
                .saturating_add(size_in_tokens(&live))
                .saturating_sub(size_in_tokens(&recorded))
        };
        self.tokens[role].push(exchange.tokens.map(as_of_now));
        self.previous[role] = PreviousRequest { recorded, live };
        let can_play_on = role != Role::Judge && self.comparer.fit.changes.iter().all(Change::lets_play_on);
        if self.has_diverged() && !can_play_on {
            return Err(self.break_off());
        }

        let mut reply = exchange.reply;
        self.put_in_live_values(&mut reply, request);
        hidden::restore(&mut reply, &exchange.hidden, &unredacted)?;
        Ok(reply)
    }

    /// The recorded count, with an estimate for what has grown or shrunk in the requests since.
    pub fn tokens(&self, role: Role) -> Option<u64> {
        self.tokens[role]
            .iter()
            .try_fold(0, |sum: u64, tokens| Some(sum.saturating_add((*tokens)?)))
    }

    /// Whether the replies so far were given to other requests than the live ones.
    pub fn has_diverged(&self) -> bool {
        !self.comparer.fit.changes.is_empty()
    }

    /// A trial that `has_passed` should have used all of the recording.
    pub fn fit(&self, has_passed: bool) -> Fit {
        let mut fit = self.comparer.fit.clone();
        let unused = Role::ALL.into_iter().find(|role| !self.waiting[*role].is_empty());
        if has_passed && let Some(role) = unused {
            fit.note(Change::RepliesLeft(role));
        }
        fit
    }

    pub fn reject_pass_before_kinds(&mut self) {
        self.comparer.fit.note(Change::PassBeforeKinds);
        self.break_off();
    }

    fn break_off(&mut self) -> ReplayMismatch {
        self.comparer.fit.broke_off = true;
        ReplayMismatch::Stale
    }

    fn note_lost_evidence(&mut self, verdict: &Reply) {
        let Comparer {
            fit, spoilt_results, ..
        } = &mut self.comparer;
        // The error may be the due answer to a call that its tool no longer describes.
        let has_same_tools = fit
            .changes
            .iter()
            .all(|change| !matches!(change, Change::Tool { .. } | Change::ToolGone { .. }));
        let quoted = spoilt_results
            .iter()
            .find(|result| Drift::is_quoted(&result.recorded_text, &verdict.text));
        if let Some(result) = quoted
            && has_same_tools
            && fit.had_passed != Some(false)
        {
            fit.lost_evidence = Some(result.tool.clone());
        }
    }

    /// The live request as this recording's format would hold it.
    fn parts_of(&self, request: Request, recorded: &[Part]) -> Vec<Part> {
        if self.comparer.format_version >= 2 {
            return format_2::parts(request);
        }
        let recorded_prompt = recorded.first().map_or("", |part| &part.text);
        format_1::parts(request, recorded, |prompt| {
            self.comparer.drift.explains(recorded_prompt, &secrets::redact(prompt))
        })
    }

    fn compare(&mut self, role: Role, request: Request, [recorded, live]: [Sections; 2]) {
        let is_servers_prompt = request.system.kind.is_none();
        self.comparer
            .compare_openings(role, is_servers_prompt, recorded.opening, live.opening);

        let already_compared = recorded.repeated_messages.min(live.repeated_messages);
        let mut tools = called_tools(request);
        for index in 0..recorded.messages.len().max(live.messages.len()) {
            let before = recorded.messages.get(index);
            let now = live.messages.get(index);
            let tool = now.filter(|part| part.kind.is_tool_result()).and_then(|_| tools.next());
            if index < already_compared {
                continue;
            }
            match (tool, before, now) {
                (Some(tool), Some(before), Some(now)) if before.kind.is_tool_result() => {
                    self.comparer.compare_results(tool, before, now);
                }
                _ => self.comparer.compare_messages(role, before, now),
            }
        }
    }

    fn put_in_live_values(&self, reply: &mut Reply, request: Request) {
        for call in &mut reply.calls {
            self.comparer.drift.update_arguments(&mut call.arguments, "");
            self.comparer.renewed.update_arguments(&mut call.arguments, "");
        }
        reply.text = match request.messages.first() {
            Some(Message::Brief(brief)) => self
                .comparer
                .drift
                .update_quotes(&reply.text, &secrets::redact(&brief.text)),
            _ => self.comparer.drift.update_text(&reply.text),
        };
    }
}

fn size_in_tokens(parts: &[Part]) -> u64 {
    parts.iter().map(|part| estimated_tokens(&part.text) as u64).sum()
}

/// A request's parts, split where its messages begin.
struct Sections<'a> {
    opening: &'a [Part],
    messages: &'a [Part],
    /// How many of the messages the role's previous request had too.
    repeated_messages: usize,
}

impl<'a> Sections<'a> {
    fn of(parts: &'a [Part], repeated_parts: usize) -> Self {
        let length = parts
            .iter()
            .take_while(|part| part.kind.stands_before_messages())
            .count();
        let (opening, messages) = parts.split_at(length);
        Self {
            opening,
            messages,
            repeated_messages: repeated_parts.saturating_sub(length),
        }
    }
}

/// The tool of each result in the request, in order.
fn called_tools(request: Request<'_>) -> impl Iterator<Item = &str> {
    let replies = request.messages.iter().filter_map(|message| match message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    });
    replies.flat_map(|reply| &reply.calls).map(|call| call.name.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
            end_state: Vec::new(),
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
                Err(ReplayMismatch::Stale)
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
