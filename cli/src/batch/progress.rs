//! How far a batch has come, on standard error.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jsondrip::{Quoted, Usage};

use super::results::Outcome;
use crate::render;

/// Past this many, failures are only counted. The results have them all.
const MOST_SHOWN: usize = 10;

pub struct Progress {
    /// It draws only on a terminal.
    bar: ProgressBar,
    start: Instant,
    count: usize,
    earlier: usize,
    done: usize,
    failed: usize,
    usage: Usage,
}

impl Progress {
    /// Of `count` rows, `earlier` have a value already.
    pub fn new(count: usize, earlier: usize, is_drawn: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}, {eta} left")
            .expect("the template is valid");
        let bar = if is_drawn {
            ProgressBar::new((count - earlier) as u64)
        } else {
            ProgressBar::hidden()
        }
        .with_style(style);
        let progress = Self {
            bar,
            start: Instant::now(),
            count,
            earlier,
            done: 0,
            failed: 0,
            usage: Usage::default(),
        };
        progress.draw();
        if !progress.bar.is_hidden() {
            progress.bar.enable_steady_tick(Duration::from_millis(500));
        }
        progress
    }

    fn draw(&self) {
        let tokens = self.usage.input.unwrap_or(0) + self.usage.output.unwrap_or(0);
        self.bar.set_position((self.done + self.failed) as u64);
        self.bar.set_message(format!(
            "{} of {} done, {} failed, {tokens} tokens",
            self.earlier + self.done,
            self.count,
            self.failed
        ));
    }

    pub fn count(&mut self, id: &str, outcome: &Outcome) {
        self.usage = self.usage.plus_known(outcome.usage());
        match outcome.failure() {
            None => self.done += 1,
            Some((_, message)) => {
                self.failed += 1;
                if self.failed <= MOST_SHOWN {
                    self.bar.suspend(|| {
                        drop(writeln!(
                            io::stderr(),
                            "{}: {}",
                            Quoted(id),
                            render::printable(&message)
                        ))
                    });
                }
            }
        }
        self.draw();
    }

    /// Writes the summary, and gives how many failed.
    pub fn finish(self, out: &Path) -> usize {
        self.bar.finish_and_clear();
        let Self {
            count,
            earlier,
            done,
            failed,
            usage,
            ..
        } = self;
        let rest = [
            (earlier, "done before"),
            (count.saturating_sub(earlier + done + failed), "not asked"),
        ];
        let rest: String = rest
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, what)| format!(", {rows} {what}"))
            .collect();
        let _ = writeln!(
            io::stderr(),
            "{done} done, {failed} failed{rest}; {} input and {} output tokens in {:.1} s; results in {}",
            usage.input.unwrap_or(0),
            usage.output.unwrap_or(0),
            self.start.elapsed().as_secs_f64(),
            render::printable(&out.display().to_string()),
        );
        failed
    }
}
