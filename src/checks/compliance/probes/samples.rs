//! Which of a server's tools, resources and prompts are tried.

use serde_json::Value;

use crate::mcp::Tool;
use crate::mcp::verbatim::FOREIGN_ORIGIN;
use crate::util::json::sample::Sampler;

pub const MAX_TOOLS: usize = 10;
/// How many resources are read, and how many prompts are got.
const MAX_OTHERS: usize = 5;

pub fn sample_arguments(tool: &Tool) -> Value {
    Sampler::new(tool.input_schema(), FOREIGN_ORIGIN).arguments()
}

/// More rules can be judged on a tool that has an output schema, but the others get half of the places.
/// Tasks are slow, so the tools that require one come last.
pub fn sample_of_tools(callable: Vec<Tool>) -> Vec<Tool> {
    let (with_task, plain): (Vec<Tool>, Vec<Tool>) = callable.into_iter().partition(Tool::requires_task);
    let (mut sample, without_schema): (Vec<Tool>, Vec<Tool>) = plain
        .into_iter()
        .partition(|tool| tool.definition.get("outputSchema").is_some());
    let more_with_schema = sample.split_off(sample.len().min(MAX_TOOLS / 2));
    sample.extend(without_schema);
    sample.extend(more_with_schema);
    sample.extend(with_task);
    sample.truncate(MAX_TOOLS);
    sample
}

/// A few items, spread from the first to the last.
pub fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let count = items.len().min(MAX_OTHERS);
    (0..count).map(move |step| &items[step * (items.len() - 1) / (count - 1).max(1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_has_both_ends_and_no_item_twice() {
        let of = |count| spread(&Vec::from_iter(0..count)).copied().collect::<Vec<i32>>();
        assert!(of(0).is_empty());
        assert_eq!(of(1), [0]);
        assert_eq!(of(3), [0, 1, 2]);
        assert_eq!(of(101), [0, 25, 50, 75, 100]);
    }
}
