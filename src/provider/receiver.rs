//! Building one reply from whatever it arrives as: text, body bytes, events or deltas.

use std::error::Error as StdError;
use std::sync::Arc;

use super::calls::{CallHead, CallIndex};
use super::decoder::EventDecoder;
use super::reply::Channel;
use super::{Delta, Finish, Protocol, ProviderError, Reply};
use crate::parse::{Piece, Utf8, too_long};
use crate::{ErrorKind, Options};

/// Blanks secrets in a text that may be shown.
pub(crate) type Redact = Arc<dyn Fn(&mut String) + Send + Sync>;

/// What a reply arrives as, which decides what the end of the input means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// The end is a normal one.
    Text,
    /// A response body in this protocol, or in any.
    Body(Option<Protocol>),
    Deltas,
}

pub(crate) struct Receiver {
    pub reply: Reply,
    /// Nothing more is to be read: the input or the protocol has ended, or something failed.
    pub has_ended: bool,
    pub redact: Option<Redact>,
    options: Options,
    form: Form,
    utf8: Utf8,
    decoder: Option<Box<EventDecoder>>,
    calls: Option<Box<CallIndex>>,
    keep_alives: usize,
}

impl Receiver {
    pub fn new(form: Form, options: Options) -> Self {
        Self {
            reply: Reply::default(),
            has_ended: false,
            redact: None,
            options,
            form,
            utf8: Utf8::default(),
            decoder: None,
            calls: None,
            keep_alives: 0,
        }
    }

    /// Sets the form, for a reader that learns it from what is pushed.
    pub fn set_form(&mut self, form: Form) {
        self.form = form;
    }

    /// How many signs of life have come that added nothing to the reply.
    pub fn keep_alives(&self) -> usize {
        self.keep_alives
            + self
                .decoder
                .as_ref()
                .map_or(0, |decoder| decoder.keep_alives)
    }

    #[inline(always)]
    pub fn text(&mut self, piece: Piece<'_>) {
        match piece {
            Piece::Text(text) if !self.utf8.is_mid_character() => {
                self.reply.append(Channel::Text, text)
            }
            piece => self.text_bytes(piece.as_bytes()),
        }
        self.check_size();
    }

    #[inline(never)]
    fn text_bytes(&mut self, bytes: &[u8]) {
        if self
            .utf8
            .decode(bytes, |text| self.reply.append(Channel::Text, text))
            .is_err()
        {
            let message = format!("the text is not UTF-8 at byte {}", self.reply.text.len());
            self.fail(ProviderError::of_kind(ErrorKind::Invalid, message));
        }
    }

    #[inline]
    fn decode(&mut self, step: impl FnOnce(&mut EventDecoder, &mut Reply)) {
        let decoder = self.decoder.get_or_insert_with(|| {
            let protocol = if let Form::Body(protocol) = self.form {
                protocol
            } else {
                None
            };
            Box::new(EventDecoder::new(protocol, self.options))
        });
        step(decoder, &mut self.reply);
        self.has_ended |= decoder.has_ended;
        self.check_size();
    }

    /// Takes bytes of a body up to the end of the next event, or all of them.
    #[inline]
    pub fn body(&mut self, bytes: &mut &[u8]) {
        self.decode(|decoder, reply| decoder.read(bytes, reply));
    }

    /// Takes the data of an event that something else has framed.
    #[cfg(feature = "eventsource")]
    pub fn event(&mut self, data: &str) {
        self.decode(|decoder, reply| decoder.read_event(data, reply));
    }

    pub fn delta(&mut self, delta: Delta) {
        let reply = &mut self.reply;
        match delta {
            Delta::Text(text) => reply.append(Channel::Text, &text),
            Delta::Reasoning(text) => reply.append(Channel::Reasoning, &text),
            Delta::Refusal(text) => reply.append(Channel::Refusal, &text),
            Delta::ToolCall(call) => {
                let index = reply.add_call(&call.id, &call.name);
                reply.add_arguments(index, &call.arguments);
            }
            Delta::Arguments(text) => {
                let latest = reply
                    .tool_calls
                    .len()
                    .checked_sub(1)
                    .unwrap_or_else(|| reply.add_call("", ""));
                reply.add_arguments(latest, &text);
            }
            Delta::CallPiece { index, piece } => {
                let head = CallHead {
                    index: Some(index.into()),
                    id: &piece.id,
                    name: &piece.name,
                    arguments: &piece.arguments,
                };
                let calls = self.calls.get_or_insert_default();
                let found = calls.find(head, reply);
                let call = calls.note(found, head, reply);
                reply.add_arguments(call, &piece.arguments);
            }
            Delta::Usage(usage) => reply.usage = usage.or(reply.usage),
            Delta::Model(name) => reply.model = Some(name),
            Delta::KeepAlive => self.keep_alives += 1,
            Delta::Finish(finish) => reply.end(finish, None),
        }
        self.check_size();
    }

    #[inline]
    fn check_size(&mut self) {
        if self.reply.size > self.options.max_reply_bytes {
            self.pass_limit();
        }
    }

    #[cold]
    fn pass_limit(&mut self) {
        self.fail(ProviderError::of_kind(
            ErrorKind::Limit,
            too_long(self.options.max_reply_bytes).message(),
        ));
    }

    pub fn fail(&mut self, failure: ProviderError) {
        self.reply.fail(failure);
        self.has_ended = true;
    }

    /// The input has ended.
    pub fn end(&mut self) {
        match self.form {
            _ if self.has_ended => {}
            Form::Text if self.utf8.is_mid_character() => {}
            Form::Text => self.reply.end(Finish::Stop, None),
            Form::Body(_) => {
                let redact = self.redact.clone();
                self.decode(|decoder, reply| decoder.end(reply, redact.as_ref()));
            }
            Form::Deltas => {}
        }
        self.has_ended = true;
    }

    /// Whether the provider has said how the reply ends, so that only its usage can still come.
    pub fn knows_finish(&self) -> bool {
        match self.reply.finish {
            Finish::Incomplete => false,
            finish => {
                !finish.is_normal()
                    || self
                        .decoder
                        .as_ref()
                        .is_none_or(|decoder| decoder.is_finish_final())
            }
        }
    }

    /// The input has failed. That is no loss once the reply is known to be whole.
    pub fn break_off(&mut self, error: Box<dyn StdError + Send + Sync>) {
        let failure = ProviderError::unboxed(error)
            .unwrap_or_else(|other| ProviderError::of_network("the stream broke off", other));
        self.give_up(failure);
    }

    /// Stops waiting for more, with `failure` unless the reply is known to be whole.
    pub fn give_up(&mut self, failure: ProviderError) {
        // An error that the provider itself reports stands even after a finish.
        match self.reply.finish {
            _ if !failure.is_of_the_line() => self.reply.fail(failure),
            _ if self.knows_finish() => {}
            finish if finish.is_normal() => {
                (self.reply.finish, self.reply.may_be_whole) = (Finish::Incomplete, true)
            }
            _ => self.reply.fail(failure),
        }
        self.has_ended = true;
    }

    /// The reply, once nothing more is to be read.
    pub fn close(&mut self) {
        let reply = &mut self.reply;
        if reply.finish.is_normal() {
            reply.settle_arguments();
        }
        if let Some(redact) = &self.redact {
            reply
                .failure
                .iter_mut()
                .for_each(|failure| failure.redact(redact));
            reply
                .provider_finish
                .iter_mut()
                .chain([&mut reply.refusal])
                .for_each(|text| redact(text));
        }
    }
}
