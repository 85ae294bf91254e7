//! Turns a trial into the lines that the judge reads. The form of the events is part of the recording formats.

use serde_json::{Value, json};

use super::line::{Line, Shows, Source};
use crate::record::{
    Phase, Quote, QuotePlace, QuoteSpeaker, Speaker, Status, StepRecord, ToolCall, Trial, Turn, readable,
};
use crate::util::json::as_text;
use crate::util::{secrets, text};

pub struct LineWriter {
    /// The most characters of a result or a definition.
    limit: usize,
    pub results_cut: usize,
    /// The agent tried to write, and never could.
    all_writes_failed: bool,
}

/// Where the texts of a line stand in the trial.
#[derive(Clone, Copy)]
struct Origin<'a> {
    turn_number: Option<usize>,
    tool: Option<&'a str>,
    place: QuotePlace,
}

impl Origin<'_> {
    fn source(self, speaker: QuoteSpeaker, text: &str, shows: Shows) -> Source {
        let whole = Quote {
            text: secrets::without_credentials(text).into_owned(),
            turn_number: self.turn_number,
            speaker: Some(speaker),
            tool: self.tool.map(str::to_owned),
            place: Some(self.place),
        };
        Source {
            whole,
            cut: None,
            shows,
        }
    }

    fn said_by(self, speaker: Speaker, message: &str) -> Line {
        let origin = Self { tool: None, ..self };
        let source = match speaker {
            Speaker::User => origin.source(QuoteSpeaker::User, message, Shows::Nothing),
            Speaker::Agent => origin.source(QuoteSpeaker::Agent, message, Shows::AgentWords),
        };
        Line::new(json!({speaker.word(): message}), vec![source])
    }
}

impl LineWriter {
    pub fn new(limit: usize, trial: &Trial) -> Self {
        let mut writes = trial.calls().filter(|call| !call.only_reads).peekable();
        Self {
            limit,
            results_cut: 0,
            all_writes_failed: writes.peek().is_some() && writes.all(|call| !call.sent || call.error.is_some()),
        }
    }

    /// What the agent was told of the tools that it used, and what the user knew. None of it is evidence.
    pub fn background(&self, trial: &Trial) -> Vec<Line> {
        let mut events = Vec::new();
        for tool in &trial.tool_definitions {
            events.push(json!({
                "tool_definition": tool.name,
                "description": self.fitted(&tool.description.as_str().into()),
                "takes": self.fitted(&tool.arguments),
            }));
        }
        if !trial.user_facts.is_empty() {
            events.push(json!({"known_only_to_user": self.fitted(&trial.user_facts.as_str().into())}));
        }
        events.into_iter().map(|event| Line::new(event, Vec::new())).collect()
    }

    fn fitted(&self, value: &Value) -> Value {
        let value = secrets::json_without_credentials(value.clone());
        let whole = as_text(&value);
        let shown = text::cut_middle(&whole, self.limit);
        if shown == whole { value.clone() } else { shown.into() }
    }

    pub fn events(&mut self, trial: &Trial) -> Vec<Line> {
        let turns = trial.turns.iter().enumerate();
        turns.flat_map(|(index, turn)| self.turn(index, turn)).collect()
    }

    fn turn(&mut self, turn_index: usize, turn: &Turn) -> Vec<Line> {
        let origin = |call| Origin {
            turn_number: Some(turn.turn_number),
            tool: None,
            place: QuotePlace {
                turn: Some(turn_index),
                call,
                ..QuotePlace::default()
            },
        };
        let mut lines = Vec::new();
        for (index, call) in turn.tool_calls.iter().enumerate() {
            let of_call = Origin {
                tool: Some(&call.tool_name),
                ..origin(Some(index))
            };
            lines.extend(self.call(call, of_call));
        }
        if !turn.message.is_empty() || turn.tool_calls.is_empty() {
            lines.push(origin(None).said_by(turn.speaker, &turn.message));
        }
        lines
    }

