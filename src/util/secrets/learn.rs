//! Finds the credentials in settings, data, addresses and command lines.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::known::add_token;
use super::names::{self, is_secret_name};
use super::set::SHORTEST;

/// Hides a setting's value if it is a credential, and any credentials that it holds as a URL.
pub fn add_named(name: &str, value: &str) {
    if is_long_enough(value) && names::is_secret_setting(name, value.trim()) {
        add_token(value);
    }
    add_from_url(value);
}

/// Like `add_named`, for a value that a tool takes or returns. There, a key is more often an identifier.
pub fn add_data(name: &str, value: &str) {
    if is_long_enough(value) && names::is_secret_data(name, value.trim()) {
        add_token(value);
    }
    add_from_url(value);
}

/// Like `add_data`, for a value that is saved as `name` from the JSON path `path`. Either may tell what it is.
pub fn add_saved(name: &str, path: &str, value: &str) {
    add_data(name, value);
    if let Some(field) = path.rsplit(['.', '[']).next() {
        add_data(field.trim_matches(['\'', '"', ']']), value);
    }
}

fn is_long_enough(value: &str) -> bool {
    value.trim().chars().count() >= SHORTEST
}

/// Hides the password of an address, and the secret parameters of its query.
pub fn add_from_url(text: &str) {
    // Most values are no address, and one character is the quickest to look for.
    if !text.contains('/') {
        return;
    }
    // Split by hand, since an address with a variable still in it does not parse.
    let Some((_, rest)) = text.split_once("://") else {
        return;
    };
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    if let Some((login, _)) = authority.rsplit_once('@')
        && let Some((_, password)) = login.split_once(':')
    {
        // The form in which it travels, and may be echoed.
        let decoded: Vec<u8> = percent_decode_str(login).collect();
        add_token(&BASE64_STANDARD.encode(decoded));
        add_in_context(password, &format!(":{password}@"));
    }
    let Some((_, query)) = rest.split_once('?') else { return };
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if is_secret_name(&name) {
            add_in_context(&value, &format!("{name}={value}"));
        }
    }
}

/// A short secret may be an ordinary word, so it is hidden only with what surrounds it in the address.
fn add_in_context(secret: &str, with_context: &str) {
    add_token(if secret.len() < SHORTEST { with_context } else { secret });
}

/// Hides what follows `--token`, `--api-key=`, `PASSWORD=` and the like on a command line.
pub fn add_from_arguments(arguments: &[String]) {
    for (index, argument) in arguments.iter().enumerate() {
        add_from_url(argument);
        if let Some((name, value)) = argument.split_once(['=', ':']) {
            add_named(name, value);
        } else if argument.starts_with('-')
            && let Some(value) = arguments.get(index + 1)
            && !value.starts_with('-')
        {
            add_named(argument, value);
        }
    }
}
