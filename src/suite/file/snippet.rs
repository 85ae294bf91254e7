//! Shows a mistake with the line that it is on, and without that line's secrets.

use std::ops::Range;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regex::Regex;

use super::node::Span;
use super::source::Source;
use crate::util::{secrets, text};

pub fn render(message: &str, place: Option<(&Source, Span)>, help: Option<&str>) -> String {
    let clean = |text: &str| text::printable(&secrets::redact(text)).into_owned();
    let mut group = Group::with_title(Level::ERROR.primary_title(clean(message)));
    if let Some((source, span)) = place {
        let (line, column) = source.line(span);
        let start = line.floor_char_boundary(column);
        let end = line.floor_char_boundary(column + span.range().len());
        let snippet = Snippet::source(mask_secrets(line))
            .path(clean(&source.path.display().to_string()))
            .line_start(source.line_number(span))
            .annotation(AnnotationKind::Primary.span(start..end));
        group = group.element(snippet);
    }
    if let Some(help) = help {
        group = group.element(Level::HELP.message(clean(help)));
    }
    Renderer::styled().render(&[group])
}

/// Stars out secrets without moving anything. A broken file's secrets are not yet known by value,
/// so whatever stands after a secret's name goes too.
fn mask_secrets(line: &str) -> String {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w-]+)["']?\s*[:=]\s*["']?"#).expect("a valid pattern"));
    let mut places: Vec<Range<usize>> = secrets::find(line);
    for name in NAME
        .captures_iter(line)
        .filter(|name| secrets::is_secret_name(&name[1]))
    {
        let start = name.get_match().end();
        let value = line[start..].split(['"', '\'', ',', '&']).next().unwrap_or_default();
        if !value.contains("${") && !value.contains("$<") {
            places.push(start..start + value.len());
        }
    }
    for (start, control) in line.match_indices(|c: char| c.is_control() && c != '\t') {
        places.push(start..start + control.len());
    }
    let mut masked = line.as_bytes().to_vec();
    for place in places {
        masked[place].fill(b'*');
    }
    String::from_utf8_lossy(&masked).into_owned()
}
