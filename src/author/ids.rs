//! The ids of suites, servers and cases.

const MAX_ID_BYTES: usize = 100;
const MAX_SLUG_CHARS: usize = 80;

#[derive(Debug, thiserror::Error)]
#[error("use up to {MAX_ID_BYTES} letters, digits, `-`, `_` and `.`, starting with a letter or digit")]
pub struct InvalidId;

impl crate::util::UserError for InvalidId {}

/// An id is also a file's name, so it may hold nothing that a file system reads differently.
pub fn check_id(written: &str) -> Result<String, InvalidId> {
    let id = written.trim();
    let is_valid = id.starts_with(char::is_alphanumeric)
        && id.len() <= MAX_ID_BYTES
        && id
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    if is_valid { Ok(id.to_owned()) } else { Err(InvalidId) }
}

/// "Get order #1" as `get_order_1`.
pub fn slug(label: &str) -> String {
    let words = label.split(|letter: char| !letter.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("_").to_lowercase().chars().take(MAX_SLUG_CHARS).collect();
    if slug.is_empty() { "case".to_owned() } else { slug }
}

/// "Tea shop" as `tea-shop`.
pub fn file_slug(label: &str) -> String {
    slug(label).replace('_', "-")
}

/// `order-tests` as "Order tests".
pub fn title(id: &str) -> String {
    let spaced = id.replace(['-', '_'], " ");
    let mut letters = spaced.chars();
    match letters.next() {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => String::new(),
    }
}

/// The first of `stem`, `stem_2`, `stem_3` and so on that is free.
pub fn first_free(stem: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut name = stem.to_owned();
    let mut number = 1;
    while !is_free(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_leave_its_folder() {
        assert_eq!(check_id(" orders.v2 ").unwrap(), "orders.v2");
        for written in ["", "../up", "a/b", ".hidden", "-flag"] {
            assert!(check_id(written).is_err(), "{written}");
        }
    }

    #[test]
    fn labels_become_ids_and_ids_titles() {
        assert_eq!(slug("Get order #1"), "get_order_1");
        assert_eq!(slug("???"), "case");
        assert_eq!(title("order-tests"), "Order tests");
        assert_eq!(first_free("id", |name| !["id", "id_2"].contains(&name)), "id_3");
    }
}
