//! What every report is. It takes a run's results one at a time, and may spool its text until the end.

use std::io::{self, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::record::CaseResult;

const MAX_BYTES_IN_MEMORY: usize = 1 << 20;

pub trait Reporter {
    fn add(&mut self, result: &CaseResult) -> io::Result<()>;

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()>;
}

/// Text that has to wait for what comes before it; in a temporary file once it is long.
pub struct Spool(BufWriter<SpooledTempFile>);

impl Spool {
    pub fn new() -> Self {
        Self(BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)))
    }

    pub fn into_reader(self) -> io::Result<impl Read> {
        let mut kept = self.0.into_inner()?;
        kept.rewind()?;
        Ok(kept)
    }

    pub fn copy_to(self, out: &mut dyn Write) -> io::Result<()> {
        io::copy(&mut self.into_reader()?, out)?;
        Ok(())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
