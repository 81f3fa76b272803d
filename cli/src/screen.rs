//! A value that fills in place on the terminal.
//!
//! Each frame is one write that leaves the colours reset and the cursor below the value, and no mode
//! is ever changed. So however the command ends, Ctrl-C included, the terminal is as it was.

use std::io::{self, IsTerminal, Stderr, Write};
use std::time::{Duration, Instant};

use anstream::AutoStream;
use anstyle::Style;
use jsondrip::Snapshot;

use crate::render;

const FRAME: Duration = Duration::from_millis(30);

pub struct Screen {
    stderr: AutoStream<Stderr>,
    colour: bool,
    /// How many rows the last frame took, and when it was drawn.
    rows: usize,
    drawn: Option<Instant>,
    is_stale: bool,
}

impl Screen {
    /// `None` unless standard error is a terminal that can move its cursor.
    pub fn on_stderr() -> Option<Self> {
        let stderr = io::stderr();
        let can_draw =
            stderr.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let colour = render::wants_colour(&stderr);
        can_draw.then(|| Self {
            stderr: AutoStream::always_ansi(stderr),
            colour,
            rows: 0,
            drawn: None,
            is_stale: false,
        })
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// Brings the view up to date or, if it is too soon for another frame, says how long to wait.
    pub fn draw(&mut self, value: &Snapshot) -> Option<Duration> {
        let wait = self
            .drawn
            .and_then(|drawn| FRAME.checked_sub(drawn.elapsed()));
        if self.is_stale && wait.is_none() {
            self.frame(value);
        }
        wait.filter(|_| self.is_stale)
    }

    fn frame(&mut self, value: &Snapshot) {
        let size = terminal_size::terminal_size_of(io::stderr());
        let (width, height) = size.map_or((80, 24), |(width, height)| {
            (usize::from(width.0), usize::from(height.0))
        });
        // Rows that scroll off the top could not be drawn again.
        let rows = render::rows(
            value,
            width.saturating_sub(1).max(4),
            height.saturating_sub(2).max(1),
            self.colour,
        );
        let up = if self.rows > 0 {
            format!("\x1b[{}A", self.rows)
        } else {
            String::new()
        };
        let body: String = rows.iter().map(|row| format!("{row}\x1b[K\n")).collect();
        // Progress is a courtesy, and no reason to fail.
        let _ = self
            .stderr
            .write_all(format!("\r{up}{body}\x1b[J").as_bytes());
        (self.rows, self.drawn, self.is_stale) = (rows.len(), Some(Instant::now()), false);
    }

    pub fn erase(&mut self) {
        if self.rows > 0 {
            self.frame(&Snapshot::default());
        }
    }

    /// Leaves `value` and a note on it where they are, and goes on below them.
    pub fn set_aside(&mut self, value: &Snapshot, note: &str) {
        if self.is_stale || self.rows > 0 {
            self.frame(value);
        }
        self.rows = 0;
        if !note.is_empty() {
            let style = if self.colour {
                render::NOTE
            } else {
                Style::new()
            };
            let _ = self
                .stderr
                .write_all(format!("{style}{note}{style:#}\n\n").as_bytes());
        }
    }
}
