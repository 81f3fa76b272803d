//! From the bytes of a response body to a reply.

use super::framing::{Framer, TooLong};
use super::protocol::json::text;
use super::protocol::{Decode, Frames};
use super::receiver::{Form, Receiver, Redact};
use super::stencil::{self, Stencil};
use super::writer::{Piece, Writer};
use super::{Finish, Protocol, ProviderError, Reply, Sniffed};
use crate::value::Snapshot;
use crate::{Error, ErrorKind, Options, Parser};

/// Turns a provider's response body into a [`Reply`]. It does no I/O.
///
/// It takes a stream or one JSON body, cut anywhere. An error that the provider reports, and an
/// event that cannot be read, end the reply with [`Finish::Error`](crate::Finish::Error).
///
/// ```
/// use jsondrip::{Decoder, Finish};
///
/// let mut decoder = Decoder::new();
/// decoder.push(br#"data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}"#)?;
/// let reply = decoder.finish();
/// assert_eq!((reply.text.as_str(), reply.finish), ("Hi", Finish::Stop));
/// # Ok::<(), jsondrip::Error>(())
/// ```
pub struct Decoder(Receiver);

impl Decoder {
    /// A decoder that tells the protocol from the first event.
    pub fn new() -> Self {
        Self::with_options(None, Options::new())
    }

    /// A decoder for one protocol, or for any if it is `None`, with other limits.
    pub fn with_options(protocol: impl Into<Option<Protocol>>, options: Options) -> Self {
        Self(Receiver::new(Form::Body(protocol.into()), options))
    }

    /// Reads the next bytes of the body.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Limit`], if an event or the reply is too long.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() && !self.0.has_ended {
            self.0.body(&mut bytes);
        }
        match self.0.reply.failure.as_deref() {
            Some(failure) if failure.kind == ErrorKind::Limit => Err(failure.clone().into()),
            _ => Ok(()),
        }
    }

    /// The reply so far.
    pub fn reply(&self) -> &Reply {
        &self.0.reply
    }

    /// Ends the body, and gives the reply.
    pub fn finish(mut self) -> Reply {
        self.0.end();
        self.0.close();
        self.0.reply
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Decoder")
            .field("protocol", &self.0.reply.protocol)
            .finish_non_exhaustive()
    }
}

/// A decoder that goes one event at a time, into a reply that it does not own.
pub(super) struct EventDecoder {
    framer: Framer,
    /// In place of `framer`, for a binary body.
    frames: Option<Box<dyn Frames>>,
    stencil: Stencil,
    /// The bytes of the event that is being framed, while they are few enough for a stencil.
    frame: Option<Vec<u8>>,
    protocol: Option<(Protocol, Box<dyn Decode>)>,
    options: Options,
    /// The protocol's last event has come, or a limit was passed.
    pub has_ended: bool,
    /// How many comments, blank lines and pings have come.
    pub keep_alives: usize,
    /// The start of the body, to show if it is in no protocol.
    opening: Vec<u8>,
}

impl EventDecoder {
    pub fn new(protocol: Option<Protocol>, options: Options) -> Self {
        Self {
            framer: Framer::new(options.max_event_bytes),
            frames: None,
            stencil: Stencil::default(),
            frame: None,
            protocol: protocol.map(|protocol| (protocol, protocol.wire().decoder())),
            options,
            has_ended: false,
            keep_alives: 0,
            opening: Vec::new(),
        }
    }

    /// Takes bytes up to the end of the next event, or all of them.
    #[inline]
    pub fn read(&mut self, bytes: &mut &[u8], reply: &mut Reply) {
        if self.frames.is_some() {
            return self.read_frame(bytes, reply);
        }
        let within_limit = &bytes[..bytes.len().min(self.options.max_event_bytes)];
        match self
            .framer
            .is_idle()
            .then(|| self.stencil.apply(within_limit, reply))
            .flatten()
        {
            Some(len) => *bytes = &bytes[len..],
            None => self.read_in_full(bytes, reply),
        }
    }

    /// See [`Decode::is_finish_final`].
    pub fn is_finish_final(&self) -> bool {
        self.protocol
            .as_ref()
            .is_none_or(|(_, decoder)| decoder.is_finish_final(!self.framer.is_idle()))
    }

