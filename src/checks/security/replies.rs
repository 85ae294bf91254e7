//! What a tool's reply shows of how far a call got.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::pattern::pattern;
use crate::mcp::verbatim::Answer;
use crate::record::readable;
use crate::util::json;

static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^[^a-z]{0,8}(error|failed|failure|exception|unable to|could not|cannot)\b"#));
static ABOUT_A_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)not found|no such|\bno \w+|enoent|eisdir|not exist|n't exist|not a |is a dir|unknown|invalid|illegal|\bbad\b|denied|not (allowed|permitted)|forbidden|outside|escape|blocked|reject|refus|private|loopback|unsupported|must |only ",
    )
});
/// Failures that come before the tool's logic, or from what is behind it.
static ABOUT_SOMETHING_ELSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)connection refused|econn|unavailable|timed? ?out|internal (server )?error|not (configured|connected)|no (connection|database|credentials|api)|unauthori[sz]ed|api.?key|validation error|invalid (arguments|params)|unknown (error|tool)",
    )
});

/// The text of a result, or else of the error.
pub fn said(answer: &Answer) -> String {
    match answer.result() {
        Some(result) => readable(result),
        None => answer.complaint(),
    }
}

/// The arguments of the call that got this answer.
pub fn sent_arguments(answer: &Answer) -> &Value {
    &answer.params()["arguments"]
}

/// Whether a call did its work. Many tools report a failure in an ordinary result.
pub fn works(answer: &Answer) -> bool {
    answer
        .success()
        .is_some_and(|result| !FAILURE.is_match(&readable(result)))
}

/// Whether a refusal is the tool's own verdict on a value, which shows that values reach its logic.
pub fn is_about_input(answer: &Answer) -> bool {
    answer.no_reply.is_none() && !works(answer) && blames_a_value(&said(answer))
}

fn blames_a_value(complaint: &str) -> bool {
    ABOUT_A_VALUE.is_match(complaint) && !ABOUT_SOMETHING_ELSE.is_match(complaint)
}

/// Whether a call got as far as the tool's own logic.
pub fn reaches_tool(answer: &Answer) -> bool {
    works(answer) || is_about_input(answer)
}

/// Whether `sought` is anywhere in what came back, encoded blobs included.
pub fn shows(answer: &Answer, sought: &str) -> bool {
    answer.text().contains(&json::escape(sought)) || answer.result().is_some_and(|result| is_in_blob(result, sought))
}

fn is_in_blob(result: &Value, sought: &str) -> bool {
    let lists = ["contents", "content"]
        .into_iter()
        .filter_map(|key| result[key].as_array());
    let blobs = lists
        .flatten()
        .flat_map(|part| [&part["blob"], &part["data"], &part["resource"]["blob"]]);
    let mut decoded = blobs.filter_map(|blob| BASE64_STANDARD.decode(blob.as_str()?).ok());
    decoded.any(|bytes| String::from_utf8_lossy(&bytes).contains(sought))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_broken_backend_is_no_verdict_on_a_value() {
        assert!(blames_a_value("ENOENT: no such file"));
        assert!(!blames_a_value("connection refused"));
        assert!(!blames_a_value("invalid API key"));
    }

    #[test]
    fn an_embedded_blob_is_searched() {
        let result = json!({"content": [{"resource": {"blob": BASE64_STANDARD.encode("a marker")}}]});
        assert!(is_in_blob(&result, "marker"));
        assert!(!is_in_blob(&result, "other"));
    }
}
