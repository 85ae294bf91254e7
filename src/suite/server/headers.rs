//! HTTP headers, as a server file or a step gives them.

use reqwest::header::{HeaderName, HeaderValue};

use crate::suite::file::{Field, Problem};
use crate::util::{secrets, text};

pub fn read_headers(field: Field) -> Vec<(HeaderName, HeaderValue)> {
    field
        .entries()
        .into_iter()
        .filter_map(|(name, field)| read_header(&name, field))
        .collect()
}

fn read_header(name: &str, field: Field) -> Option<(HeaderName, HeaderValue)> {
    let value = field.text()?;
    secrets::add_named(name, &value);
    let Ok(name) = HeaderName::try_from(name.trim()) else {
        field.complain(Problem::new(format!(
            "`{}` cannot be the name of a header",
            text::excerpt(name, 60)
        )));
        return None;
    };
    Some((name, header_value(field, &value)?))
}

/// A mistake is reported at `field`.
pub fn header_value(field: Field, text: &str) -> Option<HeaderValue> {
    let value = HeaderValue::from_str(text.trim()).ok();
    if value.is_none() {
        field.complain(Problem::new(
            "a header cannot hold line breaks or control characters, or any outside ASCII",
        ));
    }
    value
}
