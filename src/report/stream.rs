//! Stdout and stderr, written in full or known to have failed.

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;
use std::time::Duration;

const WAIT_FOR_READER: Duration = Duration::from_millis(2);

static STDOUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Waits for room in a non-blocking pipe. Making the pipe block would also change it for the programs that share it.
pub struct Blocking<W>(pub W);

fn until_ready<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(WAIT_FOR_READER),
            outcome => return outcome,
        }
    }
}

impl<W: Write> Write for Blocking<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        until_ready(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        until_ready(|| self.0.flush())
    }
}

/// Prints what `fill` writes. A failure is kept for [`stdout_failure`]; a reader that has gone, as `head` does, is none.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut stdout = io::BufWriter::new(Blocking(io::stdout().lock()));
    if let Err(error) = fill(&mut stdout).and_then(|()| stdout.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        STDOUT_FAILURE.get_or_init(|| error);
    }
}

/// Why some of this process's output was lost, if any was.
pub fn stdout_failure() -> Option<&'static io::Error> {
    STDOUT_FAILURE.get()
}
