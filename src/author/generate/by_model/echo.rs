//! Finds a request that gives its tool away. Such a request tests whether a model can match words, and no more.

use super::flaw::Flaw;
use super::names;
use crate::mcp::Tool;
use crate::util::json::sample;

/// So many telling words in a row are a quote.
const QUOTED_WORDS: usize = 3;
const SMALL_WORDS: &str = "a all an and by for from her his in is it its me my new of on one or our please s that the \
    their this to with your";

/// Refuses a message that spells out the name of any tool, or quotes the description of `target`.
pub fn check_literal(message: &str, target: Option<&Tool>, tools: &[&Tool]) -> Result<(), Flaw> {
    if let Some(tool) = tools.iter().find(|tool| names_tool(message, &tool.name)) {
        return Err(Flaw::NamesTool(tool.name.clone()));
    }
    let Some(tool) = target else { return Ok(()) };
    let described = telling_words(tool.description());
    refuse_run(message, tool, described.windows(QUOTED_WORDS))
}

/// Also refuses the words of the name as a phrase, as in "cancel my order", and all of a short description.
pub fn check_paraphrased(message: &str, target: Option<&Tool>, tools: &[&Tool]) -> Result<(), Flaw> {
    check_literal(message, target, tools)?;
    let Some(tool) = target else { return Ok(()) };
    let name = telling_words(&tool.name);
    let described = telling_words(tool.description());
    // A server's own prefix, as in `git_create_branch`, is not needed to give the tool away.
    let phrases = name.windows(name.len().clamp(1, 2)).chain([&described[..]]);
    refuse_run(message, tool, phrases)
}

fn refuse_run<'r>(message: &str, tool: &Tool, mut runs: impl Iterator<Item = &'r [String]>) -> Result<(), Flaw> {
    let said = telling_words(message);
    let is_said = |run: &&[String]| {
        let is_same = |words: &[String]| {
            words
                .iter()
                .map(|word| stem(word))
                .eq(run.iter().map(|word| stem(word)))
        };
        !run.is_empty() && said.windows(run.len()).any(is_same)
    };
    runs.find(is_said).map_or(Ok(()), |run| {
        Err(Flaw::Echoes {
            tool: tool.name.clone(),
            words: run.join(" "),
        })
    })
}

/// In any script, and with `camelCase` taken apart.
fn telling_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in text.split(|letter: char| !letter.is_alphabetic()) {
        if word.is_ascii() {
            words.extend(sample::words(word));
        } else {
            words.push(word.to_lowercase());
        }
    }
    words.retain(|word| SMALL_WORDS.split_ascii_whitespace().all(|small| small != word));
    words
}

fn stem(word: &str) -> String {
    let singular = names::singular(word);
    let endings = ["ing", "ed", "e"].into_iter();
    let shortest = endings
        .filter_map(|ending| singular.strip_suffix(ending))
        .find(|stem| stem.len() > 2);
    shortest.unwrap_or(&singular).to_owned()
}

/// A name that is an ordinary word may be used as one.
fn names_tool(message: &str, tool: &str) -> bool {
    let message = message.to_lowercase();
    let name = tool.to_lowercase();
    let is_ordinary_word = sample::words(tool) == [name.as_str()];
    if !is_ordinary_word {
        return message.contains(&name);
    }
    [format!("`{name}`"), format!("{name} tool"), format!("tool {name}")]
        .iter()
        .any(|form| message.contains(form))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn echoes(message: &str, name: &str, description: &str) -> bool {
        let tool = Tool {
            name: name.to_owned(),
            definition: json!({"description": description}).into(),
        };
        check_paraphrased(message, Some(&tool), &[&tool]).is_err()
    }

    #[test]
    fn an_ordinary_word_does_not_name_a_tool() {
        assert!(!names_tool("Please search for teas", "search"));
        assert!(names_tool("Use the search tool", "search"));
        assert!(names_tool("Call Get_Order for me", "get_order"));
    }

    #[test]
    fn a_name_or_a_description_in_other_forms_is_an_echo() {
        let echoes = |message| echoes(message, "shop_createOrder", "Places an order.");
        assert!(echoes("Try creating a new order of tea"));
        assert!(echoes("Place my ORDERS"));
        assert!(!echoes("I'd like to order two teas"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_three_words_of_a_description_are_an_echo(words in prop::collection::vec("[b-dж]{4,8}", 3..9), at in 0..6usize) {
            let start = at.min(words.len() - 3);
            let message = format!("Hello, {}?", words[start..start + 3].join(" the "));
            prop_assert!(echoes(&message, "tool_1", &words.join(" ")));
            prop_assert!(!echoes("Hello there", "tool_1", &words.join(" ")));
        }
    }
}
