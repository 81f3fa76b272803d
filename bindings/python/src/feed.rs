//! The input of a stream that Python reads from someone else's source.

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use jsondrip::{Live, Protocol, Reader, Sniffed};

use crate::Unread;

type Chunk = Result<Vec<u8>, String>;

/// What the pieces are.
#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Body,
    /// Text or a body, as their start shows.
    Bytes,
}

pub struct Feed {
    sender: UnboundedSender<Chunk>,
    /// Until the form is known.
    unstarted: Option<(Reader<Unread>, UnboundedReceiver<Chunk>, Vec<u8>)>,
}

impl Feed {
    pub fn new(reader: Reader<Unread>) -> Self {
        let (sender, receiver) = unbounded();
        Self {
            sender,
            unstarted: Some((reader, receiver, Vec::new())),
        }
    }

    /// Passes `piece` on. Gives the stream, if this is the piece that shows its form.
    pub fn push(&mut self, piece: Vec<u8>, form: Form) -> Option<Live<'static, Unread>> {
        let is_body = self
            .unstarted
            .as_mut()
            .and_then(|(_, _, start)| match form {
                Form::Text => Some(false),
                Form::Body => Some(true),
                Form::Bytes => {
                    start.extend(&piece);
                    match Protocol::sniff(start) {
                        Sniffed::Undecided => None,
                        sniffed => Some(sniffed != Sniffed::Text),
                    }
                }
            });
        let _ = self.sender.unbounded_send(Ok(piece));
        self.start(is_body?)
    }

    /// Ends the input, perhaps with a failure. Gives the stream, if it had not started.
    pub fn end(&mut self, failure: Option<String>) -> Option<Live<'static, Unread>> {
        if let Some(failure) = failure {
            let _ = self.sender.unbounded_send(Err(failure));
        }
        self.sender.close_channel();
        self.start(false)
    }

    fn start(&mut self, is_body: bool) -> Option<Live<'static, Unread>> {
        let (reader, pieces, _) = self.unstarted.take()?;
        Some(if is_body {
            reader.read_body(pieces)
        } else {
            reader.read_text(pieces)
        })
    }
}
