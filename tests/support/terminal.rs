//! Runs the binary on a pseudo-terminal, and types at it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};

use super::{BINARY, Project};

pub const ENTER: &str = "\r";
pub const DOWN: &str = "\x1b[B";
pub const ESCAPE: &str = "\x1b";
pub const CONTROL_C: &str = "\x03";

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    /// How much of the output has been waited for.
    seen: usize,
}

impl Project {
    pub fn on_terminal(&self, line: &str) -> Terminal {
        let pair = openpty(
            &Winsize {
                ws_row: 50,
                ws_col: 200,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
            None,
        )
        .unwrap();
        let end = || pair.slave.try_clone().unwrap();
        let keyboard = File::from(pair.master);
        let child = self
            .command(BINARY, line)
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();
        let mut screen = keyboard.try_clone().unwrap();
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let collected = output.clone();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(read @ 1..) = screen.read(&mut chunk) {
                collected.lock().unwrap().extend(&chunk[..read]);
            }
        });
        Terminal {
            child,
            keyboard,
            output,
            seen: 0,
        }
    }
}

impl Terminal {
    /// All that was shown, without colours and cursor movements.
    pub fn shown(&self) -> String {
        let output = String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned();
        regex::Regex::new(r"\x1b\[[0-9;?]*([A-Za-z]|$)|\x1b$")
            .unwrap()
            .replace_all(&output, "")
            .into_owned()
    }

    pub fn is_plain(&self) -> bool {
        !self.output.lock().unwrap().contains(&0x1b)
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        let started = Instant::now();
        loop {
            let shown = self.shown();
            if let Some(at) = shown.get(self.seen..).and_then(|new| new.find(text)) {
                self.seen += at + text.len();
                return self;
            }
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "`{text}` never came in:\n{shown}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub fn press(&mut self, question: &str, keys: &str) -> &mut Self {
        self.sees(question).keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, text: &str) -> &mut Self {
        self.press(question, &format!("{text}{ENTER}"))
    }

    /// Its last words, and its exit code.
    #[track_caller]
    pub fn ends(&mut self, text: &str, code: i32) {
        self.sees(text);
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.shown());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
