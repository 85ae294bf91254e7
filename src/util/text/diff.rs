//! A short diff of two texts, for messages.

use std::time::Duration;

use similar::TextDiff;

use crate::util::secrets;

const MAX_LINES: usize = 40;
const CONTEXT_LINES: usize = 2;
/// The bytes shown of a long line, and how many of them come before the first difference.
const WINDOW: usize = 180;
const LEAD: usize = 60;

/// The lines in which two named texts differ, with a little of what surrounds them.
pub fn diff((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    let old = secrets::redact(old);
    let new = secrets::redact(new);
    let column = column_of_first_difference(&old, &new);
    let differences = TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(&*old, &*new);
    let groups = differences.grouped_ops(CONTEXT_LINES);
    let mut changes = groups
        .iter()
        .flatten()
        .flat_map(|operation| differences.iter_changes(operation));

    let mut lines = vec![format!("--- {old_name}"), format!("+++ {new_name}")];
    for change in changes.by_ref().take(MAX_LINES) {
        lines.push(format!(
            "{} {}",
            change.tag(),
            window(change.value().trim_end_matches('\n'), column)
        ));
    }
    if changes.next().is_some() {
        lines.push("  …".to_owned());
    }
    lines.join("\n")
}

fn column_of_first_difference(old: &str, new: &str) -> usize {
    let common = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    old.as_bytes()[..common]
        .iter()
        .rev()
        .take_while(|byte| **byte != b'\n')
        .count()
}

/// A long line is shown from just before `column`.
fn window(line: &str, column: usize) -> String {
    if line.len() <= WINDOW {
        return line.to_owned();
    }
    let start = line.floor_char_boundary(column.saturating_sub(LEAD).min(line.len() - LEAD));
    let end = line.floor_char_boundary(start + WINDOW);
    let before = if start > 0 { "…" } else { "" };
    let after = if end < line.len() { "…" } else { "" };
    format!("{before}{}{after}", &line[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_shown_around_its_difference() {
        let line = |middle: &str| format!("{}{middle}{}", "a".repeat(500), "z".repeat(500));
        let shown = |middle: &str| format!("…{}{middle}{}…", "a".repeat(60), "z".repeat(119));
        let expected = format!("--- old\n+++ new\n- {}\n+ {}", shown("1"), shown("2"));
        assert_eq!(diff(("old", &line("1")), ("new", &line("2"))), expected);
    }
}
