//! Fills in the facts that the first release stored only as English. Nothing else reads such words back.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::action::ActionKind;
use super::case_result::CaseResult;
use super::status::Status;
use super::step::StepRecord;
use super::turn::ToolCall;

/// Gives a type with `#[serde(remote = "Self")]` its traits, so that each value that is read passes through `$upgrade`.
macro_rules! upgrade_on_read {
    ($type:ty, $upgrade:ident) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut value = Self::deserialize(deserializer)?;
                $upgrade(&mut value);
                Ok(value)
            }
        }
    };
}

upgrade_on_read!(CaseResult, add_cut_off);
upgrade_on_read!(StepRecord, add_kind);
upgrade_on_read!(ToolCall, add_rpc_error);

fn add_cut_off(result: &mut CaseResult) {
    if result.cut_off.is_some() || result.status != Status::Skipped {
        return;
    }
    let says_so = |message: &str| {
        matches!(
            message.lines().next(),
            Some("interrupted" | "not run, because of --fail-fast")
        )
    };
    result.cut_off = Some(says_so(&result.message) || result.trials.iter().any(|trial| says_so(&trial.message)));
}

fn add_kind(step: &mut StepRecord) {
    if step.kind.is_some() {
        return;
    }
    // A request with a name of its own had its action stored beside it. Other named steps had only their name.
    let described = step.action.as_ref().unwrap_or(&step.step);
    let (word, subject) = described.split_once(' ').unwrap_or_default();
    let ran_command = step.result.value().get("exit_code").is_some() && step.input_params.is_none();
    step.kind = if ran_command {
        Some(ActionKind::Run)
    } else {
        word.parse().ok()
    };
    if step.kind.is_some_and(ActionKind::has_subject) {
        step.subject = subject.to_owned();
    }
}

fn add_rpc_error(call: &mut ToolCall) {
    if call.rpc_error.is_some() || call.result.is_some() {
        return;
    }
    let worded = call
        .error
        .as_deref()
        .and_then(|error| error.strip_prefix("JSON-RPC error "));
    if let Some((code, message)) = worded.and_then(|worded| worded.split_once(": "))
        && let Ok(code) = code.parse::<i64>()
    {
        call.rpc_error = Some(json!({"code": code, "message": message}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T: serde::de::DeserializeOwned>(stored: serde_json::Value) -> T {
        serde_json::from_str(&stored.to_string()).unwrap()
    }

    #[test]
    fn a_step_gets_its_kind() {
        let named: StepRecord = read(json!({"step": "read it back", "action": "call get_order"}));
        assert_eq!(named.action(), Some((ActionKind::Call, "get_order")));
        let command: StepRecord = read(json!({"step": "read the log", "result": {"exit_code": 0}}));
        assert_eq!(command.kind, Some(ActionKind::Run));
    }

    #[test]
    fn only_the_runs_own_words_mean_cut_off() {
        let skipped = |message: &str| read::<CaseResult>(json!({"status": "skipped", "message": message}));
        assert!(skipped("interrupted").was_cut_off());
        assert!(!skipped("interrupted by the move to v2").was_cut_off());
    }

    #[test]
    fn a_call_gets_its_error_code() {
        let call: ToolCall = read(json!({"error": "JSON-RPC error -32602: Bad: id"}));
        assert_eq!(call.rpc_error, Some(json!({"code": -32602, "message": "Bad: id"})));
    }
}
