//! What a batch asks about: rows of JSON Lines, or files. Only one row at a time is held.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use jsondrip::{Content, Part};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::files::{self, MAX_BYTES, unreadable};
use crate::{Failure, fingerprint};

pub struct Id {
    /// As it was written.
    pub json: String,
    /// What tells it from others: `7` and `"7"` are one.
    pub key: String,
}

impl Id {
    /// `None` unless `json` is a string or a number.
    pub fn read(json: &RawValue) -> Option<Self> {
        let json = json.get();
        let number = || {
            json.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                .then(|| json.to_owned())
        };
        Some(Self {
            key: serde_json::from_str(json).ok().or_else(number)?,
            json: json.into(),
        })
    }

    fn named(key: String) -> Self {
        Self {
            json: jsondrip::Quoted(&key).to_string(),
            key,
        }
    }
}

pub struct Row {
    pub id: Id,
    /// The error is why the row cannot be read.
    content: Result<(Option<Part>, Vec<PathBuf>), String>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    attach: Option<&'a RawValue>,
}

impl Row {
    /// The row that is number `number`, from one, of those that are not blank.
    fn read(line: &[u8], number: usize) -> Self {
        let unnamed = || Id::named(format!("row {number}"));
        let (is_utf8, lossy) = (str::from_utf8(line).is_ok(), String::from_utf8_lossy(line));
        let line = match serde_json::from_str::<Line<'_>>(&lossy) {
            Ok(read) if line.trim_ascii_start().starts_with(b"{") => read,
            Ok(_) => {
                return Self {
                    id: unnamed(),
                    content: Err("the row is not a JSON object".into()),
                };
            }
            Err(error) => {
                return Self {
                    id: unnamed(),
                    content: Err(format!("the row is not a JSON object: {error}")),
                };
            }
        };
        let Some(id) = line.id.map_or_else(|| Some(unnamed()), Id::read) else {
            return Self {
                id: unnamed(),
                content: Err("the id is neither a string nor a number".into()),
            };
        };
        let text = line.text.map(|text| match text.get() {
            string if string.starts_with('"') => serde_json::from_str(string),
            other => Ok(other.to_owned()),
        });
        let text = match text.transpose() {
            Ok(text) if is_utf8 => text.and_then(|text| files::plain_text(&text)),
            _ => {
                let why = if is_utf8 {
                    r#""text" has half of a surrogate pair"#
                } else {
                    "the row is not UTF-8"
                };
                return Self {
                    id,
                    content: Err(why.into()),
                };
            }
        };
        let attach = line.attach.map_or(Ok(Vec::new()), |names| {
            serde_json::from_str(names.get())
                .or_else(|_| serde_json::from_str(names.get()).map(|name| vec![name]))
        });
        let content = match attach {
            Err(_) => Err(r#""attach" is neither a file's name nor a list of them"#.into()),
            // Asked about nothing, a model makes something up.
            Ok(names) if names.is_empty() && text.is_none() => {
                Err(r#"the row has no "text" and no "attach""#.into())
            }
            Ok(names) => Ok((text, names)),
        };
        Self { id, content }
    }

    /// Its text and its files, which are read now.
    pub fn parts(&self) -> Result<Vec<Part>, String> {
        let (text, names) = self.content.as_ref()?;
        text.iter()
            .cloned()
            .map(Ok)
            .chain(names.iter().map(|name| files::attachment(name)))
            .collect()
    }
}

pub fn content_fingerprint(parts: &[Part]) -> u64 {
    fingerprint(parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(&**text),
        Content::Media(media) => media.base64().or(media.link()),
        _ => None,
    }))
}

pub enum Rows {
    Lines(PathBuf, File),
    Files(Vec<PathBuf>),
}

impl Rows {
    pub fn open(input: Option<&Path>, files: Vec<PathBuf>) -> Result<Self, Failure> {
        let Some(path) = input else {
            return Ok(Self::Files(files));
        };
        // The rows are read twice, which a pipe does not allow.
        let copy = |source: &mut dyn Read| {
            tempfile::tempfile().and_then(|mut copy| io::copy(source, &mut copy).map(|_| copy))
        };
        let file = match path == "-" {
            true => copy(&mut io::stdin()),
            false => File::open(path).and_then(|mut file| {
                if file.metadata()?.is_file() {
                    Ok(file)
                } else {
                    copy(&mut file)
                }
            }),
        };
        Ok(Self::Lines(
            path.into(),
            file.map_err(|error| unreadable(path, error))?,
        ))
    }

    /// The rows, from the first.
    pub fn iter(&self) -> Result<Box<dyn Iterator<Item = Result<Row, Failure>> + '_>, Failure> {
        let (path, mut file) = match self {
            Self::Lines(path, file) => (path, file),
            Self::Files(paths) => {
                let row = |path: &PathBuf| {
                    Ok(Row {
                        id: Id::named(path.display().to_string()),
                        content: Ok((None, vec![path.clone()])),
                    })
                };
                return Ok(Box::new(paths.iter().map(row)));
            }
        };
        file.rewind().map_err(|error| unreadable(path, error))?;
        let (mut lines, mut line, mut count) =
            (BufReader::new(files::as_utf8(file)), Vec::new(), 0);
        Ok(Box::new(std::iter::from_fn(move || {
            loop {
                line.clear();
                let len = match lines.by_ref().take(MAX_BYTES).read_until(b'\n', &mut line) {
                    Err(error) => return Some(Err(unreadable(path, error))),
                    Ok(len) if len as u64 == MAX_BYTES => {
                        return Some(Err(unreadable(path, "a line has more than 100 MB")));
                    }
                    Ok(len) => len,
                };
                // Files that were joined each keep their byte-order mark.
                let row = line
                    .strip_prefix("\u{FEFF}".as_bytes())
                    .unwrap_or(&line)
                    .trim_ascii();
                if len == 0 {
                    return None;
                } else if count == 0 && (row == b"{" || row.starts_with(b"[")) {
                    return Some(Err(unreadable(
                        path,
                        "it is not JSON Lines, which has one whole object on each line; jq -c makes that",
                    )));
                } else if !row.is_empty() {
                    count += 1;
                    return Some(Ok(Row::read(row, count)));
                }
            }
        })))
    }
}
