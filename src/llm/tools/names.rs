//! Names for tools and arguments that every provider accepts.

use std::collections::HashSet;

use crate::util::text;

pub const MAX_NAME_LENGTH: usize = 64;

/// A name of the form `[A-Za-z_][A-Za-z0-9_-]{0,63}`. One that has to change takes no name in `taken`.
pub fn portable_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut portable = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if !portable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        portable.insert(0, '_');
    }
    if portable == name && name.len() <= MAX_NAME_LENGTH {
        return portable;
    }
    while portable.len() > MAX_NAME_LENGTH || !taken.insert(portable.clone()) {
        let suffix = format!("_{}", text::short_hash(&format!("{name}{portable}")));
        portable.truncate(MAX_NAME_LENGTH - suffix.len());
        portable.push_str(&suffix);
    }
    portable
}
