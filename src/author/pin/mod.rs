//! Makes a suite of steps out of a stored conversation.

mod steps;

use serde_json::{Map, Value, json};
pub use steps::Pinner;

use crate::record::{ActionKind, CaseResult, Phase, Run, Speaker, StepRecord, ToolCall, Trial};
use crate::suite;
use crate::suite::file::{UNIQUE, Variables, escaped_json, literal_text};
use crate::suite::{Suite, demo};
use crate::util::json::Mask;
use crate::util::secrets;

const KEPT_OF_SUITE: &str = "server servers auth_required environments default_environment redact isolation lock timeout_seconds services setup teardown";
const KEPT_BEFORE_STEPS: &str = "tags lock timeout_seconds identity headers user_context services setup";
const KEPT_AFTER_STEPS: &str = "verify teardown";

/// The case and its suite as their file has them now.
#[derive(Default)]
struct Original {
    suite: Value,
    case: Value,
    row: Map<String, Value>,
    masks: Vec<Mask>,
}

fn kept(written: &Value, keys: &str) -> Map<String, Value> {
    let own = |key: &str| {
        written
            .as_object()?
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(key))
            .map(|(_, value)| (key.to_owned(), value.clone()))
    };
    keys.split(' ').filter_map(own).collect()
}

impl Original {
    fn find(run: &Run, entry: &CaseResult) -> Option<Self> {
        let path = run.suite_path(&entry.suite_id)?;
        let source = suite::find_suites(path)
            .ok()
            .and_then(|mut all| all.pop())
            .or_else(|| (entry.suite_id == demo::ID).then(demo::suite))?;
        let read = Suite::read(&source, &Variables::lenient(Default::default()), None).ok()?;
        let index = read.cases.iter().position(|case| case.id == entry.test_id)?;
        // The rows of one `each` share their definition.
        let place = read.cases[..=index].chunk_by(|a, b| a.definition == b.definition).count() - 1;
        let suite = source.literal()?;
        let cases = kept(&suite, "test_cases").into_values().next()?;
        let (case, read) = (cases.get(place).unwrap_or(&cases).clone(), &read.cases[index]);
        Some(Self { suite, case, row: read.row.clone().into_iter().collect(), masks: read.common.masks.clone() })
    }
}

fn as_call(step: &StepRecord) -> Option<ToolCall> {
    let (ActionKind::Call, tool) = step.action()? else { return None };
    let result = Some(step.result.value()).filter(|result| !result.is_null());
    Some(ToolCall {
        tool_name: tool.to_owned(),
        input_params: step.input_params.value(),
        result,
        ..ToolCall::default()
    })
}

pub struct Pinned {
    pub head: Map<String, Value>,
    pub case: Value,
    pub notes: Vec<String>,
}

pub fn pin(run: &Run, entry: &CaseResult, trial: &Trial, more_masks: &[Mask]) -> Result<Pinned, String> {
    if !trial.calls().any(|call| call.sent) {
        return Err(format!("the agent sent no call in `{}`, so there is nothing to pin", entry.test_id));
    }
    let (found, mut notes) = (Original::find(run, entry), Vec::new());
    let setup: Vec<ToolCall> =
        trial.steps.iter().filter(|step| step.phase == Phase::Setup && found.is_none()).filter_map(as_call).collect();
    notes.extend(found.is_none().then(|| {
        "The case is no longer in its suite's file, so of its fixtures only the calls of `setup` are kept.".to_owned()
    }));
    let original = found.unwrap_or_default();
    let (mut head, mut case) = (
        kept(&original.suite, KEPT_OF_SUITE),
        Map::from_iter([("test_id".to_owned(), literal_text(&entry.test_id).into())]),
    );
    case.extend(
        (!original.row.is_empty()).then(|| ("each".to_owned(), json!([escaped_json(original.row.clone().into())]))),
    );
    case.extend(kept(&original.case, KEPT_BEFORE_STEPS));
    let script = kept(&original.case, "steps")
        .into_values()
        .next()
        .and_then(|steps| steps.as_array().cloned())
        .unwrap_or_default();

    let fixtures = json!([head, case, script]).to_string();
    let is_declared = |name: &String| {
        name == UNIQUE
            || !original.row.contains_key(name) && fixtures.contains(&format!("\"{}\":", name.trim_end_matches("_url")))
    };
    let known = trial.values.as_object().cloned().unwrap_or_default().into_iter().filter(|(name, _)| is_declared(name));
    let masks = [&original.masks[..], more_masks].concat();
    let mut pinner = Pinner::new(&masks, known);
    let has_servers = head.contains_key("servers");
    setup
        .iter()
        .chain(trial.calls().filter(|call| call.sent))
        .for_each(|call| pinner.add(call, call.server_name.as_deref().filter(|_| has_servers)));

    // Each `say` of a script gives way to the calls that it led to.
    let (mut made, mut steps) = (pinner.steps().into_iter(), Vec::new());
    let mut replies = trial.turns.iter().filter(|turn| turn.speaker == Speaker::Agent);
    for step in script {
        match kept(&step, "say").is_empty() {
            true => steps.push(step),
            false => steps.extend(
                made.by_ref()
                    .take(replies.next().map_or(0, |turn| turn.tool_calls.iter().filter(|call| call.sent).count())),
            ),
        }
    }
    case.insert("steps".to_owned(), steps.into_iter().chain(made).collect());
    case.extend(kept(&original.case, KEPT_AFTER_STEPS));
    if let Some(server) = run.server_argument.as_ref().filter(|_| !has_servers) {
        head.shift_insert(0, "server".to_owned(), server.as_str().into());
    }
    notes.extend(pinner.notes());
    Ok(Pinned { head, case: secrets::redacted_json(case.into()), notes })
}
