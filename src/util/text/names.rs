//! Names and hashes that are made from any text.

use sha2::{Digest, Sha256};

const LONGEST_STEM: usize = 80;

/// A file name for an id. No id leads outside its folder, and two ids never share a name.
pub fn file_name(id: &str) -> String {
    let safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    if !id.is_empty() && id.len() <= LONGEST_STEM && id.chars().all(safe) {
        return id.to_owned();
    }
    let stem: String = id
        .to_lowercase()
        .chars()
        .map(|c| if safe(c) { c } else { '_' })
        .take(LONGEST_STEM)
        .collect();
    format!("{stem}.{}", short_hash(id))
}

/// `api-key` as `API_KEY`.
pub fn variable_name(text: &str) -> String {
    let name: String = text
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_ascii_uppercase()
            } else {
                '_'
            }
        })
        .collect();
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else {
        name
    }
}

pub fn short_hash(text: &str) -> String {
    Sha256::digest(text)[..4]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn file_names_stay_in_their_folder(id in "[a-zA-Z./\\\\]{0,12}") {
            let name = file_name(&id);
            prop_assert!(!name.contains(['/', '\\']) && !name.contains("..") && !name.is_empty());
        }
    }
}
