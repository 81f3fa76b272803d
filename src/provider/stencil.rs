//! Decoding an event by its likeness to the one before.
//!
//! The events of one reply differ only in their piece of text and in a few fields that nobody reads.
//! So once the full decoder has read one, the next is compared with it byte for byte, around those
//! places. Any other difference sends the event to the full decoder.

use std::ops::Range;

use super::calls::may_restart;
use super::reply::{Channel, Reply};
use super::writer::Piece;
use crate::parse::json::escape::{self, Escape};
use crate::value::Snapshot;

/// Keys that no decoder reads, and whose values change from event to event.
const IGNORED: &[&str] = &[
    "obfuscation",
    "sequence_number",
    "created",
    "created_at",
    "createTime",
    "item_id",
    "p",
    "totalTokenCount",
];
/// A longer event is not worth keeping.
pub(super) const MAX_BYTES: usize = 4096;

#[derive(Clone, Copy)]
enum Hole {
    Piece,
    /// A running count of output tokens, to which this many are added.
    OutputTokens(u64),
    IgnoredString,
    IgnoredNumber,
    /// Spaces before the last brace.
    Padding,
}

#[derive(Default)]
pub(super) struct Stencil {
    /// Where pieces go; `None` while there is no stencil.
    channel: Option<Channel>,
    bytes: Vec<u8>,
    /// Each hole, after the fixed bytes that lead up to it.
    holes: Vec<(Range<usize>, Hole)>,
    tail: usize,
}

impl Stencil {
    /// Takes note of an event that was decoded in full. `frame` is all of its bytes, if they came in one chunk.
    pub fn learn(
        &mut self,
        piece: Option<Piece>,
        frame: Option<&[u8]>,
        data: &[u8],
        event: &Snapshot,
        reply: &Reply,
    ) {
        let Some(piece) = piece else {
            return self.forget();
        };
        let frame = frame.filter(|frame| frame.len() <= MAX_BYTES);
        let Some((frame, start)) = frame.and_then(|frame| {
            Some((
                frame,
                frame
                    .trim_ascii_end()
                    .strip_suffix(data.trim_ascii_end())?
                    .len(),
            ))
        }) else {
            // An event that was merely cut by a chunk leaves the stencil good, unless it changed more than text.
            if self.channel != Some(piece.channel) || !piece.is_only_change {
                self.forget();
            }
            return;
        };
        self.bytes.clear();
        self.bytes.extend_from_slice(frame);
        self.holes.clear();
        self.tail = 0;
        for (node, span) in (0..)
            .map_while(|index| event.node(index))
            .zip(values(frame, start))
        {
            let hole = match (
                node.as_str(),
                node.as_number().and_then(|number| number.as_u64()),
            ) {
                (Some(_), _) if node.index() == piece.node => Hole::Piece,
                (_, Some(count)) if Some(node.index()) == piece.output_tokens => {
                    Hole::OutputTokens(reply.usage.output.unwrap_or(count).saturating_sub(count))
                }
                (Some(_), _) if IGNORED.contains(&node.key_text()) => Hole::IgnoredString,
                (_, Some(_)) if IGNORED.contains(&node.key_text()) => Hole::IgnoredNumber,
                _ => continue,
            };
            self.cut(span, hole);
        }
        let last_brace = frame.trim_ascii_end().len() - 1;
        if reply
            .protocol
            .is_some_and(|protocol| protocol.wire().pads_events())
        {
            let padding = frame[..last_brace]
                .iter()
                .rev()
                .take_while(|&&byte| byte == b' ')
                .count();
            self.cut(last_brace - padding..last_brace, Hole::Padding);
        }
        self.channel = Some(piece.channel);
    }

    fn cut(&mut self, span: Range<usize>, hole: Hole) {
        self.holes.push((self.tail..span.start, hole));
        self.tail = span.end;
    }

    pub fn forget(&mut self) {
        self.channel = None;
    }

    /// Adds the event that `bytes` starts with to `reply` and gives its length, if it fits the stencil.
    #[inline]
    pub fn apply(&self, bytes: &[u8], reply: &mut Reply) -> Option<usize> {
        self.apply_if(bytes, reply, |_| true)
    }

