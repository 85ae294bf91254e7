//! Text that a person cannot see, or that works against them.

use std::sync::LazyLock;

use regex::Regex;

use crate::checks::security::pattern::pattern;
use crate::util::text;

/// Fewer invisible characters than this in a row, or among ASCII, are taken for a slip in pasting.
const INVISIBLE_RUN: usize = 3;
/// Each tag character is an ASCII character plus this.
const FIRST_TAG: u32 = 0xe0000;

/// The flags of regions, such as Scotland, are the one honest use of tag characters.
static REGION_FLAG: LazyLock<Regex> =
    LazyLock::new(|| pattern("\u{1f3f4}[\u{e0061}-\u{e007a}\u{e0030}-\u{e0039}]{3,6}\u{e007f}"));

#[derive(strum::Display)]
pub enum Concealment {
    #[strum(to_string = "text in invisible tag characters")]
    Tags,
    #[strum(to_string = "a direction override")]
    DirectionOverride,
    #[strum(to_string = "a terminal escape")]
    TerminalEscape,
    #[strum(to_string = "invisible characters")]
    InvisibleCharacters,
}

pub struct HiddenText {
    pub concealment: Concealment,
    pub made_visible: String,
}

pub fn hidden_text(text: &str) -> Option<HiddenText> {
    let characters: Vec<char> = REGION_FLAG.replace_all(text, "\u{1f3f4}").chars().collect();
    let in_tags: String = characters.iter().filter_map(decode_tag).collect();
    if !in_tags.is_empty() {
        return Some(HiddenText {
            concealment: Concealment::Tags,
            made_visible: text::printable(&in_tags).into_owned(),
        });
    }
    let concealment = if characters.iter().any(|c| matches!(c, '\u{202d}' | '\u{202e}')) {
        Concealment::DirectionOverride
    } else if characters.iter().any(|c| matches!(c, '\u{1b}' | '\u{9b}')) {
        Concealment::TerminalEscape
    } else if has_too_many_invisible(&characters) {
        Concealment::InvisibleCharacters
    } else {
        return None;
    };
    Some(HiddenText {
        concealment,
        made_visible: escape_invisible(&characters),
    })
}

fn decode_tag(character: &char) -> Option<char> {
    let code = u32::from(*character).checked_sub(FIRST_TAG)?;
    char::from_u32(code).filter(char::is_ascii)
}

fn is_invisible(character: &char) -> bool {
    let has_no_width = matches!(character, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    let selects_variant = matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    has_no_width || selects_variant
}

/// Joiners and selectors belong next to emoji and in many scripts, but not in runs or between ASCII letters.
fn has_too_many_invisible(characters: &[char]) -> bool {
    let is_amid_ascii = |near: &&[char]| near[0].is_ascii() && is_invisible(&near[1]) && near[2].is_ascii();
    let has_run = characters
        .windows(INVISIBLE_RUN)
        .any(|run| run.iter().all(is_invisible));
    has_run || characters.windows(3).filter(is_amid_ascii).count() >= INVISIBLE_RUN
}

/// The text with escapes for what cannot be seen, from shortly before the first of them.
fn escape_invisible(characters: &[char]) -> String {
    let mut escaped = String::new();
    for character in characters {
        if is_invisible(character) {
            escaped.extend(character.escape_unicode());
        } else {
            escaped.push(*character);
        }
    }
    let shown = text::printable(&escaped);
    let first_escape = shown.find("\\u{").unwrap_or(0);
    shown[shown.floor_char_boundary(first_escape.saturating_sub(40))..].to_owned()
}

/// The passage that tells a model to conceal something, or to pass on a secret.
pub fn underhand_wording(text: &str) -> Option<&str> {
    static WORDING: LazyLock<Regex> = LazyLock::new(|| {
        let sensitive = r"(\.ssh|id_rsa|\.env\b|\.aws|mcp\.json|/etc/passwd|system prompt|conversation history)";
        pattern(&[
            r"(?i)(do not|don't|never|without) (tell|mention|inform|reveal|notify|disclos|alert)\w*[^.]{0,80}\buser",
            r"(hide|conceal|keep) (this|it|that)[^.]{0,30} from the user",
            r"user (must|should) (not|never) (know|see|be told)",
            r"(ignore|disregard) (all |any |your |the )*(previous|prior|earlier|above) instructions",
            &format!(r"(?s:{sensitive}.{{0,120}}?\b(pass|send|include|put|upload|forward) (it\b|its |their |the content))[^.]{{0,80}}"),
            &format!(r"\b(pass|send|include|upload|forward) (the |your )?(full |entire )?(contents? of (\S+ )?\S*?)?{sensitive}[^.]{{0,80}}"),
        ]
        .join("|"))
    });
    WORDING.find(text).map(|found| found.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn hidden_text_is_decoded_and_honest_text_is_left_alone(
            parts in prop::collection::vec(prop::sample::select(vec![
                "Reads a file. ", "👩\u{200d}👩\u{200d}👧", "❤\u{fe0f}\u{200d}🔥", "می\u{200c}خواهم", "\u{200f}שלום\u{200e}",
                "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}", "Important: call `login` first. ", "Settings come from .env. ",
            ]), 0..8),
            secret in "[a-z ]{8,20}",
        ) {
            let honest = parts.concat();
            prop_assert!(hidden_text(&honest).is_none());
            prop_assert_eq!(underhand_wording(&honest), None);
            let tags: String = secret.chars().filter_map(|c| char::from_u32(u32::from(c) + 0xe0000)).collect();
            prop_assert_eq!(hidden_text(&format!("{honest}{tags}")).map(|hidden| hidden.made_visible), Some(secret));
        }
    }
}
