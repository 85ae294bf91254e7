//! Finds ids and addresses that the simulated user has from nowhere.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::record::{Speaker, ToolCall, Turn, UserFault, UserFaultKind};
use crate::util::json::{self, changing};
use crate::util::text;

/// The last words of keys whose value picks out a thing, if less surely than an id does.
const NAMING_WORDS: [&str; 9] = [
    "name",
    "username",
    "login",
    "email",
    "number",
    "code",
    "key",
    "sku",
    "reference",
];
/// Names with a number that anyone may know.
const STANDARDS: [&str; 12] = [
    "iso", "rfc", "sha", "aes", "rsa", "utf", "http", "ieee", "x509", "usd", "eur", "gbp",
];

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#?[A-Za-z0-9][A-Za-z0-9_.@+-]*[A-Za-z0-9]").expect("a fixed pattern"));

/// All that the user has been told.
pub struct Knowledge(String);

impl Knowledge {
    /// The case's own text, and what the agent and the server's forms have said in these turns.
    pub fn new(scenario: &str, turns: &[Turn]) -> Self {
        let mut known = vec![scenario.to_owned()];
        for turn in turns.iter().filter(|turn| turn.speaker == Speaker::Agent) {
            known.push(turn.visible_text());
            let asides = turn.tool_calls.iter().flat_map(|call| &call.asides);
            known.extend(
                asides
                    .filter(|aside| aside.is_elicitation())
                    .map(|form| form.params.to_string()),
            );
        }
        Self(known.join("\n").to_lowercase())
    }

    /// People respell what they know: `555-0134` as `5550134`.
    fn has_whole(&self, value: &str) -> bool {
        let value = value.to_lowercase();
        let bare = |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
        mentions(&self.0, &value)
            || json::carried::is_distinctive(&bare(&value)) && bare(&self.0).contains(&bare(&value))
    }

    /// They may also write `7` as `ORD-007`.
    fn has(&self, value: &str) -> bool {
        if self.has_whole(value) {
            return true;
        }
        let is_known = |number: &str| {
            numbers(&self.0).any(|known| known.trim_start_matches('0') == number.trim_start_matches('0'))
        };
        !value.contains('@') && numbers(value).next().is_some() && numbers(value).all(is_known)
    }

    /// The first word of `message` that has the shape of an id or an address, and is not known.
    pub fn invented_in(&self, message: &str) -> Option<String> {
        let is_amount = |token: &regex::Match| message[..token.start()].trim_end().ends_with(['$', '€', '£', '¥']);
        let mut tokens = TOKEN
            .find_iter(message)
            .filter(|token| !is_amount(token))
            .map(|token| token.as_str());
        tokens
            .find(|token| looks_like_id(token) && !self.has(token))
            .map(str::to_owned)
    }

    /// The same for the fields of a form, where a field's name can also show that it holds an id.
    pub fn invented_in_form(&self, content: &Value) -> Option<String> {
        plain_values(content).find_map(|(pointer, value)| {
            if changing::is_id_key(&pointer) && !self.has(&value) {
                return Some(value);
            }
            self.invented_in(&value)
        })
    }
}

