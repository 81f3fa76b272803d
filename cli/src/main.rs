//! The `jsondrip` command.

mod args;
mod ask;
mod batch;
mod demo;
mod extractor;
mod files;
mod items;
mod output;
mod parse;
mod render;
mod report;
mod screen;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use jsondrip::ErrorKind;
use serde::de::IgnoredAny;

use crate::args::{Cli, Command, Output};
use crate::output::Wanted;

/// The command writes the document itself, with every digit, so it needs no Rust value of it.
type Unread = IgnoredAny;

/// Why the command ends without an answer.
enum Failure {
    /// Bad usage, or a file or schema that cannot be read.
    Usage(String),
    NoAnswer(jsondrip::Error),
    /// Some of the answers, or some of a list, are missing.
    Incomplete(String),
    Output(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// Tells one run of texts from another. It is saved, so it is the same in every release.
fn fingerprint(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    texts.into_iter().fold(0, |seed, text| {
        twox_hash::XxHash64::oneshot(seed, text.as_ref())
    })
}

fn main() -> ExitCode {
    let (status, message) = match run(Cli::parse()) {
        Ok(()) => return ExitCode::SUCCESS,
        // Whoever was reading has all that they want.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Failure::Output(error)) => (2, format!("cannot write the output: {error}")),
        Err(Failure::Usage(message)) => (2, message),
        Err(Failure::Incomplete(message)) => (1, message),
        Err(Failure::NoAnswer(error)) => {
            let status = match error.kind() {
                ErrorKind::Usage => 2,
                ErrorKind::Provider | ErrorKind::Deadline => 3,
                _ => 1,
            };
            let _ = writeln!(io::stderr(), "jsondrip: {}", render::explain(&error));
            return ExitCode::from(status);
        }
    };
    let _ = writeln!(io::stderr(), "jsondrip: {}", render::printable(&message));
    ExitCode::from(status)
}

fn run(cli: Cli) -> Result<(), Failure> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    if matches!(cli.command, Command::Ask(_) | Command::Batch(_)) {
        runtime.enable_io();
    }
    let runtime = runtime.enable_time().build()?;
    let outcome = runtime.block_on(async {
        let wanted = Wanted {
            output: cli.output,
            path: cli.path,
        };
        match cli.command {
            _ if wanted.path.is_some() && wanted.output != Output::Items => {
                Err(Failure::Usage("--path is for --output items".into()))
            }
            Command::Parse(parse) => parse::parse(parse, wanted).await,
            Command::Ask(ask) => ask::ask(*ask, wanted).await,
            Command::Batch(_) if wanted.output != Output::Value => Err(Failure::Usage(
                "batch writes to --out, and takes no --output".into(),
            )),
            Command::Batch(batch) => batch::batch(*batch).await,
            Command::Demo => demo::demo(wanted).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "jsondrip", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    });
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
