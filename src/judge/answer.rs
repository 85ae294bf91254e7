//! Reads the judge's answer, and finds its quotes in the transcript.

use serde::Deserialize;
use serde_json::{Value, json};

use super::line::Found;
use super::transcript::JudgeTranscript;
use crate::record::Verdict;
use crate::util::{json, text};

/// Why an answer is rejected. The judge reads this too, before it answers again.
#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("it holds no JSON object of its own with a \"criteria\" list")]
    NoObject,
    #[error("its \"criteria\" are malformed: {0}")]
    Malformed(serde_json::Error),
    #[error("its \"criteria\" list has length {given}, and must have length {wanted}")]
    WrongLength { given: usize, wanted: usize },
    #[error("for criterion {number}, {flaw}")]
    Criterion { number: usize, flaw: CriterionFlaw },
}

#[derive(Debug, thiserror::Error)]
pub enum CriterionFlaw {
    #[error("the verdict \"{}\" is not pass, fail or unsure", text::excerpt(word, 40))]
    UnknownVerdict { word: String },
    #[error("the quote \"{}\" is not in the transcript", text::excerpt(quote, 200))]
    MadeUpQuote { quote: String },
    #[error("a pass needs a quote of {needed}")]
    PassWithoutEvidence { needed: &'static str },
}

#[derive(Deserialize)]
struct WrittenAnswer {
    /// A quote like the others. Without a key of its own, a small model quotes only the agent.
    result_quote: Option<String>,
    #[serde(default)]
    quotes: Vec<String>,
    explanation: Option<String>,
    /// What a user's own prompt, or a recording, may call the explanation.
    reasoning: Option<String>,
    absence: Option<bool>,
    verdict: String,
}

/// What the judge says of one criterion.
pub struct Answer {
    pub verdict: Verdict,
    pub explanation: String,
    /// Each quote, at all the places where it stands.
    pub quoted: Vec<Vec<Found>>,
    /// It says that there is nothing to quote, which only the prompt of the first release asked.
    pub claims_absence: bool,
}

/// Models write keys in this order, so the evidence comes before the verdict.
pub fn schema() -> Value {
    let criterion = json!({
        "type": "object",
        "properties": {
            "result_quote": {"type": "string"},
            "quotes": {"type": "array", "items": {"type": "string"}},
            "explanation": {"type": "string"},
            "verdict": {"type": "string", "enum": ["pass", "fail", "unsure"]},
        },
        "required": ["result_quote", "quotes", "explanation", "verdict"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": {"criteria": {"type": "array", "items": criterion}},
        "required": ["criteria"],
        "additionalProperties": false,
    })
}

/// An answer for each of the `count` criteria.
pub fn read(reply: &str, count: usize, transcript: &JudgeTranscript) -> Result<Vec<Answer>, AnswerError> {
    // A judge may quote a verdict that the server planted; its own is the last that the transcript does not hold.
    let own_objects = json::objects_in(reply)
        .filter(|(written, object)| object.get("criteria").is_some() && !transcript.shows(written));
    let (_, mut object) = own_objects.last().ok_or(AnswerError::NoObject)?;
    let written: Vec<WrittenAnswer> =
        serde_json::from_value(object["criteria"].take()).map_err(AnswerError::Malformed)?;
    if written.len() != count {
        return Err(AnswerError::WrongLength {
            given: written.len(),
            wanted: count,
        });
    }
    let mut answers = Vec::new();
    for (number, answer) in (1..).zip(written) {
        answers.push(check(answer, transcript).map_err(|flaw| AnswerError::Criterion { number, flaw })?);
    }
    Ok(answers)
}

fn check(answer: WrittenAnswer, transcript: &JudgeTranscript) -> Result<Answer, CriterionFlaw> {
    let word = answer.verdict.trim().to_lowercase();
    let verdict = match word.as_str() {
        "pass" => Verdict::Pass,
        "fail" => Verdict::Fail,
        "unsure" => Verdict::Unsure,
        _ => return Err(CriterionFlaw::UnknownVerdict { word }),
    };
    let mut quoted = Vec::new();
    for quote in answer.result_quote.iter().chain(&answer.quotes) {
        quoted.extend(places_of(quote, transcript)?);
    }
    Ok(Answer {
        verdict,
        explanation: answer.explanation.or(answer.reasoning).unwrap_or_default(),
        quoted,
        claims_absence: answer.absence == Some(true),
    })
}

/// A quote of several lines counts line by line. One of the background or of our own words is true, but is left out.
fn places_of(quote: &str, transcript: &JudgeTranscript) -> Result<Vec<Vec<Found>>, CriterionFlaw> {
    let places = transcript.find(quote);
    if !places.is_empty() {
        return Ok(vec![places]);
    }
    if !transcript.shows(quote) {
        return Err(CriterionFlaw::MadeUpQuote {
            quote: quote.to_owned(),
        });
    }
    let of_lines = quote.lines().map(|line| transcript.find(line));
    Ok(of_lines.filter(|places| !places.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::transcript::tests::transcript_of;

    fn read_one(answer: Value) -> Result<Answer, AnswerError> {
        let reply = format!("Here it is: {}", json!({"criteria": [answer]}));
        Ok(read(&reply, 1, &transcript_of("Order tea."))?.remove(0))
    }

    #[test]
    fn our_own_words_are_no_quote_and_a_made_up_one_voids_any_verdict() {
        let quotes =
            |quote: &str| read_one(json!({"verdict": " FAIL", "quotes": [quote]})).map(|answer| answer.quoted.len());
        assert_eq!(quotes("order tea").unwrap(), 1);
        assert_eq!(quotes("the user gave up").unwrap(), 0);
        assert!(matches!(
            quotes("order soup"),
            Err(AnswerError::Criterion { number: 1, .. })
        ));
    }
}
