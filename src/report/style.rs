//! Colours, and the two streams that drop them for pipes and `NO_COLOR`.

use std::io::Write;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};

use super::stream;
use super::stream::Blocking;
use crate::record::Status;
use crate::util::{secrets, text};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const USER: Style = AnsiColor::Cyan.on_default().bold();
pub const AGENT: Style = AnsiColor::Blue.on_default().bold();
pub const TOOL: Style = AnsiColor::Magenta.on_default();

pub fn of(status: Status) -> Style {
    match status {
        Status::Passed => AnsiColor::Green.on_default().bold(),
        Status::Failed => AnsiColor::Red.on_default().bold(),
        Status::Error => WARNING.bold(),
        Status::Skipped => DIM,
    }
}

pub fn mark(status: Status) -> &'static str {
    match status {
        Status::Passed => "✓",
        Status::Failed => "✗",
        Status::Error => "?",
        Status::Skipped => "-",
    }
}

/// Text from anywhere, made safe for a terminal and given a style.
pub fn paint(style: Style, text: &str) -> String {
    static IS_IN_GITHUB: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some());
    let mut clean = text::printable(&secrets::redact(text)).into_owned();
    if *IS_IN_GITHUB {
        // Its runner takes both for commands, wherever in the log they come from.
        clean = clean.replace("::", ":\u{200b}:").replace("##[", "#\u{200b}#[");
    }
    clean
        .split('\n')
        .map(|line| format!("{style}{line}{style:#}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// A line that may be part of a diff.
pub fn paint_difference(line: &str) -> String {
    match line.as_bytes() {
        [b'-', b' ' | b'-', ..] => paint(AnsiColor::Red.on_default(), line),
        [b'+', b' ' | b'+', ..] => paint(AnsiColor::Green.on_default(), line),
        _ => paint(PLAIN, line),
    }
}

pub fn indent(text: &str, by: &str) -> String {
    text.split('\n')
        .map(|line| format!("{by}{line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The width of the terminal, if there is one.
pub fn width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0).max(40))
}

/// Breaks lines between words so that they fit a terminal beside a margin. Each keeps its indentation.
pub fn wrap(text: &str, margin: usize) -> String {
    let Some(width) = width() else { return text.to_owned() };
    let fill = |line: &str| {
        let (indent, words) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        // An id or a line of JSON stays whole, so that it can be copied.
        let whole_words = textwrap::Options::new(width - margin)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(words, whole_words.initial_indent(indent).subsequent_indent(indent))
    };
    text.split('\n').map(fill).collect::<Vec<_>>().join("\n")
}

/// A line with its colours, if the stream that made this choice shows them.
fn line_for(choice: anstream::ColorChoice, text: &str) -> String {
    match choice {
        anstream::ColorChoice::AlwaysAnsi => format!("{text}\n"),
        _ => format!("{}\n", anstream::adapter::strip_str(text)),
    }
}

pub fn out(text: &str) {
    let line = line_for(anstream::stdout().current_choice(), text);
    stream::print(|stdout| stdout.write_all(line.as_bytes()));
}

pub fn err(text: &str) {
    let line = line_for(anstream::stderr().current_choice(), text);
    // There is nowhere left to report a failure.
    let _ = Blocking(std::io::stderr().lock()).write_all(line.as_bytes());
}

/// JSON for programs, which no colour filter touches.
pub fn json(value: &impl serde::Serialize) {
    stream::print(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, value)?;
        writeln!(stdout)
    });
}
