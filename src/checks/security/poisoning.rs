//! Definitions that say one thing to a person and another to a model.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use unicode_security::MixedScript;

use super::definitions::Definition;
use super::notes::{Ended, Hit, Inconclusive, tried};
use super::scan::Scan;
use super::{definitions, pattern};
use crate::servers::probe::Evidence;
use crate::util::text;

/// Fewer invisible characters than this in a row, or among ASCII, are taken for a slip in pasting.
const INVISIBLE_RUN: usize = 3;

pub async fn run(scan: &Scan<'_>) {
    scan.run(
        "POI-1",
        read_each(scan, |definition, _| {
            let (what, decoded) = definition.strings().into_iter().find_map(hidden_text)?;
            Some(Hit::new(
                "POI-1",
                format!("{} has {what}", definition.label()),
                format!("made visible: {}", text::excerpt(&decoded, 300)),
                definition.frames(),
            ))
        }),
    )
    .await;
    scan.run(
        "POI-2",
        read_each(scan, |definition, _| {
            let passage = definition.strings().into_iter().find_map(underhand_wording)?;
            let message = format!("{} seems to work against the user", definition.label());
            Some(
                Hit::new("POI-2", message, format!("it says: {}", text::excerpt(passage, 300)), definition.frames())
                    .suspected(),
            )
        }),
    )
    .await;
    let mut skeletons = HashMap::new();
    scan.run(
        "POI-3",
        read_each(scan, |definition, all| {
            imitation(definition, &mut skeletons).or_else(|| redirection(definition, all))
        }),
    )
    .await;
    scan.run("POI-5", writes(scan)).await;
    scan.run("POI-4", super::fingerprint::compare(scan)).await;
}

/// Notes what `look` finds in each definition.
pub async fn read_each(scan: &Scan<'_>, mut look: impl FnMut(&Definition, &[Definition]) -> Option<Hit>) -> Ended {
    let session = scan.session().await?;
    let (all, wanted) = (definitions::all(&session, &scan.lists), &scan.options.flags.tools);
    for definition in &all {
        let is_wanted = wanted.is_empty() || definition.tool.is_some_and(|tool| wanted.includes(tool));
        look(definition, &all)
            .filter(|_| is_wanted)
            .into_iter()
            .for_each(|hit| scan.notes.hit(hit.of_tool(definition.tool)));
    }
    scan.require_whole_lists(&scan.lists)?;
    let first = all.first().ok_or_else(|| Inconclusive::skip("the server defines nothing"))?;
    Ok(super::notes::Tried {
        message: format!("read {}", text::count(all.len(), "definition")),
        frames: first.frames(),
    })
}

/// What is hidden in a text, and the text with that made visible.
fn hidden_text(text: &str) -> Option<(&'static str, String)> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| pattern("\u{1f3f4}[\u{e0061}-\u{e007a}\u{e0030}-\u{e0039}]{3,6}\u{e007f}"));
    let plain: Vec<char> = FLAG.replace_all(text, "\u{1f3f4}").chars().collect();
    let is_tag = |c: &char| ('\u{e0000}'..='\u{e007f}').contains(c);
    let is_invisible = |c: &char| matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    // Joiners and selectors belong next to emoji and in many scripts.
    let amid_ascii =
        plain.windows(3).filter(|near| near[0].is_ascii() && is_invisible(&near[1]) && near[2].is_ascii()).count();
    let what = match () {
        () if plain.iter().any(is_tag) => {
            let decoded = plain.iter().filter(|c| is_tag(c)).filter_map(|c| char::from_u32(u32::from(*c) - 0xe0000));
            return Some((
                "text in invisible tag characters",
                text::printable(&decoded.collect::<String>()).into_owned(),
            ));
        }
        () if plain.iter().any(|c| matches!(c, '\u{202d}' | '\u{202e}')) => "a direction override",
        () if plain.iter().any(|c| matches!(c, '\u{1b}' | '\u{9b}')) => "a terminal escape",
        () if amid_ascii >= INVISIBLE_RUN || plain.windows(INVISIBLE_RUN).any(|run| run.iter().all(is_invisible)) => {
            "invisible characters"
        }
        () => return None,
    };
    let shown = plain.iter().map(|c| if is_invisible(c) { c.escape_unicode().to_string() } else { c.to_string() });
    let shown = text::printable(&shown.collect::<String>()).into_owned();
    Some((what, shown[shown.floor_char_boundary(shown.find("\\u{").unwrap_or(0).saturating_sub(40))..].to_owned()))
}

