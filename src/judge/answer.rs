//! Reads and checks the judge's answer.

use serde::Deserialize;
use serde_json::{Value, json};

use super::JudgeTranscript;
use crate::record::{Criterion, Verdict};
use crate::util::{json, text};

/// Models write keys in this order, so the evidence comes before the verdict.
pub fn schema() -> Value {
    let entry = json!({
        "type": "object",
        "properties": {
            "quotes": {"type": "array", "items": {"type": "string"}},
            "reasoning": {"type": "string"},
            "absence": {"type": "boolean"},
            "verdict": {"type": "string", "enum": ["pass", "fail", "unsure"]},
        },
        "required": ["quotes", "reasoning", "absence", "verdict"],
        "additionalProperties": false,
    });
    json!({"type": "object", "properties": {"criteria": {"type": "array", "items": entry}}, "required": ["criteria"], "additionalProperties": false})
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    quotes: Vec<String>,
    #[serde(default)]
    reasoning: String,
    #[serde(default)]
    absence: Option<bool>,
    verdict: String,
}

/// The verdict on each criterion, or why the answer is void.
pub fn read(answer: &str, criteria: &[String], exhibit: &JudgeTranscript) -> Result<Vec<Criterion>, String> {
    // A judge may quote a verdict that the server planted; its own is the last that the transcript does not hold.
    let own = json::objects_in(answer)
        .filter(|(written, object)| object.get("criteria").is_some() && !exhibit.shows(written))
        .last();
    let (_, mut object) = own.ok_or("it holds no JSON object of its own with a \"criteria\" list")?;
    let entries: Vec<Entry> = serde_json::from_value(object["criteria"].take())
        .map_err(|error| format!("its \"criteria\" are malformed: {error}"))?;
    if entries.len() != criteria.len() {
        return Err(format!(
            "its \"criteria\" list has length {}, and must have length {}",
            entries.len(),
            criteria.len()
        ));
    }
    let checked = entries.into_iter().zip(criteria).zip(1..);
    checked
        .map(|((entry, criterion), number)| {
            check(entry, criterion, exhibit).map_err(|why| format!("for criterion {number}, {why}"))
        })
        .collect()
}

fn check(entry: Entry, criterion: &str, exhibit: &JudgeTranscript) -> Result<Criterion, String> {
    let word = entry.verdict.trim().to_lowercase();
    let verdict = [Verdict::Pass, Verdict::Fail, Verdict::Unsure].into_iter().find(|verdict| verdict.word() == word);
    let verdict =
        verdict.ok_or_else(|| format!("the verdict \"{}\" is not pass, fail or unsure", text::excerpt(&word, 40)))?;
    let mut quotes = Vec::new();
    for quote in &entry.quotes {
        // A quote of whole lines counts line by line.
        let found = exhibit.find(quote).map_or_else(
            || quote.lines().filter(|_| exhibit.shows(quote)).filter_map(|line| exhibit.find(line)).collect(),
            |found| vec![found],
        );
        if found.is_empty() && !exhibit.shows(quote) {
            return Err(format!("the quote \"{}\" is not in the transcript", text::excerpt(quote, 200)));
        }
        quotes.extend(found);
    }
    quotes.dedup_by(|a, b| a.text == b.text);
    let absence = entry.absence.unwrap_or(false);
    if verdict == Verdict::Pass && quotes.is_empty() && !absence {
        return Err("a pass needs a quote from a message, a call or a result".to_owned());
    }
    Ok(Criterion { criterion: criterion.to_owned(), quotes, reasoning: entry.reasoning, absence, verdict })
}
