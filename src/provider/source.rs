//! The kinds of stream that a reply can come from.

use std::error::Error as StdError;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::Stream;

use super::Delta;
use super::receiver::Receiver;
use crate::{Chunk, Error};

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

/// Feeds a receiver, one small step at a time.
pub(crate) trait Source: Send {
    fn poll_step(&mut self, cx: &mut Context<'_>, receiver: &mut Receiver) -> Poll<()>;

    /// Reads to the end of the input after the reply has ended, so that its connection can be used again.
    fn poll_drain(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

/// A stream of which `take` hands each item to the receiver whole.
pub(crate) struct ItemSource<S, F> {
    stream: Pin<Box<S>>,
    take: F,
}

type Failed = Box<dyn StdError + Send + Sync>;
type Taken = Result<(), Failed>;

impl<S: Stream + Send, F: Fn(S::Item, &mut Receiver) -> Taken + Send> ItemSource<S, F> {
    pub fn new(stream: S, take: F) -> Self {
        Self {
            stream: Box::pin(stream),
            take,
        }
    }
}

impl<S: Stream + Send, F: Fn(S::Item, &mut Receiver) -> Taken + Send> Source for ItemSource<S, F> {
    #[inline]
    fn poll_step(&mut self, cx: &mut Context<'_>, receiver: &mut Receiver) -> Poll<()> {
        match ready!(self.stream.as_mut().poll_next(cx)).map(|item| (self.take)(item, receiver)) {
            Some(Ok(())) => {}
            Some(Err(error)) => receiver.break_off(error),
            None => receiver.end(),
        }
        Poll::Ready(())
    }
}

pub(crate) fn text(stream: impl Stream<Item: StreamItem> + Send) -> impl Source {
    ItemSource::new(stream, |item, receiver| {
        item.into_chunk().map(|chunk| receiver.text(chunk.piece()))
    })
}

pub(crate) fn deltas(stream: impl Stream<Item = Result<Delta, Error>> + Send) -> impl Source {
    ItemSource::new(stream, |item, receiver| {
        item.map(|delta| receiver.delta(delta)).map_err(Into::into)
    })
}

pub(crate) struct BodySource<S: Stream<Item: StreamItem>> {
    /// `None` once it has ended.
    stream: Option<Pin<Box<S>>>,
    /// The current chunk, and how much of it has been read.
    chunk: Option<<S::Item as StreamItem>::Chunk>,
    offset: usize,
}

impl<S: Stream<Item: StreamItem>> BodySource<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream: Some(Box::pin(stream)),
            chunk: None,
            offset: 0,
        }
    }

    #[inline]
    fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<<S::Item as StreamItem>::Chunk, Failed>>> {
        let Some(stream) = &mut self.stream else {
            return Poll::Ready(None);
        };
        let chunk = ready!(stream.as_mut().poll_next(cx)).map(StreamItem::into_chunk);
        if !matches!(chunk, Some(Ok(_))) {
            self.stream = None;
        }
        Poll::Ready(chunk)
    }
}

impl<S: Stream<Item: StreamItem> + Send> Source for BodySource<S> {
    #[inline]
    fn poll_step(&mut self, cx: &mut Context<'_>, receiver: &mut Receiver) -> Poll<()> {
        if self.chunk.is_none() {
            match ready!(self.poll_chunk(cx)) {
                Some(Ok(chunk)) => self.chunk = Some(chunk),
                Some(Err(error)) => receiver.break_off(error),
                None => receiver.end(),
            }
        }
        if let Some(chunk) = &self.chunk {
            let all = chunk.piece().as_bytes();
            let mut rest = &all[self.offset..];
            receiver.body(&mut rest);
            self.offset = all.len() - rest.len();
            if rest.is_empty() {
                (self.chunk, self.offset) = (None, 0);
            }
        }
        Poll::Ready(())
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // A body that goes on and on is not worth its connection.
        const MOST_CHUNKS: usize = 16;
        for _ in 0..MOST_CHUNKS {
            if ready!(self.poll_chunk(cx)).is_none() {
                break;
            }
        }
        Poll::Ready(())
    }
}
