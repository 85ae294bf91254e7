//! Text from bytes that may not be UTF-8.

/// Replaces what is not UTF-8, and copies nothing otherwise.
pub fn from_bytes(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}