    #[inline(never)]
    fn read_in_full(&mut self, bytes: &mut &[u8], reply: &mut Reply) {
        const OPENING_BYTES: usize = 200;
        if self.opening.is_empty() && self.starts_frames(bytes) {
            return self.read_frame(bytes, reply);
        }
        let (before, was_idle) = (*bytes, self.framer.is_idle());
        let framed = self.framer.read(bytes);
        let taken = &before[..before.len() - bytes.len()];
        if reply.protocol.is_none() {
            self.opening
                .extend(taken.iter().take(OPENING_BYTES - self.opening.len()));
        }
        let mut frame = self.frame.take();
        if was_idle {
            frame.get_or_insert_default().clear();
        }
        frame.take_if(|frame| frame.len() + taken.len() > stencil::MAX_BYTES);
        frame
            .iter_mut()
            .for_each(|frame| frame.extend_from_slice(taken));
        match framed {
            Ok(false) => {
                let first = taken.trim_ascii_start().first();
                self.keep_alives += usize::from(first.is_none_or(|&first| first == b':'))
            }
            Ok(true) => {
                // The end of a chunk cuts one event in every few, and the stencil fits those too.
                let whole = frame.as_deref().filter(|_| self.framer.is_idle());
                if was_idle || !whole.is_some_and(|whole| self.stencil.apply_whole(whole, reply)) {
                    self.take_framed(whole.filter(|_| was_idle), false, reply);
                }
            }
            Err(TooLong) => self.pass_event_limit(reply),
        }
        self.frame = frame;
    }

    /// Changes to a protocol's own framing, if the first byte of the body is of that.
    fn starts_frames(&mut self, bytes: &[u8]) -> bool {
        let is_wanted = |protocol: &Protocol| {
            self.protocol
                .as_ref()
                .is_none_or(|(wanted, _)| wanted == protocol)
        };
        let mut wires = Protocol::ALL
            .iter()
            .filter(|protocol| is_wanted(protocol))
            .map(|protocol| protocol.wire());
        let wire =
            wires.find(|wire| wire.sniff_frames(&bytes[..bytes.len().min(1)]) != Sniffed::Text);
        self.frames = wire.and_then(|wire| wire.frames(self.options.max_event_bytes));
        self.frames.is_some()
    }

    #[inline(never)]
    fn read_frame(&mut self, bytes: &mut &[u8], reply: &mut Reply) {
        let Some(mut frames) = self.frames.take() else {
            return;
        };
        match frames.read(bytes) {
            Ok(None) => {}
            Ok(Some(data)) if self.stencil.apply(data, reply).is_some() => {}
            Ok(Some(data)) => match parse_event(data, self.options) {
                Ok(Event::Json(event)) => {
                    let piece = self.decode(&event, reply);
                    self.stencil.learn(piece, Some(data), data, &event, reply);
                }
                other => self.take(other, reply),
            },
            // With one frame broken, the start of the next is not known.
            Err(failure) => {
                reply.fail(*failure);
                self.has_ended = true;
            }
        }
        self.frames = Some(frames);
    }

    fn take_framed(&mut self, frame: Option<&[u8]>, may_be_cut: bool, reply: &mut Reply) {
        let event = parse_event(self.framer.event(), self.options);
        match event {
            Err(_) if may_be_cut => {}
            Ok(Event::Json(event)) => {
                let piece = self.decode(&event, reply);
                self.stencil
                    .learn(piece, frame, self.framer.event(), &event, reply);
            }
            other => self.take(other, reply),
        }
    }

    /// Reads the data of an event that something else has framed.
    #[cfg(feature = "eventsource")]
    pub fn read_event(&mut self, data: &str, reply: &mut Reply) {
        if data.len() > self.options.max_event_bytes {
            return self.pass_event_limit(reply);
        }
        self.take(parse_event(data.as_bytes(), self.options), reply);
    }

    fn take(&mut self, event: Result<Event, Error>, reply: &mut Reply) {
        match event {
            Ok(Event::Json(event)) => _ = self.decode(&event, reply),
            Ok(Event::Done) => (self.has_ended, reply.may_be_whole) = (true, true),
            Ok(Event::KeepAlive) => self.keep_alives += 1,
            Err(error) if error.kind() == ErrorKind::Limit => {
                self.pass_limit(error.message(), reply)
            }
            // Skipping it could leave a hole in the middle of a string.
            Err(_) => reply.fail(ProviderError::transient(
                "the provider sent a broken event, which is not JSON",
            )),
        }
    }

