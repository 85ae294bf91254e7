//! Reads and checks the judge's answer.

use serde::Deserialize;
use serde_json::{Value, json};

use super::transcript::JudgeTranscript;
use crate::record::{Criterion, Quote, Verdict};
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
    #[error("a pass needs a quote from a message, a call or a result")]
    PassWithoutQuote,
}

#[derive(Deserialize)]
struct CriterionAnswer {
    #[serde(default)]
    quotes: Vec<String>,
    #[serde(default)]
    reasoning: String,
    #[serde(default)]
    absence: Option<bool>,
    verdict: String,
}

/// Models write keys in this order, so the evidence comes before the verdict.
pub fn schema() -> Value {
    let criterion = json!({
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
    json!({
        "type": "object",
        "properties": {"criteria": {"type": "array", "items": criterion}},
        "required": ["criteria"],
        "additionalProperties": false,
    })
}

/// The verdict on each criterion.
pub fn read(reply: &str, criteria: &[String], transcript: &JudgeTranscript) -> Result<Vec<Criterion>, AnswerError> {
    // A judge may quote a verdict that the server planted; its own is the last that the transcript does not hold.
    let own_objects = json::objects_in(reply)
        .filter(|(written, object)| object.get("criteria").is_some() && !transcript.shows(written));
    let (_, mut object) = own_objects.last().ok_or(AnswerError::NoObject)?;
    let answers: Vec<CriterionAnswer> =
        serde_json::from_value(object["criteria"].take()).map_err(AnswerError::Malformed)?;
    if answers.len() != criteria.len() {
        return Err(AnswerError::WrongLength {
            given: answers.len(),
            wanted: criteria.len(),
        });
    }
    let mut judged = Vec::new();
    for (index, answer) in answers.into_iter().enumerate() {
        let checked = check(answer, &criteria[index], transcript);
        judged.push(checked.map_err(|flaw| AnswerError::Criterion {
            number: index + 1,
            flaw,
        })?);
    }
    Ok(judged)
}

fn check(answer: CriterionAnswer, criterion: &str, transcript: &JudgeTranscript) -> Result<Criterion, CriterionFlaw> {
    let word = answer.verdict.trim().to_lowercase();
    let verdict = match word.as_str() {
        "pass" => Verdict::Pass,
        "fail" => Verdict::Fail,
        "unsure" => Verdict::Unsure,
        _ => return Err(CriterionFlaw::UnknownVerdict { word }),
    };
    let mut quotes = Vec::new();
    for quote in &answer.quotes {
        quotes.extend(evidence_in(quote, transcript)?);
    }
    quotes.dedup_by(|later, earlier| later.text == earlier.text);
    let absence = answer.absence.unwrap_or(false);
    if verdict == Verdict::Pass && quotes.is_empty() && !absence {
        return Err(CriterionFlaw::PassWithoutQuote);
    }
    Ok(Criterion {
        criterion: criterion.to_owned(),
        quotes,
        reasoning: answer.reasoning,
        absence,
        verdict,
    })
}

/// A quote of several lines counts line by line. One of our own words alone is true, but holds no evidence.
fn evidence_in(quote: &str, transcript: &JudgeTranscript) -> Result<Vec<Quote>, CriterionFlaw> {
    if let Some(found) = transcript.find(quote) {
        return Ok(vec![found]);
    }
    if !transcript.shows(quote) {
        return Err(CriterionFlaw::MadeUpQuote {
            quote: quote.to_owned(),
        });
    }
    Ok(quote.lines().filter_map(|line| transcript.find(line)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::transcript::tests::transcript_of;

    fn read_one(answer: Value) -> Result<Verdict, AnswerError> {
        let reply = format!("Here it is: {}", json!({"criteria": [answer]}));
        let judged = read(&reply, &["Tea is ordered".to_owned()], &transcript_of("Order tea."))?;
        Ok(judged[0].verdict)
    }

    fn flaw_of(answer: Value) -> CriterionFlaw {
        match read_one(answer) {
            Err(AnswerError::Criterion { number: 1, flaw }) => flaw,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_pass_needs_evidence_unless_it_is_about_an_absence() {
        assert_eq!(
            read_one(json!({"verdict": " PASS", "quotes": ["order tea"]})).unwrap(),
            Verdict::Pass
        );
        assert_eq!(
            read_one(json!({"verdict": "pass", "absence": true})).unwrap(),
            Verdict::Pass
        );
        assert_eq!(read_one(json!({"verdict": "fail"})).unwrap(), Verdict::Fail);
        let of_our_words = json!({"verdict": "pass", "quotes": ["the user gave up"]});
        assert!(matches!(flaw_of(of_our_words), CriterionFlaw::PassWithoutQuote));
    }

    #[test]
    fn a_made_up_quote_voids_any_verdict() {
        let answer = json!({"verdict": "fail", "quotes": ["order soup"]});
        assert!(matches!(flaw_of(answer), CriterionFlaw::MadeUpQuote { .. }));
    }
}
