//! Running the command.

#![allow(dead_code)]

#[path = "../../../tests/support/bodies.rs"]
pub mod bodies;
#[path = "../../../tests/support/server.rs"]
pub mod server;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use jsondrip::Protocol;
use serde_json::Value;
use tempfile::NamedTempFile;

pub const CHAT: Protocol = Protocol::OpenAiChat;

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn start(arguments: &[&str], environment: &[(&str, &str)]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jsondrip"));
    command
        .args(arguments)
        .env_remove("OPENAI_BASE_URL")
        .envs(environment.iter().copied());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn wait(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

pub fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut child = start(arguments, &[]);
    // A command that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    wait(child)
}

pub fn file(bytes: impl AsRef<[u8]>) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let path = file.path().to_str().unwrap().to_owned();
    (file, path)
}

/// Waits without holding up a server on this thread.
pub async fn ended(child: Child) -> Ran {
    tokio::task::spawn_blocking(|| wait(child)).await.unwrap()
}
