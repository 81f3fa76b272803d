//! The file of a batch's results.
//!
//! Each line stands alone, and is added in one write. So however a batch ends, only the last line can be torn.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use jsondrip::{Document, Error, Report, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::rows::Id;
use crate::Failure;
use crate::files::{as_utf8, unreadable};

const VERSION: u64 = 1;
const LINE_START: &[u8] = br#"{"id":"#;

pub enum Outcome {
    /// The row or its file could not be read, for this reason.
    Unreadable(String),
    Asked(Result<Box<(Document, Report)>, Error>),
}

impl Outcome {
    pub fn usage(&self) -> Usage {
        match self {
            Self::Unreadable(_) => Usage::default(),
            Self::Asked(Ok(answer)) => answer.1.known_usage,
            Self::Asked(Err(error)) => error.report().known_usage,
        }
    }

    /// The kind and the message of its error.
    pub fn failure(&self) -> Option<(&'static str, String)> {
        match self {
            Self::Unreadable(message) => Some(("input", message.clone())),
            Self::Asked(asked) => asked
                .as_ref()
                .err()
                .map(|error| (error.kind().as_str(), error.to_string())),
        }
    }
}

/// What is read back of a line.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    #[serde(default, rename = "value", deserialize_with = "is_there")]
    has_value: bool,
    error: Option<IgnoredAny>,
    question: &'a str,
    input: &'a str,
}

/// `null` is a value too.
fn is_there<'de, D: serde::Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

pub struct Results {
    path: PathBuf,
    file: File,
    /// The fingerprint of the prompt and the schema.
    question: String,
    /// For each id with a value, the fingerprint of its row.
    done: HashMap<String, u64>,
    /// The ids with an error.
    failed: HashSet<String>,
    /// Some line is an error or torn, or lacks its end.
    is_untidy: bool,
}

impl Results {
    /// Reads what earlier runs wrote. Nothing is changed yet.
    pub fn open(path: &Path, question: u64) -> Result<Self, Failure> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(|error| unreadable(path, error))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(unreadable(path, "another batch is writing to it"));
        }
        let mut results = Self {
            path: path.into(),
            file,
            question: format!("{question:016x}"),
            done: HashMap::new(),
            failed: HashSet::new(),
            is_untidy: false,
        };
        let (mut done, mut failed) = (HashMap::new(), HashSet::new());
        results.is_untidy = results
            .each_value(
                |id, input, _| Ok(_ = done.insert(id.key, input)),
                |id| _ = failed.insert(id.key),
            )
            .map_err(|error| unreadable(path, error))?;
        Ok(Self {
            done,
            failed,
            ..results
        })
    }

    /// Visits each line that has a value, and each id that has an error. True if the file has anything but values.
    fn each_value(
        &self,
        mut visit: impl FnMut(Id, u64, &[u8]) -> io::Result<()>,
        mut visit_failed: impl FnMut(Id),
    ) -> io::Result<bool> {
        if !self.file.metadata()?.is_file() {
            return Ok(false);
        }
        (&self.file).rewind()?;
        let (mut lines, mut line, mut len) = (BufReader::new(as_utf8(&self.file)), Vec::new(), 0);
        let (mut is_untidy, mut has_result) = (false, false);
        for number in 1.. {
            line.clear();
            if lines.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let refuse =
                |why: &str| io::Error::other(format!("line {number} {why}; give another --out"));
            let (text, has_end) = (line.trim_ascii(), line.ends_with(b"\n"));
            (len, is_untidy) = (len + line.len() as u64, is_untidy || !has_end);
            let version = serde_json::from_slice::<Versioned>(text);
            let is_ours = text.starts_with(LINE_START)
                || LINE_START.starts_with(text)
                || text.starts_with(b"\0");
            match version.map(|line| line.version) {
                Ok(VERSION) => has_result = true,
                Ok(other) => {
                    return Err(refuse(&format!(
                        "is of version {other}, and this release knows only version {VERSION}"
                    )));
                }
                Err(error)
                    if text.is_empty()
                        || (!has_end && !error.is_data() && (is_ours || has_result)) =>
                {
                    continue;
                }
                Err(_) => return Err(refuse("is no result of a batch")),
            }
            let read = serde_json::from_slice::<Line<'_>>(text).ok();
            let read = read.and_then(|line| {
                Some((
                    Id::read(line.id)?,
                    u64::from_str_radix(line.input, 16).ok()?,
                    line,
                ))
            });
            match read.ok_or_else(|| refuse("is no result of a batch"))? {
                (
                    id,
                    _,
                    Line { error: Some(_), .. }
                    | Line {
                        has_value: false, ..
                    },
                ) => {
                    is_untidy = true;
                    visit_failed(id);
                }
                (.., Line { question, .. }) if question != self.question => {
                    return Err(refuse("is from another prompt or schema"));
                }
                (id, input, _) => visit(id, input, text)?,
            }
        }
        // An editor may have saved it in another encoding.
        Ok(is_untidy || len != self.file.metadata()?.len())
    }

    /// The fingerprint of the row that gave `id` its value.
    pub fn input_of(&self, id: &str) -> Option<u64> {
        self.done.get(id).copied()
    }

    /// Leaves only the lines with a value, since the rest is about to be tried again, and gives the ids with a value and with none.
    pub fn start(&mut self) -> Result<(HashMap<String, u64>, HashSet<String>), Failure> {
        if self.is_untidy {
            self.tidy().map_err(|error| unreadable(&self.path, error))?;
        }
        Ok((
            std::mem::take(&mut self.done),
            std::mem::take(&mut self.failed),
        ))
    }

    /// The old file stands until the new one is whole.
    fn tidy(&mut self) -> io::Result<()> {
        let path = self.path.canonicalize()?;
        let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let mut lines = BufWriter::new(new.as_file());
        self.each_value(
            |_, _, line| lines.write_all(line).and_then(|()| lines.write_all(b"\n")),
            drop,
        )?;
        let file = lines.into_inner()?;
        file.set_permissions(self.file.metadata()?.permissions())?;
        file.sync_all()?;
        let _ = file.try_lock();
        self.file = new.persist(path)?;
        Ok(())
    }

    pub fn add(&mut self, id: &Id, input: u64, outcome: &Outcome) -> Result<(), Failure> {
        let result = match (outcome, outcome.failure()) {
            (Outcome::Asked(Ok(answer)), _) => format!(r#""value":{}"#, answer.0),
            (_, failure) => format!(
                r#""error":{}"#,
                json!(failure.map(|(kind, message)| json!({"kind": kind, "message": message})))
            ),
        };
        let (usage, question) = (
            json!(Some(outcome.usage()).filter(|usage| usage.is_known())),
            &self.question,
        );
        let line = format!(
            r#"{{"id":{},{result},"usage":{usage},"version":{VERSION},"question":"{question}","input":"{input:016x}"}}"#,
            id.json
        );
        self.file
            .write_all((line + "\n").as_bytes())
            .map_err(|error| unreadable(&self.path, error))
    }

    pub fn sync(&self) -> Result<(), Failure> {
        let is_file = self.file.metadata().is_ok_and(|about| about.is_file());
        if is_file {
            self.file.sync_all()
        } else {
            Ok(())
        }
        .map_err(|error| unreadable(&self.path, error))
    }
}
