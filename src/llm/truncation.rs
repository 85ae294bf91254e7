//! Notices that an endpoint read only part of a prompt, from the number of tokens that it reports.
//!
//! A low count alone proves nothing, since some endpoints leave the tokens in their cache out of it.

use std::sync::LazyLock;

use regex::Regex;

use super::error::ModelError;
use super::message::Message;
use super::request::Request;
use crate::record::Usage;

/// No endpoint cuts a prompt to less than half of a context of 2,048 tokens.
const SMALLEST_CUT: u64 = 1000;
const OLLAMA_SETTING: &str = "OLLAMA_CONTEXT_LENGTH where Ollama's server runs, or the model's `num_ctx`";
const ANY_SETTING: &str =
    "OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM, or take a larger model";

/// Pieces of text that tokenizers do not join: words, groups of digits and runs of punctuation.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let chinese_or_japanese = r"[\u{3040}-\u{9fff}]{1,3}";
    let ruled_line = r"[\u{2500}-\u{259f}]+";
    let word = r"[^[:space:][:punct:]0-9]{1,12}(?:'[a-z]{1,2})?";
    let pieces = [chinese_or_japanese, ruled_line, "[0-9]{1,3}", "[[:punct:]]{2,}", word];
    Regex::new(&pieces.join("|")).expect("a fixed pattern")
});

pub fn check(request: Request, usage: &Usage, is_ollama: bool) -> Result<(), ModelError> {
    let Some(reported) = usage.input_tokens.filter(|tokens| *tokens > 0) else {
        return Ok(());
    };
    let with_cached = reported.saturating_add(usage.cached_tokens.unwrap_or(0));
    let tells_of_cache = usage.cached_tokens.is_some();
    let is_whole_count_of_ollama = is_ollama && (tells_of_cache || reported >= SMALLEST_CUT);
    let read = if is_context_size(reported) || is_whole_count_of_ollama {
        reported
    } else if tells_of_cache && with_cached >= SMALLEST_CUT {
        // The cached tokens may be among the reported ones or not.
        with_cached
    } else {
        return Ok(());
    };
    let sent = fewest_tokens(request);
    if read >= sent || sent < SMALLEST_CUT {
        return Ok(());
    }
    let setting = if is_ollama { OLLAMA_SETTING } else { ANY_SETTING };
    Err(ModelError::PromptCut {
        read: reported,
        sent,
        setting,
    })
}

/// Prompts are cut to the context's size or to half of it, give or take a few tokens.
fn is_context_size(tokens: u64) -> bool {
    const STEP: u64 = 1024;
    const SLACK: u64 = 6;
    let rest = tokens % STEP;
    tokens >= SMALLEST_CUT && rest.min(STEP - rest) <= SLACK
}

/// Fewer tokens than any tokenizer needs for the parts of the request that every chat template keeps.
fn fewest_tokens(request: Request) -> u64 {
    let mut texts = vec![request.system.text()];
    for message in request.messages {
        match message {
            Message::User(text) | Message::Framing(text) => texts.push(text),
            Message::Brief(brief) => texts.push(&brief.text),
            Message::Assistant(reply) => texts.push(&reply.text),
            Message::Results(results) => texts.extend(results.iter().map(|result| result.text.as_str())),
        }
    }
    for tool in request.offered_tools() {
        texts.extend([tool.name.as_str(), tool.description.as_str()]);
        for (argument, details) in tool.schema["properties"].as_object().into_iter().flatten() {
            texts.extend([argument.as_str(), details["description"].as_str().unwrap_or_default()]);
        }
    }
    let pieces: usize = texts.into_iter().map(|text| PIECE.find_iter(text).count()).sum();
    // A margin for the pieces that some tokenizers do join.
    pieces as u64 * 4 / 5
}