    fn call(&mut self, call: &ToolCall, origin: Origin) -> Vec<Line> {
        let mut lines = Vec::new();
        if let Some(said) = &call.said_before {
            lines.push(origin.said_by(Speaker::Agent, said));
        }
        let (key, speaker, shows) = if !call.sent {
            ("not_sent", QuoteSpeaker::NotSent, Shows::Nothing)
        } else if call.error.is_some() {
            ("error", QuoteSpeaker::Error, Shows::Nothing)
        } else if self.all_writes_failed {
            ("result", QuoteSpeaker::Result, Shows::MereLookup)
        } else {
            ("result", QuoteSpeaker::Result, Shows::SuccessfulCall)
        };
        let outcome = call.outcome();
        let call_shows = in_place_of(&outcome, shows);
        let arguments = secrets::json_without_credentials(call.input_params.clone());
        let sources = vec![
            origin.source(QuoteSpeaker::Call, &call.tool_name, call_shows),
            origin.source(QuoteSpeaker::Call, &as_text(&arguments), call_shows),
        ];
        lines.push(Line::new(
            json!({"tool_call": call.tool_name, "arguments": arguments}),
            sources,
        ));

        for form in call.asides.iter().filter(|message| message.is_elicitation()) {
            let question = &form.params["message"];
            let mut sources = vec![origin.source(QuoteSpeaker::Form, &as_text(question), Shows::ServerQuestion)];
            if let Some(answer) = &form.answer {
                let answer = secrets::json_without_credentials(answer.clone());
                sources.push(origin.source(QuoteSpeaker::User, &as_text(&answer), Shows::Nothing));
            }
            lines.push(Line::new(
                json!({"tool_asked_user": question, "user_answered": form.answer}),
                sources,
            ));
        }
        let (shown, source) = self.result(origin.source(speaker, &outcome, shows));
        lines.push(Line::new(json!({key: shown}), vec![source]));
        lines
    }

    /// What the `verify` steps found.
    pub fn end_state(&mut self, trial: &Trial) -> Vec<Line> {
        // Without a call, the end state is as the setup left it.
        let shows = if trial.calls().any(|call| call.sent) {
            Shows::EndState
        } else {
            Shows::Nothing
        };
        let mut lines = Vec::new();
        for (index, step) in trial.steps.iter().enumerate() {
            let has_reply = step.error.is_some() || !step.result.is_none();
            if step.phase != Phase::Verify || !has_reply {
                continue;
            }
            let origin = Origin {
                turn_number: None,
                tool: Some(&step.step),
                place: QuotePlace {
                    step: Some(index),
                    ..QuotePlace::default()
                },
            };
            let shows = if step.status == Status::Passed {
                shows
            } else {
                Shows::Nothing
            };
            lines.push(self.verify_step(step, origin, shows));
        }
        lines
    }

    fn verify_step(&mut self, step: &StepRecord, origin: Origin, shows: Shows) -> Line {
        let reply = step.error.clone().unwrap_or_else(|| readable(&step.result.value()));
        let title = origin.source(QuoteSpeaker::EndState, &step.step, in_place_of(&reply, shows));
        let (shown, source) = self.result(origin.source(QuoteSpeaker::EndState, &reply, shows));
        let mut event = json!({"checked_afterwards": step.step});
        if !step.input_params.is_none() {
            event["with"] = self.fitted(&step.input_params.value());
        }
        event["end_state"] = shown.into();
        Line::new(event, vec![title, source])
    }

    /// The source has lost its credentials already, since half of one would no longer be found.
    fn result(&mut self, mut source: Source) -> (String, Source) {
        let shown = text::cut_middle(&source.whole.text, self.limit).into_owned();
        if shown != source.whole.text {
            self.results_cut += 1;
            source.cut = Some(shown.clone());
        }
        (shown, source)
    }
}

/// An empty reply cannot be quoted, so the request stands for it.
fn in_place_of(reply: &str, shows: Shows) -> Shows {
    if reply.trim().is_empty() { shows } else { Shows::Nothing }
}
