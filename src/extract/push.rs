//! Reading one reply that the caller pushes in.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::reading::{Ended, Reading};
use crate::provider::receiver::Form;
use crate::schema::typed;
use crate::{Answer, Chunk, Delta, Error, Event, Partial, Protocol, Reply, Report};

/// One reply, read as it is pushed in. It does no I/O, and needs no runtime or clock.
///
/// Push one of text, body bytes or deltas, and take the events after each push.
///
/// ```
/// use jsondrip::{Event, Reader};
///
/// let mut reply = Reader::<Vec<u8>>::new().start()?;
/// for token in ["Sure: [2, ", "3, ", "\"5\"]"] {
///     reply.push_text(token);
///     while let Some(event) = reply.next_event() {
///         if let Event::Partial(partial) = event {
///             println!("{partial}");
///         }
///     }
/// }
/// assert_eq!(reply.finish()?.value, [2, 3, 5]);
/// # Ok::<(), jsondrip::Error>(())
/// ```
pub struct ReplyReader<T> {
    reading: Box<Reading>,
    protocol: Option<Protocol>,
    of: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> ReplyReader<T> {
    pub(super) fn new(reading: Box<Reading>, protocol: Option<Protocol>) -> Self {
        Self {
            reading,
            protocol,
            of: PhantomData,
        }
    }

    #[inline]
    fn push(&mut self, form: Form, step: impl FnOnce(&mut crate::provider::receiver::Receiver)) {
        if !self.has_ended() {
            self.reading.receiver.set_form(form);
            step(&mut self.reading.receiver);
            self.reading.catch_up();
        }
    }

    /// Reads the next piece of the text: a string, or bytes that may end inside a character.
    #[inline]
    pub fn push_text(&mut self, piece: impl Chunk) {
        self.push(Form::Text, |receiver| receiver.text(piece.piece()));
    }

    /// Reads the next bytes of a response body, cut anywhere.
    pub fn push_body(&mut self, mut bytes: &[u8]) {
        self.push(Form::Body(self.protocol), |receiver| {
            while !bytes.is_empty() && !receiver.has_ended {
                receiver.body(&mut bytes);
            }
        });
    }

    /// Reads the next piece from a client that has decoded its provider's protocol.
    pub fn push_delta(&mut self, delta: Delta) {
        self.push(Form::Deltas, |receiver| receiver.delta(delta));
    }

    /// Says that the input has failed.
    pub fn push_error(&mut self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        if !self.has_ended() {
            self.reading.receiver.break_off(error.into());
        }
    }

    /// The newest [`Event::Partial`] if the value has changed, and then an [`Event::Fault`] if there is a new one.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event<T>> {
        let tracker = &mut self.reading.tracker;
        match tracker.take_change() {
            Some(snapshot) => Some(Event::Partial(Partial::new(snapshot))),
            None => tracker.take_fault().map(Event::Fault),
        }
    }

    /// Whether more input would be ignored: the protocol has ended the reply, or it has failed.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.reading.receiver.has_ended
    }

    /// The reply so far.
    pub fn reply(&self) -> &Reply {
        &self.reading.receiver.reply
    }

    /// Ends the input, and gives the validated value. The report's times are not set.
    ///
    /// # Errors
    ///
    /// If the reply holds no one acceptable answer.
    pub fn finish(mut self) -> Result<Answer<T>, Error> {
        self.reading.receiver.end();
        let plan = self.reading.tracker.plan.clone();
        self.reading
            .conclude()
            .into_answer(&plan, Report::default())
    }
}

impl Ended {
    /// The outcome of a reply that is the only attempt in `report`.
    pub(super) fn into_answer<T: DeserializeOwned>(
        self,
        plan: &super::packing::Plan,
        mut report: Report,
    ) -> Result<Answer<T>, Error> {
        let Self {
            mut attempt,
            outcome,
            ..
        } = self;
        let outcome =
            outcome.and_then(|document| Ok((typed(&document, plan.judge.as_ref())?, document)));
        attempt.note(outcome.as_ref().err());
        report.attempts = vec![attempt];
        report.close(outcome)
    }
}

impl<T> std::fmt::Debug for ReplyReader<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ReplyReader").finish_non_exhaustive()
    }
}
