//! Tells credentials from identifiers, by their names and their values.

use std::sync::LazyLock;

use regex::Regex;

/// A word with one of these endings names a credential, as in `PGPASSWORD`.
const CREDENTIAL_ENDINGS: &str =
    "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY CREDENTIAL CREDENTIALS AUTHORIZATION COOKIE SIGNATURE";
/// Before KEY, these name a credential.
const CREDENTIAL_KEYS: &str = "API ACCESS ADMIN APP AUTH CLIENT CONSUMER ENCRYPTION HMAC JWT LICENCE LICENSE MASTER \
    PRIVATE ROLE SESSION SIGNING SSH SUBSCRIPTION";
/// Before KEY, these name an identifier.
const IDENTIFIER_KEYS: &str = "BOARD CACHE COLUMN EPIC FIELD FLAG FOREIGN IDEMPOTENCY ISSUE ITEM LOOKUP OBJECT ORDER \
    PARENT PARTITION ROW SORT SPACE STORY TASK TICKET";
/// Before TOKEN, these name a place in a list.
const CURSOR_TOKENS: &str = "CONTINUATION CURSOR NEXT PAGE PAGINATION PROGRESS";
/// `TOKEN_URL` and `KEY_FILE` say where a secret is; they do not hold one.
const LOCATIONS: &str = "URL FILE PATH DIR COMMAND";

/// The prefixes of well-known providers' keys, a JWT, and a private key.
static KNOWN_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = r"[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ[\w-]+\.";
    Regex::new(&format!(r"^({prefixes})[\w.-]{{16,}}$|PRIVATE KEY-----")).expect("a fixed pattern")
});
/// Such as `PROJ-1234`.
static ISSUE_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[A-Z][A-Z0-9]{0,15}-[0-9]{1,7}$").expect("a fixed pattern"));

/// What a name says of its value.
#[derive(Debug, PartialEq)]
enum Meaning {
    Credential,
    /// A key that could be either, such as `SHOP_KEY`.
    SomeKey,
    /// A key that names something, such as `issue_key`.
    IdentifierKey,
    /// A place in a list if a tool returns it, but `FB_PAGE_TOKEN` in the environment is a credential.
    CursorToken,
    Other,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of a name in any style, in capitals.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if c.is_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = c.is_lowercase();
        spaced.push(c.to_ascii_uppercase());
    }
    spaced
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn meaning_of(name: &str) -> Meaning {
    let words = words_of(name);
    match words.last().map(String::as_str) {
        Some("AUTH") => return Meaning::Credential,
        Some(last) if is_among(LOCATIONS, last) => return Meaning::Other,
        _ => {}
    }
    let mut meaning = Meaning::Other;
    let mut previous = "";
    for word in &words {
        match word.as_str() {
            "KEY" | "KEYS" if is_among(CREDENTIAL_KEYS, previous) => return Meaning::Credential,
            "KEY" | "KEYS" if is_among(IDENTIFIER_KEYS, previous) => meaning = Meaning::IdentifierKey,
            "KEY" | "KEYS" => meaning = Meaning::SomeKey,
            "TOKEN" if is_among(CURSOR_TOKENS, previous) => meaning = Meaning::CursorToken,
            "PASS" => return Meaning::Credential,
            _ if CREDENTIAL_ENDINGS.split(' ').any(|ending| word.ends_with(ending)) => return Meaning::Credential,
            _ => {}
        }
        previous = word;
    }
    meaning
}

/// Whether a variable, header, flag or query parameter of this name may hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    matches!(
        meaning_of(name),
        Meaning::Credential | Meaning::SomeKey | Meaning::CursorToken
    )
}

/// Whether no value is hidden for standing under this name in a setting.
pub fn says_nothing_of_secrets(name: &str) -> bool {
    meaning_of(name) == Meaning::Other
}

/// `token_id` and `secret_name` say which credential is meant, but Vault's `secret_id` is one.
fn only_names_a_credential(name: &str) -> bool {
    let [.., before, last] = &words_of(name)[..] else {
        return false;
    };
    meaning_of(name) == Meaning::Credential
        && is_among("ID TYPE NAME LABEL", last)
        && (before != "SECRET" || last != "ID")
}

/// In a setting, a key is a credential unless it clearly is not.
pub(super) fn is_secret_setting(name: &str, value: &str) -> bool {
    if only_names_a_credential(name) {
        return KNOWN_CREDENTIAL.is_match(value) || looks_random(value);
    }
    match meaning_of(name) {
        Meaning::Credential | Meaning::CursorToken => true,
        Meaning::SomeKey => !ISSUE_KEY.is_match(value),
        Meaning::IdentifierKey => KNOWN_CREDENTIAL.is_match(value) || looks_random(value),
        Meaning::Other => false,
    }
}

/// In a tool's data, a key is an identifier unless it looks like a credential.
pub(super) fn is_secret_data(name: &str, value: &str) -> bool {
    if only_names_a_credential(name) {
        return KNOWN_CREDENTIAL.is_match(value);
    }
    match meaning_of(name) {
        Meaning::Credential => true,
        Meaning::SomeKey => KNOWN_CREDENTIAL.is_match(value) || looks_random(value),
        Meaning::IdentifierKey | Meaning::CursorToken | Meaning::Other => KNOWN_CREDENTIAL.is_match(value),
    }
}

/// Whether it has a long run of letters and digits, which a UUID, a slug or a path does not.
fn looks_random(value: &str) -> bool {
    const SHORTEST_RUN: usize = 20;
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| run.len() >= SHORTEST_RUN && run.contains(char::is_numeric) && run.contains(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_whole_words() {
        for name in [
            "OPENAI_API_KEY",
            "x-api-key",
            "apiKey",
            "PGPASSWORD",
            "--token",
            "Authorization",
            "X-Auth",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "MONKEY",
            "KEYBOARD",
            "TOKEN_URL",
            "AUTHOR",
            "SSH_AUTH_SOCK",
            "max_output_tokens",
            "PATH",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
