//! The checks that limit what else an agent does: `only`, `no_repeats` and `max_calls`.

use super::display::show;
use super::made_call::{MadeCall, ensure};
use crate::record::{Basis, Cause, CauseKind, Check, Classification, Failure, ToolCall};
use crate::util::text;

/// A check, and if it failed the call that broke it.
pub type Limited = (Check, Option<Cause>);

/// A write counts if it succeeded or if only our guard stopped it. One that the server refused has changed nothing.
pub fn check_only(
    calls: &[MadeCall],
    is_allowed: impl Fn(&ToolCall) -> bool,
    classify: &dyn Fn(&ToolCall) -> Option<Classification>,
    at: &str,
) -> Limited {
    let counts = |call: &ToolCall| !call.only_reads && (call.error.is_none() || call.held_back.is_some());
    let is_guessed = |call: &ToolCall| classify(call).is_some_and(|class| class.basis == Basis::NoSign);
    let others = || calls.iter().filter(|made| counts(made.call) && !is_allowed(made.call));
    let write = others().find(|made| !is_guessed(made.call));
    let outcome = match (write, others().next()) {
        (Some(made), _) => {
            let otherwise = format!(
                "the agent called {}, a write that `only` does not allow",
                describe(made)
            );
            ensure(false, otherwise, calls)
        }
        (None, Some(made)) => Err(Failure::error(format!(
            "`only` cannot tell whether `{tool}` writes; if it does not, give it `readOnlyHint`, or add \
             `tools: {{read_only: [{tool}]}}` to the server's file; if it does, give it `readOnlyHint: false`",
            tool = text::excerpt(&made.call.tool_name, 100)
        ))),
        (None, None) => Ok(()),
    };
    let misstep = write.map(|made| made.cause(CauseKind::UnexpectedWrite, &made.call.input_params.to_string()));
    (Check::new("makes no other write".to_owned(), at, outcome), misstep)
}

pub fn check_no_repeats(calls: &[MadeCall], at: &str) -> Limited {
    let repeat = (0..calls.len()).find_map(|index| Some((&calls[index], repeated(calls, index)?)));
    let outcome = repeat.map_or(Ok(()), |(made, _)| {
        ensure(
            false,
            format!("the agent repeated its call of {}", describe(made)),
            calls,
        )
    });
    let misstep = repeat.map(|(made, earlier)| {
        let detail = format!("it had already got: {}", earlier.outcome());
        made.cause(CauseKind::RepeatedCall, &detail)
    });
    (Check::new("repeats no call".to_owned(), at, outcome), misstep)
}

/// The earlier call that the one at `index` repeats. After a write, a read or a refused call may turn out otherwise.
fn repeated<'a>(calls: &[MadeCall<'a>], index: usize) -> Option<&'a ToolCall> {
    let earlier = calls[..index]
        .iter()
        .rposition(|earlier| earlier.call.is_same_request_as(calls[index].call))?;
    let has_changed = calls[earlier + 1..index].iter().any(MadeCall::is_successful_write);
    (calls[earlier].is_successful_write() || !has_changed).then_some(calls[earlier].call)
}

pub fn check_max_calls(calls: &[MadeCall], max_calls: usize, at: &str) -> Limited {
    let made = text::count(calls.len(), "call");
    let too_many = format!("the agent made {made}, and `max_calls` is {max_calls}");
    let outcome = ensure(calls.len() <= max_calls, too_many, calls);
    let assertion = format!("makes at most {}", text::count(max_calls, "call"));
    let misstep = calls
        .get(max_calls)
        .map(|made| made.cause(CauseKind::UnmetExpectation, "it is beyond `max_calls`"));
    (Check::new(assertion, at, outcome), misstep)
}

fn describe(made: &MadeCall) -> String {
    format!(
        "`{}` with {}",
        text::excerpt(&made.call.tool_name, 100),
        show(&made.call.input_params)
    )
}
