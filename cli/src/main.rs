//! The `jsondrip` command.

mod args;
mod ask;
mod demo;
mod input;
mod output;
mod render;
mod report;
mod screen;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use jsondrip::ErrorKind;
use serde::de::IgnoredAny;

use crate::args::{Cli, Command};

/// The command writes the document itself, with every digit, so it needs no Rust value of it.
type Unread = IgnoredAny;

/// Why the command ends without an answer.
enum Failure {
    /// Bad usage, or a file or schema that cannot be read.
    Usage(String),
    NoAnswer(jsondrip::Error),
    Output(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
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
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Command::Parse(parse) => input::parse(parse, cli.output).await,
            Command::Ask(ask) => ask::ask(*ask, cli.output).await,
            Command::Demo => demo::demo(cli.output).await,
        }
    });
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