    fn decode(&mut self, event: &Snapshot, reply: &mut Reply) -> Option<Piece> {
        // Gemini may put an error in a list.
        let event = event.root().map(|root| root.at(0).unwrap_or(root))?;
        if self.protocol.is_none() {
            self.protocol =
                Protocol::of_event(event).map(|protocol| (protocol, protocol.wire().decoder()));
        }
        let kind = text(event, "type");
        if kind == Some("error")
            || text(event, "object") == Some("error")
            || event.get("error").is_some_and(|error| !error.is_null())
        {
            let mut failure = ProviderError::read(event, None);
            self.protocol
                .iter()
                .for_each(|(protocol, _)| protocol.wire().explain(&mut failure));
            reply.fail(failure);
        }
        self.keep_alives += usize::from(matches!(kind, Some("ping" | "keepalive")));
        let (protocol, decoder) = self.protocol.as_mut()?;
        if reply.protocol.is_none() {
            reply.protocol = Protocol::of_event(event).filter(|own| own == protocol);
        }
        let mut writer = Writer::new(reply);
        decoder.decode(event, &mut writer);
        self.has_ended |= writer.is_last;
        writer.piece()
    }

    fn pass_event_limit(&mut self, reply: &mut Reply) {
        self.pass_limit(&event_too_long(self.options.max_event_bytes), reply);
    }

    #[cold]
    fn pass_limit(&mut self, message: &str, reply: &mut Reply) {
        reply.fail(ProviderError::of_kind(ErrorKind::Limit, message));
        self.has_ended = true;
    }

    /// Reads what is pending at the end of the body.
    pub fn end(&mut self, reply: &mut Reply, redact: Option<&Redact>) {
        let mut was_cut = self
            .frames
            .as_ref()
            .is_some_and(|frames| frames.is_mid_event());
        if !self.has_ended && self.frames.is_none() {
            let has_pending_line = self.framer.has_pending_line();
            match self.framer.end() {
                Ok(true) => {
                    was_cut = !matches!(
                        parse_event(self.framer.event(), self.options),
                        Ok(Event::Json(_) | Event::Done)
                    );
                    self.take_framed(None, true, reply);
                }
                Ok(false) => {
                    was_cut = (has_pending_line || self.framer.in_list) && reply.protocol.is_some()
                }
                Err(TooLong) => self.pass_event_limit(reply),
            }
        }
        if was_cut
            && reply.finish.is_normal()
            && self
                .protocol
                .as_ref()
                .is_some_and(|(_, decoder)| !decoder.is_finish_final(true))
        {
            reply.finish = Finish::Incomplete;
        }
        let mut opening = String::from_utf8_lossy(&self.opening).into_owned();
        let looks_cut = was_cut
            || ["data:", "event:", ":"]
                .iter()
                .any(|field| opening.starts_with(field) || field.starts_with(&*opening));
        if reply.protocol.is_none() && reply.size == 0 && !looks_cut {
            redact.iter().for_each(|redact| redact(&mut opening));
            let wanted = self
                .protocol
                .as_ref()
                .map_or("a known protocol", |(protocol, _)| protocol.as_str());
            reply.fail(ProviderError::new(format!(
                "the body is not in {wanted}: it starts with {}",
                crate::Quoted(opening.trim())
            )));
        }
    }
}

pub(super) fn event_too_long(limit: usize) -> String {
    format!("an event is longer than the limit of {limit} bytes")
}

enum Event {
    Json(Snapshot),
    Done,
    KeepAlive,
}

fn parse_event(data: &[u8], options: Options) -> Result<Event, Error> {
    /// How deep a provider puts a call's arguments.
    const ENVELOPE_DEPTH: usize = 8;
    match data.trim_ascii() {
        b"[DONE]" => Ok(Event::Done),
        // A keep-alive is a word or nothing. Anything more like JSON is an event, whole or broken.
        data if data.iter().any(|byte| matches!(byte, b'{' | b'}' | b'"')) => {
            let depth = options.max_depth.saturating_add(ENVELOPE_DEPTH);
            let mut parser = Parser::with_options(
                Options::new()
                    .strict(true)
                    .max_depth(depth)
                    .max_reply_bytes(usize::MAX),
            );
            parser.push(data)?;
            Ok(Event::Json(parser.finish()?.value))
        }
        _ => Ok(Event::KeepAlive),
    }
}
