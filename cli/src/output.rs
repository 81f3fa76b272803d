//! Showing a stream: data on standard output, and progress on standard error.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use futures::{FutureExt, StreamExt};
use jsondrip::{
    Answer, Error, ErrorKind, Event, FollowUp, FollowUpKind, Live, Retry, Schema, Snapshot,
};

use crate::args::Output;
use crate::report::{self, Sections};
use crate::screen::Screen;
use crate::{Failure, items, render};

/// What is to go to standard output.
pub struct Wanted {
    pub output: Output,
    /// The list whose items are written.
    pub path: Option<String>,
}

impl Wanted {
    /// With the list of `schema`, if none was named.
    pub fn of(self, schema: Option<&Schema>) -> Self {
        Self {
            path: self.path.or_else(|| Some(items::only_list(schema))),
            ..self
        }
    }
}

pub struct Presenter {
    output: Output,
    path: String,
    sections: Sections,
    is_plain_text: bool,
    /// With no screen, tell of retries and of each field on standard error.
    narrates: bool,
    screen: Option<Screen>,
    stdout: BufWriter<Stdout>,
    to_terminal: bool,
    /// The last partial, and for `partials` the last line written.
    previous: Snapshot,
    line: String,
}

impl Presenter {
    /// `has_reply` says that the input is in a provider's protocol.
    pub fn new(Wanted { output, path }: Wanted, has_reply: bool) -> Self {
        let to_terminal = io::stdout().is_terminal();
        // Lines of data would scroll through a view that is drawn in place.
        let writes_as_it_goes = to_terminal && matches!(output, Output::Partials | Output::Patches);
        Self {
            output,
            path: path.unwrap_or_default(),
            sections: Sections {
                reply: has_reply,
                attempts: false,
            },
            is_plain_text: false,
            narrates: false,
            screen: Screen::on_stderr().filter(|_| !writes_as_it_goes),
            stdout: BufWriter::with_capacity(64 << 10, io::stdout()),
            to_terminal,
            previous: Snapshot::default(),
            line: String::new(),
        }
    }

    pub fn with_attempts(self) -> Self {
        Self {
            sections: Sections {
                attempts: true,
                ..self.sections
            },
            ..self
        }
    }

    pub fn in_plain_text(self) -> Self {
        Self {
            is_plain_text: true,
            ..self
        }
    }

    pub fn narrating(self) -> Self {
        Self {
            narrates: true,
            ..self
        }
    }

    pub fn without_screen_if(self, condition: bool) -> Self {
        Self {
            screen: self.screen.filter(|_| !condition),
            ..self
        }
    }

