//! Keeps the lines of each trial together while several run at once.
//!
//! The first trial to speak is shown as it goes. The others wait until it has ended.

use super::style::{BOLD, DIM, paint};

/// What one trial has said, and has not been shown yet.
#[derive(Default)]
struct Piece {
    label: String,
    lines: Vec<String>,
    /// That of its case, if this trial was the last.
    verdict: Option<String>,
}

impl Piece {
    fn new(label: &str) -> Self {
        Self {
            label: label.to_owned(),
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Pieces {
    /// The trial that is shown as it goes.
    live: Option<Piece>,
    /// The other trials in flight, in the order in which they first spoke.
    waiting: Vec<Piece>,
    ended: Vec<Piece>,
    /// The place in `ended` of the trial that ended last.
    latest: Option<usize>,
    /// The label above the lines that were shown last.
    heading: Option<String>,
}

impl Pieces {
    /// Adds to a trial that has more to say.
    pub fn add(&mut self, label: &str, lines: String) {
        let mut in_flight = self.live.iter_mut().chain(&mut self.waiting);
        match in_flight.find(|piece| piece.label == label) {
            Some(piece) => piece.lines.push(lines),
            None => self.waiting.push(Piece {
                lines: vec![lines],
                ..Piece::new(label)
            }),
        }
    }

    /// Adds lines that nothing has to follow.
    pub fn add_alone(&mut self, label: &str, lines: String) {
        self.ended.push(Piece {
            lines: vec![lines],
            ..Piece::new(label)
        });
    }

    pub fn end(&mut self, label: &str) {
        if let Some(piece) = self.live.take_if(|piece| piece.label == label) {
            self.ended.insert(0, piece);
            self.latest = Some(0);
            return;
        }
        let piece = self.waiting.extract_if(.., |piece| piece.label == label).next();
        self.latest = Some(self.ended.len());
        self.ended.push(piece.unwrap_or_default());
    }

    /// For trials that were cut off without a word.
    pub fn end_all(&mut self) {
        self.ended.splice(..0, self.live.take());
        self.ended.append(&mut self.waiting);
        self.latest = None;
    }

    /// Puts a case's verdict below the trial that has just ended.
    pub fn add_verdict(&mut self, line: String) {
        match self.latest.take().and_then(|index| self.ended.get_mut(index)) {
            Some(piece) => piece.verdict = Some(line),
            None => self.ended.push(Piece {
                verdict: Some(line),
                ..Piece::default()
            }),
        }
    }

    /// The lines that can be shown now.
    pub fn take_due(&mut self) -> Vec<String> {
        let mut due = Vec::new();
        self.latest = None;
        if self.live.is_none() {
            for piece in &mut std::mem::take(&mut self.ended) {
                due.extend(take_lines(piece, &mut self.heading));
            }
            if !self.waiting.is_empty() {
                self.live = Some(self.waiting.remove(0));
            }
        }
        if let Some(piece) = &mut self.live {
            due.extend(take_lines(piece, &mut self.heading));
        }
        due
    }
}

/// With the piece's label above them, unless that is the `heading` already.
fn take_lines(piece: &mut Piece, heading: &mut Option<String>) -> Vec<String> {
    let mut lines = std::mem::take(&mut piece.lines);
    if !lines.is_empty() && heading.as_ref() != Some(&piece.label) {
        lines.insert(0, format!("{} {}", paint(DIM, "──"), paint(BOLD, &piece.label)));
        *heading = Some(piece.label.clone());
    }
    if let Some(verdict) = piece.verdict.take() {
        lines.push(verdict);
        *heading = None;
    }
    lines
}
