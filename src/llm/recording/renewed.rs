//! Finds the ids of a recorded result for which the live one has others, where no mask names them.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffOp};

use super::drift::Drift;

const TIME_LIMIT: Duration = Duration::from_millis(200);

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(?:[-.]\w+)*").expect("a fixed pattern"));

/// Pairs each word with a digit with the one that has taken its place. The word before it serves as its key.
pub fn pair(drift: &mut Drift, recorded: &str, live: &str) {
    let recorded = words(recorded);
    let live = words(live);
    let deadline = Some(Instant::now() + TIME_LIMIT);
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &recorded, &live, deadline) {
        if !matches!(operation, DiffOp::Replace { old_len, new_len, .. } if old_len == new_len) {
            continue;
        }
        for (before, now) in operation.old_range().zip(operation.new_range()) {
            if recorded[before].contains(|c: char| c.is_ascii_digit()) {
                let key = before.checked_sub(1).map(|index| recorded[index].to_owned());
                drift.pair(key, recorded[before].to_owned(), live[now].to_owned());
            }
        }
    }
}

fn words(text: &str) -> Vec<&str> {
    WORD.find_iter(text).map(|word| word.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_id_is_followed_and_a_state_is_not(old in "T-[0-9]{4}", new in "T-[a-f][0-9a-f]{5}") {
            let mut drift = Drift::default();
            pair(&mut drift, &format!("Made ticket {old}, which is open."), &format!("Made ticket {new}, which is new."));
            let mut arguments = json!({"id": old, "state": "open"});
            drift.update_arguments(&mut arguments, "");
            prop_assert_eq!(arguments, json!({"id": new, "state": "open"}));
        }
    }
}
