//! A call's outcome as a model gets to see it.

use serde_json::Value;

use crate::gateway::ToolOutcome;
use crate::llm::{Media, ToolResult};
use crate::util::text;

/// The most of one result that the model gets. Assertions and the stored transcript have all of it.
const MAX_RESULT_CHARS: usize = 50_000;
/// The smallest limit among the providers, in base64.
const MAX_MEDIA_BYTES: usize = 5 << 20;

pub fn for_model(call_id: &str, outcome: &ToolOutcome) -> ToolResult {
    let result = outcome.result.as_ref().unwrap_or_default();
    let whole_text = outcome.text();
    let text = if whole_text.trim().is_empty() {
        "(empty result)".to_owned()
    } else {
        text::cut_middle(&whole_text, MAX_RESULT_CHARS).into_owned()
    };
    let blocks = ["content", "contents"]
        .into_iter()
        .filter_map(|key| result[key].as_array())
        .flatten();
    ToolResult {
        call_id: call_id.to_owned(),
        text,
        is_error: outcome.error.is_some(),
        media: blocks.filter_map(media_in).collect(),
        data: data_beyond_text(result, &whole_text),
    }
}

fn media_in(block: &Value) -> Option<Media> {
    let block = block.get("resource").unwrap_or(block);
    let mime_type = block["mimeType"].as_str()?;
    let data = block["data"].as_str().or(block["blob"].as_str())?;
    let is_media = mime_type.starts_with("image/") || mime_type.starts_with("audio/");
    if !is_media || data.len() > MAX_MEDIA_BYTES {
        return None;
    }
    Some(Media {
        mime_type: mime_type.to_owned(),
        data: data.to_owned(),
    })
}

/// The structured content, unless the text is the same JSON.
fn data_beyond_text(result: &Value, text: &str) -> Option<Value> {
    let data = result.get("structuredContent")?;
    let is_repeated = serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *data);
    (!is_repeated).then(|| data.clone())
}