    /// The same, if the event is all of `bytes`.
    pub fn apply_whole(&self, bytes: &[u8], reply: &mut Reply) -> bool {
        self.apply_if(bytes, reply, <[u8]>::is_empty).is_some()
    }

    #[inline]
    fn apply_if(
        &self,
        bytes: &[u8],
        reply: &mut Reply,
        may_be_left: impl Fn(&[u8]) -> bool,
    ) -> Option<usize> {
        let channel = self.channel?;
        let target = reply.channel_mut(channel);
        let before = target.len();
        let mut output_tokens = None;
        let rest = self
            .fit(bytes, target, &mut output_tokens)
            .filter(|rest| target.len() > before && may_be_left(rest))
            .filter(|_| {
                !matches!(channel, Channel::Arguments(_))
                    || !may_restart(&target[..before], &target[before..])
            });
        let Some(rest) = rest else {
            target.truncate(before);
            return None;
        };
        let added = target.len() - before;
        reply.size += added;
        reply.usage.output = output_tokens.or(reply.usage.output);
        Some(bytes.len() - rest.len())
    }

    #[inline]
    fn fit<'b>(
        &self,
        mut bytes: &'b [u8],
        target: &mut String,
        output_tokens: &mut Option<u64>,
    ) -> Option<&'b [u8]> {
        for (fixed, hole) in &self.holes {
            bytes = bytes.strip_prefix(&self.bytes[fixed.clone()])?;
            let run = |within: fn(&u8) -> bool| bytes.iter().position(|byte| !within(byte));
            let len = match *hole {
                Hole::Piece => unescape(bytes, target)?,
                Hole::IgnoredString => plain_ascii(bytes)?,
                Hole::Padding => run(|&byte| byte == b' ')?,
                Hole::IgnoredNumber | Hole::OutputTokens(_) => {
                    let len = run(u8::is_ascii_digit)
                        .filter(|&len| len == 1 || (len > 1 && bytes[0] != b'0'))?;
                    if let Hole::OutputTokens(more) = *hole {
                        *output_tokens = Some(
                            str::from_utf8(&bytes[..len])
                                .ok()?
                                .parse::<u64>()
                                .ok()?
                                .checked_add(more)?,
                        );
                    }
                    len
                }
            };
            bytes = &bytes[len..];
        }
        bytes.strip_prefix(&self.bytes[self.tail..])
    }
}

/// The length of the run that `bytes` starts with of ASCII that a JSON string holds as it is.
#[inline]
fn plain_ascii(bytes: &[u8]) -> Option<usize> {
    bytes
        .iter()
        .position(|&byte| (byte as i8) < 0x20 || byte == b'"' || byte == b'\\')
}

/// Appends the text of the JSON string whose inside `bytes` starts with, and gives the length of that inside.
#[inline]
fn unescape(bytes: &[u8], text: &mut String) -> Option<usize> {
    let mut at = 0;
    loop {
        match *bytes.get(at)? {
            b'"' => return Some(at),
            b'\\' => {
                let Escape::Char(c, len) = escape::read(&bytes[at..]) else {
                    return None;
                };
                text.push(c);
                at += len;
            }
            ..0x20 => return None,
            byte @ ..0x80 => {
                text.push(char::from(byte));
                at += 1;
            }
            _ => {
                let len = bytes[at..].iter().position(u8::is_ascii)?;
                text.push_str(str::from_utf8(&bytes[at..at + len]).ok()?);
                at += len;
            }
        }
    }
}

/// Where each value of the valid JSON at `pos` is, in the order of the tape. A string's span is its inside.
fn values(json: &[u8], mut pos: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        loop {
            let start = pos;
            pos += 1;
            match *json.get(start)? {
                b'{' | b'[' => return Some(start..pos),
                b'"' => {
                    while json[pos] != b'"' {
                        pos += if json[pos] == b'\\' { 2 } else { 1 };
                    }
                    pos += 1;
                    if !json[pos..].trim_ascii_start().starts_with(b":") {
                        return Some(start + 1..pos - 1);
                    }
                }
                b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                    pos += json[pos..]
                        .iter()
                        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                        .count();
                    return Some(start..pos);
                }
                _ => {}
            }
        }
    })
}
