//! The kinds of stream that a reply can come from.

use std::error::Error as StdError;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::Stream;

use super::decoder::EventDecoder;
use super::failure::ProviderError;
use super::reply::Channel;
use super::{Finish, Protocol, Reply, Usage};
use crate::parse::{Piece, Utf8};
use crate::{Chunk, Error, ErrorKind, Options};

/// An item of an input stream: a [`Chunk`], or a `Result` of one.
pub trait StreamItem {
    #[doc(hidden)]
    type Chunk: Chunk + Send;

    #[doc(hidden)]
    fn into_chunk(self) -> Result<Self::Chunk, Box<dyn StdError + Send + Sync>>;
}

impl<C: Chunk + Send> StreamItem for C {
    type Chunk = C;

    #[inline]
    fn into_chunk(self) -> Result<C, Box<dyn StdError + Send + Sync>> {
        Ok(self)
    }
}

impl<C: Chunk + Send, E: Into<Box<dyn StdError + Send + Sync>>> StreamItem for Result<C, E> {
    type Chunk = C;

    #[inline]
    fn into_chunk(self) -> Result<C, Box<dyn StdError + Send + Sync>> {
        self.map_err(Into::into)
    }
}

/// A piece of a reply, from a client that has already decoded its provider's protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the text.
    Text(String),
    /// More reasoning.
    Reasoning(String),
    /// More of the model's words in declining.
    Refusal(String),
    /// A call starts, perhaps with some or all of its arguments.
    ToolCall(super::ToolCall),
    /// More of the latest call's arguments.
    Arguments(String),
    /// The counts so far.
    Usage(Usage),
    /// How the reply ends. Without one, the end of the stream is a normal end.
    Finish(Finish),
}

/// Adds to a reply, one small step at a time.
pub(crate) trait Source: Send {
    /// Takes one step. False once the reply has ended, well or badly.
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool>;
}

fn break_off(reply: &mut Reply, error: Box<dyn StdError + Send + Sync>) -> bool {
    let failure = match error.downcast::<Error>() {
        Ok(ours) => ours
            .provider_error()
            .cloned()
            .unwrap_or_else(|| ProviderError::of_kind(ours.kind(), ours.message())),
        Err(other) => ProviderError::of_network("the stream broke off", other),
    };
    reply.fail(failure);
    false
}

pub(crate) struct TextSource<S> {
    stream: Pin<Box<S>>,
    utf8: Utf8,
}

impl<S> TextSource<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream: Box::pin(stream),
            utf8: Utf8::default(),
        }
    }
}

impl<S: Stream<Item: StreamItem> + Send> Source for TextSource<S> {
    #[inline]
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool> {
        let chunk = match ready!(self.stream.as_mut().poll_next(cx)).map(StreamItem::into_chunk) {
            Some(Ok(chunk)) => chunk,
            Some(Err(error)) => return Poll::Ready(break_off(reply, error)),
            None => {
                reply.end(
                    if self.utf8.is_mid_character() {
                        Finish::Incomplete
                    } else {
                        Finish::Stop
                    },
                    None,
                );
                return Poll::Ready(false);
            }
        };
        match chunk.piece() {
            Piece::Text(text) if !self.utf8.is_mid_character() => reply.append(Channel::Text, text),
            piece => {
                if self
                    .utf8
                    .decode(piece.as_bytes(), |text| reply.append(Channel::Text, text))
                    .is_err()
                {
                    reply.fail(ProviderError::of_kind(
                        ErrorKind::Invalid,
                        format!("the text is not UTF-8 at byte {}", reply.text.len()),
                    ));
                    return Poll::Ready(false);
                }
            }
        }
        Poll::Ready(true)
    }
}

pub(crate) struct BodySource<S: Stream<Item: StreamItem>> {
    stream: Pin<Box<S>>,
    /// The current chunk, and how much of it has been read.
    chunk: Option<<S::Item as StreamItem>::Chunk>,
    offset: usize,
    decoder: EventDecoder,
}

impl<S: Stream<Item: StreamItem>> BodySource<S> {
    pub fn new(stream: S, protocol: Option<Protocol>, options: Options) -> Self {
        Self {
            stream: Box::pin(stream),
            chunk: None,
            offset: 0,
            decoder: EventDecoder::new(protocol, options),
        }
    }
}

impl<S: Stream<Item: StreamItem> + Send> Source for BodySource<S> {
    #[inline]
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool> {
        let chunk = match &self.chunk {
            Some(chunk) => chunk,
            None => match ready!(self.stream.as_mut().poll_next(cx)).map(StreamItem::into_chunk) {
                Some(Ok(chunk)) => self.chunk.insert(chunk),
                Some(Err(error)) => return Poll::Ready(break_off(reply, error)),
                None => {
                    self.decoder.end(reply);
                    return Poll::Ready(false);
                }
            },
        };
        let all = chunk.piece().as_bytes();
        let mut rest = &all[self.offset..];
        self.decoder.read(&mut rest, reply);
        self.offset = all.len() - rest.len();
        if rest.is_empty() {
            (self.chunk, self.offset) = (None, 0);
        }
        Poll::Ready(!self.decoder.has_ended)
    }
}

#[cfg(feature = "eventsource")]
pub(crate) struct EventSource<S> {
    stream: Pin<Box<S>>,
    decoder: EventDecoder,
}

#[cfg(feature = "eventsource")]
impl<S> EventSource<S> {
    pub fn new(stream: S, protocol: Option<Protocol>, options: Options) -> Self {
        Self {
            stream: Box::pin(stream),
            decoder: EventDecoder::new(protocol, options),
        }
    }
}

#[cfg(feature = "eventsource")]
impl<S: Stream<Item = Result<eventsource_stream::Event, E>> + Send, E: std::fmt::Display> Source
    for EventSource<S>
{
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool> {
        Poll::Ready(match ready!(self.stream.as_mut().poll_next(cx)) {
            Some(Ok(event)) => {
                self.decoder.read_event(&event.data, reply);
                !self.decoder.has_ended
            }
            Some(Err(error)) => break_off(reply, error.to_string().into()),
            None => false,
        })
    }
}

pub(crate) struct DeltaSource<S> {
    stream: Pin<Box<S>>,
    finish: Finish,
}

impl<S> DeltaSource<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream: Box::pin(stream),
            finish: Finish::Stop,
        }
    }
}

impl<S: Stream<Item = Result<Delta, Error>> + Send> Source for DeltaSource<S> {
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool> {
        match ready!(self.stream.as_mut().poll_next(cx)) {
            Some(Ok(Delta::Text(text))) => reply.append(Channel::Text, &text),
            Some(Ok(Delta::Reasoning(text))) => reply.append(Channel::Reasoning, &text),
            Some(Ok(Delta::Refusal(text))) => reply.append(Channel::Refusal, &text),
            Some(Ok(Delta::ToolCall(call))) => {
                let index = reply.add_call(&call.id, &call.name);
                reply.append(Channel::Arguments(index), &call.arguments);
            }
            Some(Ok(Delta::Arguments(text))) => {
                let latest = reply
                    .tool_calls
                    .len()
                    .checked_sub(1)
                    .unwrap_or_else(|| reply.add_call("", ""));
                reply.append(Channel::Arguments(latest), &text);
            }
            Some(Ok(Delta::Usage(usage))) => reply.usage = usage,
            Some(Ok(Delta::Finish(finish))) => self.finish = finish,
            Some(Err(error)) => return Poll::Ready(break_off(reply, error.into())),
            None => {
                reply.end(self.finish, None);
                return Poll::Ready(false);
            }
        }
        Poll::Ready(true)
    }
}
