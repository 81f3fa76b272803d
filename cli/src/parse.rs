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
    let mut reads = match path {
        Some(path) => reads_of(File::open(path).map_err(|error| unreadable(name, error))?),
        None => reads_of(io::stdin()),
    };

    let (mut prefix, mut form) = (Vec::new(), parse.from);
    while prefix.is_empty() || matches!(form, Form::Auto) {
        let Some(more) = reads.next() else { break };
        prefix.extend(more.map_err(|error| unreadable(name, error))?);
        form = match (form, Protocol::sniff(&prefix)) {
            (Form::Auto, Sniffed::Protocol(protocol)) => Form::Body(protocol),
            (Form::Auto, Sniffed::Text) => Form::Text,
            (form, _) => form,
        };
    }
    let size = parse.chunk.map_or(usize::MAX, Into::into);
    let chunks = as_they_come(prefix, reads).flat_map(move |read| {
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

type Reads = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

/// What has arrived, each time that something has.
fn reads_of(input: impl Read + Send + 'static) -> Reads {
    let (mut input, mut buffer) = (as_utf8(input), vec![0; READ_BYTES]);
    let read = move || match input.read(&mut buffer) {
        Ok(0) => None,
        read => Some(read.map(|len| buffer[..len].to_vec())),
    };
    Box::new(std::iter::from_fn(read).fuse())
}

/// Reading blocks, so it has a thread of its own.
fn as_they_come(first: Vec<u8>, reads: Reads) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let (mut sender, receiver) = mpsc::channel(4);
    std::thread::spawn(move || {
        futures::executor::block_on(sender.send_all(&mut stream::iter(reads.map(Ok))))
    });
    stream::iter([Ok(first)]).chain(receiver)
}