    pub async fn present<T>(mut self, live: Live<'_, T>) -> Result<(), Failure> {
        if self.output == Output::Items {
            return items::write(live, &self.path, &mut self.stdout).await;
        }
        let mut events = live.events();
        loop {
            let event = match events.next().now_or_never() {
                Some(event) => event,
                // Output is brought up to date whenever the input makes us wait.
                None => {
                    self.stdout.flush()?;
                    let too_soon = self
                        .screen
                        .as_mut()
                        .and_then(|screen| screen.draw(&self.previous));
                    match too_soon {
                        Some(wait) => match tokio::time::timeout(wait, events.next()).await {
                            Ok(event) => event,
                            Err(_) => continue,
                        },
                        None => events.next().await,
                    }
                }
            };
            match event {
                Some(Event::Partial(partial)) => self.partial(partial.into_snapshot())?,
                Some(Event::Retry(retry)) => self.retry(&retry)?,
                Some(Event::FollowUp(follow_up)) => self.follow_up(&follow_up)?,
                Some(Event::Done(outcome)) => return self.end(*outcome),
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    fn partial(&mut self, snapshot: Snapshot) -> io::Result<()> {
        match self.output {
            Output::Partials => {
                // A closing bracket changes a partial, but not its JSON.
                let line = format!(
                    r#"{{"revision":{},"value":{snapshot}}}"#,
                    snapshot.revision()
                );
                if line != self.line {
                    self.write_line(&line)?;
                    self.line = line;
                }
            }
            Output::Patches => {
                let patches: Vec<String> = snapshot
                    .patches_since(&self.previous)
                    .iter()
                    .map(ToString::to_string)
                    .collect();
                if !patches.is_empty() {
                    self.write_line(&format!("[{}]", patches.join(",")))?;
                }
            }
            Output::Value | Output::Items | Output::Report => {}
        }
        let members = |snapshot: &Snapshot| snapshot.root().map_or(0, |root| root.len());
        match &mut self.screen {
            Some(screen) => screen.invalidate(),
            None if self.narrates
                && (members(&snapshot) > members(&self.previous) || snapshot.is_done()) =>
            {
                writeln!(io::stderr(), "  {snapshot}")?;
            }
            None => {}
        }
        self.previous = snapshot;
        Ok(())
    }

    fn retry(&mut self, retry: &Retry) -> io::Result<()> {
        let verdict = match retry.error.kind() {
            ErrorKind::Provider => "was cut short",
            _ if retry.stopped_early => "was stopped early",
            _ => "was rejected",
        };
        let note = format!(
            "Attempt {} {verdict}: {}\nAsking again.",
            retry.attempt,
            render::explain(&retry.error)
        );
        self.note(&note)
    }

    fn follow_up(
        &mut self,
        FollowUp {
            attempt,
            kind,
            places,
            error,
            ..
        }: &FollowUp,
    ) -> io::Result<()> {
        self.note(&match (kind, &places[..]) {
            (FollowUpKind::Continue, _) => {
                format!("Attempt {attempt} was cut off.\nAsking for the rest.")
            }
            (_, places) => format!(
                "Attempt {attempt} needs mending: {}\nAsking for {} alone.",
                render::explain(error),
                if places.len() == 1 {
                    "that value".into()
                } else {
                    format!("those {} values", places.len())
                }
            ),
        })
    }

    fn note(&mut self, note: &str) -> io::Result<()> {
        match &mut self.screen {
            Some(screen) => screen.set_aside(&self.previous, note),
            None if self.narrates => writeln!(io::stderr(), "{note}")?,
            None => {}
        }
        Ok(())
    }

    fn end<T>(mut self, outcome: Result<Answer<T>, Error>) -> Result<(), Failure> {
        if let Some(mut screen) = self.screen.take() {
            // What was accepted is about to be written out; what was not is left to be seen.
            if outcome.is_ok() {
                screen.erase()
            } else {
                screen.set_aside(&self.previous, "")
            }
        }
        let written = self.write_outcome(&outcome);
        // A reader that has gone does not make a failure a success.
        outcome.map_err(Failure::NoAnswer)?;
        Ok(written?)
    }

    fn write_outcome<T>(&mut self, outcome: &Result<Answer<T>, Error>) -> io::Result<()> {
        match (outcome, self.output) {
            (Err(error), _) if error.kind() == ErrorKind::Usage => {}
            (_, Output::Report) => self.write_line(&report::write(outcome, self.sections)?)?,
            (Ok(answer), Output::Value) => match answer
                .document
                .root()
                .as_str()
                .filter(|_| self.is_plain_text)
            {
                Some(text) => self.write_line(text)?,
                None if self.to_terminal => writeln!(
                    self.stdout,
                    "{}",
                    render::whole(
                        answer.document.snapshot(),
                        render::wants_colour(&io::stdout())
                    )
                )?,
                None => self
                    .stdout
                    .write_fmt(format_args!("{}\n", answer.document))?,
            },
            _ => {}
        }
        self.stdout.flush()
    }

    fn write_line(&mut self, line: &str) -> io::Result<()> {
        if self.to_terminal {
            writeln!(self.stdout, "{}", render::printable_lines(line))
        } else {
            writeln!(self.stdout, "{line}")
        }
    }
}
