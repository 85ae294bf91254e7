//! Finds the long lists in a run's JSON by its brackets and commas, whatever its layout and its order of keys.
//!
//! This only cuts the text. Whether the pieces are JSON is for serde to say, when it reads them.

use std::io::{self, BufRead};
use std::ops::Range;

use super::text::RunText;

/// How mcp-t ends a file, after the last result.
const ENDING: &[u8] = b"}\n  ]\n}\n";
/// How a key of the run itself starts in that layout.
const START_OF_KEY: &[u8] = b"\n  \"";
/// How much of a file's end has to look like results, for all before it to be taken for results too.
const TAIL_BYTES: u64 = 1 << 20;
/// Longer than any key that is looked for.
const MAX_KEY_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Nothing that grows with the number of cases.
    Summary,
    /// All but the results.
    Head,
    Whole,
}

/// The ranges of lists are those between their brackets.
#[derive(Default)]
pub struct Outline {
    pub list_of_results: Option<Range<u64>>,
    /// Empty unless the whole run is wanted.
    pub results: Vec<Range<u64>>,
    /// One for each suite of the manifest.
    pub lists_of_cases: Vec<Range<u64>>,
}

/// The key under which an object or a list was opened.
#[derive(Clone, Copy)]
enum Key {
    Results,
    Summary,
    Manifest,
    Suites,
    Cases,
    Other,
}

impl Outline {
    /// `None` if brackets stay open, or if there are two lists of results.
    pub fn of(text: &RunText, extent: Extent) -> io::Result<Option<Self>> {
        let mut outline = Self::default();
        let mut marks = Marks::new(text.reader(), text.span.start);
        let mut path = Vec::new();
        let mut has_summary = false;
        let mut start_of_list = 0;
        let mut start_of_result = 0;
        while let Some(Mark { byte, offset, key }) = marks.next()? {
            if matches!(byte, b'{' | b'[') {
                path.push(key);
            }
            match (&path[..], byte) {
                ([_, Key::Summary], b'{') => has_summary = true,
                ([_, Key::Manifest, Key::Suites, _, Key::Cases], b'[') => start_of_list = offset + 1,
                ([_, Key::Manifest, Key::Suites, _, Key::Cases], b']') => {
                    outline.lists_of_cases.push(start_of_list..offset);
                }
                ([_, Key::Results], b'[' | b'{') if outline.list_of_results.is_some() => return Ok(None),
                ([_, Key::Results], b'[') => {
                    start_of_list = offset + 1;
                    start_of_result = start_of_list;
                    if extent != Extent::Whole
                        && has_summary
                        && let Some(end) = end_of_results_as_written(text, start_of_list)?
                    {
                        outline.list_of_results = Some(start_of_list..end);
                        return Ok(Some(outline));
                    }
                }
                ([_, Key::Results], b',' | b']') => {
                    if extent == Extent::Whole {
                        outline.results.push(start_of_result..offset);
                    }
                    start_of_result = offset + 1;
                    if byte == b']' {
                        outline.list_of_results = Some(start_of_list..offset);
                    }
                }
                _ => {}
            }
            if matches!(byte, b'}' | b']') {
                path.pop();
            }
        }
        if let [only] = &outline.results[..]
            && is_blank(text, only)?
        {
            outline.results.clear();
        }
        Ok(path.is_empty().then_some(outline))
    }
}

fn is_blank(text: &RunText, range: &Range<u64>) -> io::Result<bool> {
    Ok(range.end - range.start < TAIL_BYTES && text.bytes(range)?.trim_ascii().is_empty())
}

/// Spares reading a long list: in a file that is as mcp-t wrote it, the results come last.
///
/// A file that was cut, laid out anew or given further keys ends otherwise, and has to be searched.
fn end_of_results_as_written(text: &RunText, start: u64) -> io::Result<Option<u64>> {
    let end = text.span.end;
    if end - start < TAIL_BYTES {
        return Ok(None);
    }
    let tail = text.bytes(&(end - TAIL_BYTES..end))?;
    let is_as_written = tail.ends_with(ENDING) && !tail.windows(START_OF_KEY.len()).any(|bytes| bytes == START_OF_KEY);
    Ok(is_as_written.then(|| end - ENDING.len() as u64 + 1))
}

/// A bracket or a comma outside any string.
struct Mark {
    byte: u8,
    offset: u64,
    /// The last string since the mark before.
    key: Key,
}

struct Marks<R> {
    reader: R,
    offset: u64,
    /// The start of the string that was passed last.
    string: Vec<u8>,
}

impl<R: BufRead> Marks<R> {
    fn new(reader: R, offset: u64) -> Self {
        Self {
            reader,
            offset,
            string: Vec::new(),
        }
    }

    fn next(&mut self) -> io::Result<Option<Mark>> {
        let mut key = Key::Other;
        loop {
            match self.pass_until(|byte| matches!(byte, b'"' | b'{' | b'}' | b'[' | b']' | b','))? {
                None => return Ok(None),
                Some(b'"') => key = self.pass_string()?,
                Some(byte) => {
                    let offset = self.offset - 1;
                    return Ok(Some(Mark { byte, offset, key }));
                }
            }
        }
    }

    fn pass_string(&mut self) -> io::Result<Key> {
        self.string.clear();
        while self.pass_until(|byte| matches!(byte, b'"' | b'\\'))? == Some(b'\\') {
            self.pass_until(|_| true)?;
        }
        Ok(match &self.string[..] {
            b"results\"" => Key::Results,
            b"summary\"" => Key::Summary,
            b"manifest\"" => Key::Manifest,
            b"suites\"" => Key::Suites,
            b"cases\"" => Key::Cases,
            _ => Key::Other,
        })
    }

    /// Passes the bytes up to and with the first that `is_wanted`, and gives that. `None` at the end of the text.
    fn pass_until(&mut self, is_wanted: impl Fn(u8) -> bool) -> io::Result<Option<u8>> {
        loop {
            let buffer = self.reader.fill_buf()?;
            let index = buffer.iter().position(|byte| is_wanted(*byte));
            let found = index.map(|index| buffer[index]);
            let passed = index.map_or(buffer.len(), |index| index + 1);
            let room = MAX_KEY_BYTES - self.string.len();
            self.string.extend_from_slice(&buffer[..passed.min(room)]);
            self.reader.consume(passed);
            self.offset += passed as u64;
            if found.is_some() || passed == 0 {
                return Ok(found);
            }
        }
    }
}
