//! "Did you mean" for names.

use std::collections::HashSet;

/// On a scale on which 1 is the same word.
const LEAST_LIKENESS: f64 = 0.6;
const LONGEST_WORD: usize = 200;

/// The candidate that `word` is most likely a misspelling of. Of equally likely ones, the first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let mut best = None;
    let mut best_likeness = 0.0;
    for candidate in candidates {
        let likeness = likeness(&word, &candidate.to_lowercase());
        if likeness >= LEAST_LIKENESS && likeness > best_likeness {
            best = Some(candidate);
            best_likeness = likeness;
        }
    }
    best
}

/// A word that holds the other is just alike enough, however much longer it is.
fn likeness(word: &str, other: &str) -> f64 {
    let by_edits = strsim::normalized_damerau_levenshtein(word, other);
    let is_contained = word.len().min(other.len()) >= 4 && (other.contains(word) || word.contains(other));
    if is_contained {
        by_edits.max(LEAST_LIKENESS)
    } else {
        by_edits
    }
}

/// The known name that `word` is almost surely a misspelling of. A word that is known is none.
pub fn meant<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let known: Vec<&str> = known.into_iter().collect();
    if word.len() <= 2 || known.contains(&word) {
        return None;
    }
    nearest(word, known).filter(|near| strsim::damerau_levenshtein(near, word) <= 2)
}

/// Advice for a name that is not among `known`: the nearest one, or else the first few.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 30;
    let mut seen = HashSet::new();
    let known: Vec<&str> = known.into_iter().filter(|name| seen.insert(*name)).collect();
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None if known.len() > SHOWN => format!("choose from {}, …", known[..SHOWN].join(", ")),
        None => format!("choose from {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOLS: [&str; 2] = ["get_order", "list_customers"];

    #[test]
    fn a_part_of_a_name_is_near_it_but_is_no_sure_typo() {
        assert_eq!(nearest("list", TOOLS), Some("list_customers"));
        assert_eq!(meant("list", TOOLS), None);
        assert_eq!(meant("get_ordre", TOOLS), Some("get_order"));
        assert_eq!(meant("get_order", TOOLS), None);
        assert_eq!(suggest("refund", TOOLS), "choose from get_order, list_customers");
    }
}
