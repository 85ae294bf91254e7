//! Assertions on text.

/// Markup, terminal escapes, and what CI systems and templates take for commands.
pub const HOSTILE: &str =
    "</script><img src=x onerror=alert(1)>]]>\u{1b}[2J\u{7}\u{202e}\u{ffff}\"'`${x}{{y}}# SKIP\n::error::planted";

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(!wanted.is_empty(), "every text has the empty text");
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_has_all(text: &str, wanted: &[&str]) {
    for part in wanted {
        assert_has(text, part);
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.is_empty(), "there is no text in which to look for `{unwanted}`");
    assert!(!text.contains(unwanted), "`{unwanted}` is in:\n{text}");
}

#[track_caller]
pub fn assert_lacks_all(text: &str, unwanted: &[&str]) {
    for part in unwanted {
        assert_lacks(text, part);
    }
}