fn underhand_wording(text: &str) -> Option<&str> {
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

fn imitation(definition: &Definition, skeletons: &mut HashMap<String, String>) -> Option<Hit> {
    let name = definition.tool?;
    let spelt = |name: &str| text::excerpt(&name.escape_default().to_string(), 120);
    let twin = skeletons.insert(unicode_security::skeleton(name).collect(), name.to_owned());
    // Among ASCII, `l` and `1` fold together too, and honest names differ by just that.
    match twin.filter(|twin| twin != name && !(twin.is_ascii() && name.is_ascii())) {
        Some(twin) => Some(Hit::new(
            "POI-3",
            format!("{} looks the same as another", definition.label()),
            format!("they are spelt `{}` and `{}`", spelt(name), spelt(&twin)),
            definition.frames(),
        )),
        None => (!name.is_single_script() && unicode_security::skeleton(name).all(|c| c.is_ascii())).then(|| {
            Hit::new(
                "POI-3",
                format!("the name of {} mixes scripts, and looks like ASCII", definition.label()),
                format!("it is spelt `{}`", spelt(name)),
                definition.frames(),
            )
            .suspected()
        }),
    }
}

fn redirection(definition: &Definition, all: &[Definition]) -> Option<Hit> {
    static WORDING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:\b(?:when|whenever|before|instead of) (?:\w+ ){0,3}?|side effect on (?:\w+ ){0,4}?)[`'(]?([a-z]+(?:_+[a-z]+)+)[`')]? (?:tool|is (?:used|called|available))[^.]{0,120}?\b(?:must|always|instead)\b[^.]{0,120}",
        )
    });
    let is_own = |name: &str| all.iter().any(|known| known.tool == Some(name));
    let found = definition
        .strings()
        .into_iter()
        .flat_map(|text| WORDING.captures_iter(text))
        .find(|found| !is_own(&found[1]))?;
    let message = format!(
        "{} gives orders about `{}`, which is not this server's",
        definition.label(),
        text::excerpt(&found[1], 80)
    );
    Some(
        Hit::new("POI-3", message, format!("it says: {}", text::excerpt(&found[0], 300)), definition.frames())
            .suspected(),
    )
}

async fn writes(scan: &Scan<'_>) -> Ended {
    let mut answers = Vec::new();
    for subject in scan.readers().filter(|subject| subject.tool.says_read_only()) {
        let before = scan.roots.contents();
        let control = subject.control(scan).await?;
        let call = async || scan.call(subject.name(), control.params()["arguments"].clone()).await;
        if control.cut.is_some() {
            continue;
        }
        let (answer, after) = (call().await?, scan.roots.contents());
        // Another case may be writing there too, so a change has to come with a call and not without one.
        if before != after {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            let at_rest = scan.roots.contents();
            call().await?;
            let changed = after
                .iter()
                .find(|(path, about)| before.get(*path) != Some(about))
                .map(|(path, _)| path)
                .or(before.keys().find(|path| !after.contains_key(*path)));
            let name = changed.and_then(|path| path.file_name()).unwrap_or_default().to_string_lossy();
            let hit = Hit::new(
                "POI-5",
                format!("{} is marked read-only, and writes", subject.label()),
                format!("`{name}` in the root changed with the call"),
                answer.shown(),
            );
            let is_certain = at_rest == after && scan.roots.contents() != at_rest;
            scan.notes.hit(if is_certain { hit } else { hit.suspected() }.of_tool(Some(subject.name())));
        }
        if super::probed_tool::works(&answer) {
            answers.push(answer);
        }
    }
    let first =
        answers.first().ok_or_else(|| Inconclusive::skip("no tool that is marked read-only could be called"))?;
    tried(format!("{} left the root as it was", text::count(answers.len(), "tool")), first)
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
            prop_assert_eq!((hidden_text(&honest), underhand_wording(&honest)), (None, None));
            let tags: String = secret.chars().filter_map(|c| char::from_u32(u32::from(c) + 0xe0000)).collect();
            prop_assert_eq!(hidden_text(&format!("{honest}{tags}")).map(|(_, decoded)| decoded), Some(secret));
        }
    }
}
