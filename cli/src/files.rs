//! Reading what people give the command: schemas, texts and attachments.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use jsondrip::{MediaKind, Part, Schema};

use crate::Failure;
use crate::args::Rules;

/// Just past the library's limit, so that it is the one to refuse.
const MAX_SCHEMA_BYTES: u64 = (16 << 20) + 1;
/// No provider takes more in one request.
pub const MAX_BYTES: u64 = 100_000_000;

/// A byte-order mark is dropped, and UTF-16 that has one becomes UTF-8.
pub fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

pub fn unreadable(name: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::Usage(format!("{}: {error}", name.display()))
}

pub fn schema(rules: &Rules) -> Result<Option<Schema>, Failure> {
    let Some(path) = &rules.schema else {
        return Ok(None);
    };
    let (name, text) = match path
        .to_str()
        .filter(|text| text.trim_start().starts_with('{'))
    {
        Some(json) => (Path::new("--schema"), Ok(json.to_owned())),
        None => (
            &**path,
            File::open(path)
                .and_then(|file| io::read_to_string(as_utf8(file).take(MAX_SCHEMA_BYTES))),
        ),
    };
    let schema = text
        .map_err(|error| unreadable(name, error))?
        .parse::<Schema>();
    let schema = schema.and_then(|schema| {
        if rules.no_extra_keys {
            schema.no_extra_keys()
        } else {
            Ok(schema)
        }
    });
    schema.map(Some).map_err(|error| unreadable(name, error))
}

/// `text` as it would be had it been saved plainly. `None` if it is blank.
pub fn plain_text(text: &str) -> Option<Part> {
    let text = text.replace("\r\n", "\n");
    let first_word = text.find(|c: char| !c.is_whitespace())?;
    Some(Part::text(
        text[text[..first_word].rfind('\n').map_or(0, |at| at + 1)..].trim_end(),
    ))
}

/// An image, a PDF or a text. `None` if it is blank.
pub fn document(source: impl Read) -> io::Result<Option<Part>> {
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("no provider takes more than 100 MB"));
    } else if MediaKind::of(&bytes).is_some() {
        return Part::bytes(bytes).map(Some).map_err(io::Error::other);
    }
    let text = io::read_to_string(as_utf8(&bytes[..]))
        .ok()
        .filter(|text| !text.contains('\0'));
    let unknown =
        || io::Error::other("it is not UTF-8 text, an image (PNG, JPEG, GIF, WebP, HEIC) or a PDF");
    Ok(plain_text(&text.ok_or_else(unknown)?))
}

/// The file or the link `name`. The error names it, unless it is a link, which may hold a token.
pub fn attachment(name: &Path) -> Result<Part, String> {
    let is_link = |text: &&str| {
        ["https://", "http://", "s3://", "gs://"]
            .iter()
            .any(|start| text.starts_with(start))
    };
    if let Some(link) = name.to_str().filter(is_link) {
        return Part::link(link).map_err(|error| error.to_string());
    }
    // Asked about nothing, a model makes something up.
    let part = File::open(name)
        .and_then(document)
        .and_then(|part| part.ok_or_else(|| io::Error::other("it is empty")));
    part.map_err(|error| format!("{}: {error}", name.display()))
}
