//! Asks a model what kind a criterion is. It sees the criterion's text alone, so no conversation can sway it.

use serde_json::{Value, json};

use crate::llm::prompts::{Prompt, Prompts};
use crate::llm::{Message, ModelError, ModelSession, Request};
use crate::record::CriterionKind;
use crate::util::json;

/// The kind of each criterion, where the answer gives one.
pub async fn sort(
    criteria: &[&str],
    session: &ModelSession<'_>,
    judge_index: usize,
    prompts: &Prompts,
) -> Result<Vec<Option<CriterionKind>>, ModelError> {
    let system = prompts.render(Prompt::Kinds, None, &json!({}))?;
    let messages = [Message::User(json!({"criteria": criteria}).to_string())];
    let schema = schema(criteria.len());
    let request = Request {
        schema: Some(&schema),
        ..Request::new(&system, &messages)
    };
    let reply = match session.ask_judge(judge_index, request).await {
        Ok(reply) => reply.text,
        Err(ModelError::Empty) => String::new(),
        Err(error) => return Err(error),
    };
    Ok(read(&reply, criteria.len()).unwrap_or_else(|| vec![None; criteria.len()]))
}

fn schema(count: usize) -> Value {
    let mut words = Vec::from(CriterionKind::ALL.map(CriterionKind::word));
    words.push("unclear");
    let kinds = json!({
        "type": "array",
        "description": format!("One for each criterion: {count} in all"),
        "items": {"type": "string", "enum": words},
    });
    json!({
        "type": "object",
        "properties": {"sorted": kinds},
        "required": ["sorted"],
        "additionalProperties": false,
    })
}

/// A list of another length cannot be matched with the criteria.
fn read(reply: &str, count: usize) -> Option<Vec<Option<CriterionKind>>> {
    let lists = json::objects_in(reply).filter_map(|(_, object)| object["sorted"].as_array().cloned());
    let words = lists.last().filter(|words| words.len() == count)?;
    Some(words.iter().map(|word| CriterionKind::named(word.as_str()?)).collect())
}