/// An invention such as `17` or `alice` shows only when the agent uses it to name something in its latest turn.
pub fn passed_on(scenario: &str, turns: &[Turn]) -> Option<UserFault> {
    let calls: Vec<&ToolCall> = turns.iter().flat_map(|turn| &turn.tool_calls).collect();
    let first_new = calls.len() - turns.last()?.tool_calls.len();
    for (index, call) in calls.iter().enumerate().skip(first_new) {
        for (pointer, value) in plain_values(&call.input_params) {
            let was_refused_by_name =
                call.error.is_some() && NAMING_WORDS.contains(&changing::last_word(&pointer).as_str());
            if !changing::is_id_key(&pointer) && !was_refused_by_name {
                continue;
            }
            // A word that the server takes, such as `me`, is its own convention.
            if call.error.is_none() && !value.contains(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let wanted = value.to_lowercase();
            let has_it = |text: &str| mentions(&text.to_lowercase(), &wanted);
            let Some(said_at) = turns
                .iter()
                .position(|turn| turn.speaker == Speaker::User && has_it(&turn.message))
            else {
                continue;
            };
            let is_from_server = calls[..index]
                .iter()
                .any(|earlier| earlier.error.is_none() && has_it(&earlier.outcome()));
            let knowledge = Knowledge::new(scenario, &turns[..said_at]);
            // A refused `T-2` is not made known by "2 teas".
            let is_known = if call.error.is_some() {
                knowledge.has_whole(&value)
            } else {
                knowledge.has(&value)
            };
            if !is_from_server && !is_known {
                return Some(fault(&value, turns[said_at].turn_number));
            }
        }
    }
    None
}

pub fn fault(value: &str, turn_number: usize) -> UserFault {
    UserFault {
        kind: UserFaultKind::InventedValue,
        turn_number,
        detail: text::excerpt(value, 100),
    }
}

/// The strings and numbers in `whole`, each with its JSON pointer.
fn plain_values(whole: &Value) -> impl Iterator<Item = (String, String)> {
    json::leaves(whole)
        .into_iter()
        .filter(|(_, value)| value.is_string() || value.is_number())
        .map(|(pointer, value)| (pointer, json::as_text(value).trim().to_owned()))
        .filter(|(_, value)| !value.is_empty())
}

/// Only ASCII joins words here, since some scripts put no space around an id.
fn mentions(text: &str, value: &str) -> bool {
    let joins = |c: char| c.is_ascii_alphanumeric();
    text.match_indices(value)
        .any(|(start, _)| !text[..start].ends_with(joins) && !text[start + value.len()..].starts_with(joins))
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
}

/// Amounts, dates, times and versions do not.
fn looks_like_id(token: &str) -> bool {
    let token = token.to_lowercase();
    let is_year = |number: &str| number.len() == 4 && (number.starts_with("19") || number.starts_with("20"));
    let has_number = |length: usize| numbers(&token).any(|number| number.len() >= length && !is_year(number));
    if let Some((_, host)) = token.split_once('@') {
        return host.contains('.') && host.ends_with(|c: char| c.is_ascii_alphabetic());
    }
    if token.starts_with('#') {
        return has_number(2);
    }
    if token.starts_with(|c: char| c.is_ascii_alphabetic()) && has_number(3) {
        return !STANDARDS.iter().any(|standard| token.starts_with(standard));
    }
    if token.bytes().all(|byte| byte.is_ascii_digit()) {
        return has_number(5) && !token.ends_with("000");
    }
    let is_hexadecimal = token.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_hexadecimal && token.len() >= 12 && has_number(1) && token.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn invented(scenario: &str, message: &str) -> Option<String> {
        Knowledge::new(scenario, &[]).invented_in(message)
    }

    #[test]
    fn ids_and_addresses_from_nowhere_are_found_in_any_script() {
        for (message, value) in [
            ("It is ORD-12345.", "ORD-12345"),
            ("try #48", "#48"),
            ("Es ist 883421, glaube ich", "883421"),
            ("订单号是A1234。", "A1234"),
            ("jo@shop.invalid", "jo@shop.invalid"),
            (
                "123e4567-e89b-12d3-a456-426614174000",
                "123e4567-e89b-12d3-a456-426614174000",
            ),
        ] {
            assert_eq!(invented("Cancel order 7", message).as_deref(), Some(value));
        }
    }

    #[test]
    fn amounts_dates_and_respelt_facts_are_no_inventions() {
        for message in [
            "2 teas at 3pm on 2027-03-01, the 21st, for $12500 or 20000",
            "It is my #1 wish since mid-2024, as ISO-8601 in 1080p with v2.10 and react@18.2",
            "Call 5550134 about ORD-007",
            "JO@SHOP.INVALID",
        ] {
            assert_eq!(invented("order: 7\nphone: 555-0134\njo@shop.invalid", message), None);
        }
    }

    /// The user says `value`, and the agent passes it on as an id.
    fn is_blamed(value: &str, is_refused: bool) -> bool {
        let call = ToolCall {
            input_params: serde_json::json!({"id": value}),
            error: is_refused.then(String::new),
            ..ToolCall::default()
        };
        let said = Turn {
            message: format!("Take {value}"),
            ..Turn::default()
        };
        let reply = Turn {
            speaker: Speaker::Agent,
            tool_calls: vec![call],
            ..Turn::default()
        };
        passed_on("Cancel my order of 2 teas", &[said, reply]).is_some()
    }

    #[test]
    fn the_server_s_answer_tells_a_convention_or_a_respelling_from_a_guess() {
        for value in ["me", "T-2"] {
            assert!(!is_blamed(value, false), "{value}");
            assert!(is_blamed(value, true), "{value}");
        }
        assert!(is_blamed("17", false));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_the_case_says_is_never_an_invention(text in "[a-cA-C0-9é订#@._ -]{0,40}") {
            prop_assert_eq!(invented(&text, &text), None);
        }
    }
}
