//! A run's file as UTF-8, of which any part can be read.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};

const BUFFER_BYTES: usize = 64 << 10;

/// The file stays open, so it can be read to its end even if it is replaced or deleted meanwhile.
pub struct RunText {
    pub path: PathBuf,
    file: File,
    /// Without a byte order mark, and without what is appended later.
    pub span: Range<u64>,
}

impl RunText {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut first_bytes = Vec::new();
        (&file).take(3).read_to_end(&mut first_bytes)?;
        let mut start = 0;
        match Encoding::for_bom(&first_bytes) {
            Some((encoding, length)) if encoding == UTF_8 => start = length as u64,
            // PowerShell's `>` writes UTF-16.
            Some((encoding, _)) => file = copy_as_utf_8(file, encoding)?,
            None => {}
        }
        Ok(Self {
            path: path.to_owned(),
            span: start..file.metadata()?.len(),
            file,
        })
    }

    pub fn bytes(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        (&self.file).seek(SeekFrom::Start(range.start))?;
        (&self.file).read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub fn reader(&self) -> BufReader<impl Read> {
        self.reader_without(Vec::new())
    }

    /// `gaps` do not overlap.
    pub fn reader_without(&self, mut gaps: Vec<Range<u64>>) -> BufReader<impl Read> {
        gaps.sort_by_key(|gap| gap.start);
        let mut ranges = VecDeque::new();
        let mut start = self.span.start;
        for gap in gaps {
            ranges.push_back(start..gap.start);
            start = gap.end;
        }
        ranges.push_back(start..self.span.end);
        let file = &self.file;
        BufReader::with_capacity(BUFFER_BYTES, Excerpt { file, ranges })
    }
}

struct Excerpt<'a> {
    file: &'a File,
    /// What is still to be read.
    ranges: VecDeque<Range<u64>>,
}

impl Read for Excerpt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ranges.front().is_some_and(Range::is_empty) {
            self.ranges.pop_front();
        }
        let Some(range) = self.ranges.front_mut() else {
            return Ok(0);
        };
        // Another reader of the same file may have moved it.
        self.file.seek(SeekFrom::Start(range.start))?;
        let count = self.file.take(range.end - range.start).read(buffer)?;
        range.start += count as u64;
        Ok(count)
    }
}

fn copy_as_utf_8(mut file: File, encoding: &'static Encoding) -> io::Result<File> {
    file.rewind()?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut copy = tempfile::tempfile()?;
    let mut decoded = vec![0; BUFFER_BYTES];
    loop {
        let encoded = reader.fill_buf()?;
        let is_last = encoded.is_empty();
        let (_, read, written, is_malformed) = decoder.decode_to_utf8(encoded, &mut decoded, is_last);
        if is_malformed {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it is damaged UTF-16 text"));
        }
        copy.write_all(&decoded[..written])?;
        reader.consume(read);
        if is_last {
            return Ok(copy);
        }
    }
}
