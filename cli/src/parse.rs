//! `jsondrip parse`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt, stream};
use jsondrip::{Protocol, Reader, Schema, Sniffed};

use crate::args::{Form, Parse};
use crate::files::{as_utf8, schema, unreadable};
use crate::output::{Presenter, Wanted};
use crate::{Failure, Unread};

const READ_BYTES: usize = 256 << 10;

pub async fn parse(parse: Parse, wanted: Wanted) -> Result<(), Failure> {
    let schema = schema(&parse.rules)?
        .map_or_else(|| Schema::new(true.into()).map_err(Failure::NoAnswer), Ok)?;
    let wanted = wanted.of(Some(&schema));
    let reader = Reader::<Unread>::with_schema(schema).options(parse.rules.options());
    let path = parse.file.as_deref().filter(|&path| path != "-");
    let name = path.unwrap_or(Path::new("standard input"));
    let mut input: Box<dyn Read + Send> = match path {
        Some(path) => Box::new(as_utf8(
            File::open(path).map_err(|error| unreadable(name, error))?,
        )),
        None => Box::new(as_utf8(io::stdin())),
    };

    let (mut prefix, mut form) = (Vec::new(), parse.from);
    while prefix.is_empty() || matches!(form, Form::Auto) {
        let more = read_some(&mut input).map_err(|error| unreadable(name, error))?;
        if more.is_empty() {
            break;
        }
        prefix.extend(more);
        form = match (form, Protocol::sniff(&prefix)) {
            (Form::Auto, Sniffed::Protocol(protocol)) => Form::Body(protocol),
            (Form::Auto, Sniffed::Text) => Form::Text,
            (form, _) => form,
        };
    }
    let size = parse.chunk.map_or(usize::MAX, Into::into);
    let chunks = as_they_come(prefix, input).flat_map(move |read| {
        stream::iter(match read {
            Ok(bytes) if bytes.len() > size => {
                bytes.chunks(size).map(|chunk| Ok(chunk.to_vec())).collect()
            }
            whole => vec![whole],
        })
    });
    let live = match form {
        Form::Body(protocol) => reader.protocol(protocol).read_body(chunks),
        Form::Auto | Form::Text => reader.read_text(chunks),
    };
    Presenter::new(wanted, matches!(form, Form::Body(_)))
        .present(live)
        .await
}

/// What has arrived, once something has. Empty at the end.
fn read_some(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; READ_BYTES];
    let len = input.read(&mut bytes)?;
    bytes.truncate(len);
    Ok(bytes)
}

/// Reading blocks, so it has a thread of its own.
fn as_they_come(
    first: Vec<u8>,
    mut input: Box<dyn Read + Send>,
) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let (mut sender, receiver) = mpsc::channel(4);
    let has_ended = first.is_empty();
    std::thread::spawn(move || {
        let reads = std::iter::repeat_with(|| read_some(&mut input)).take(if has_ended {
            0
        } else {
            usize::MAX
        });
        let reads = reads.take_while(|read| !read.as_ref().is_ok_and(Vec::is_empty));
        futures::executor::block_on(sender.send_all(&mut stream::iter(reads.map(Ok))))
    });
    stream::iter([Ok(first)]).chain(receiver)
}
