//! Regular expressions of JavaScript and Go, in our dialect.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// There, a brace that counts nothing is a plain character, `\d` and `\w` are ASCII, and `\Q…\E` quotes.
pub fn in_our_dialect(theirs: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\\Q(.*?)(?:\\E|$)|\\[pPxu]\{\w+\}|\\.|\{[0-9]+(?:,[0-9]*)?\}|\{").expect("a fixed pattern")
    });
    let ours = |part: &Captures| match (part.get(1), &part[0]) {
        (Some(quoted), _) => regex::escape(quoted.as_str()),
        (_, "{") => r"\{".to_owned(),
        (_, r"\d") => "[0-9]".to_owned(),
        (_, r"\D") => "[^0-9]".to_owned(),
        (_, r"\w") => "[0-9A-Za-z_]".to_owned(),
        (_, r"\W") => "[^0-9A-Za-z_]".to_owned(),
        (_, same) => same.to_owned(),
    };
    PART.replace_all(theirs, ours).into_owned()
}
