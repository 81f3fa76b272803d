//! One frame of `application/vnd.amazon.eventstream`, read in place.
//!
//! AWS's own decoder allocates for each header of each frame, which was most of the time of a
//! token. It is the oracle of the test below.

pub(super) struct Frame<'a> {
    /// Each header whose value is a string.
    headers: smallvec::SmallVec<(&'a [u8], &'a [u8]), 4>,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// How many bytes the frame has that `bytes` starts with, once enough have come to tell.
    pub fn len(bytes: &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(*bytes.first_chunk()?) as usize)
    }

    /// `None` if `bytes` is not one sound frame.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (prelude, content) = checked(bytes)?.split_at_checked(12)?;
        let lengths = checked(prelude).filter(|own| Self::len(own) == Some(bytes.len()))?;
        let (mut rest, payload) = content.split_at_checked(Self::len(&lengths[4..])?)?;
        let mut headers = smallvec::SmallVec::new();
        while let Some(&name_len) = rest.split_off_first() {
            const STRING: u8 = 7;
            let name = rest.split_off(..usize::from(name_len))?;
            let kind = *rest.split_off_first()?;
            let len = match kind {
                0 | 1 => 0,
                2..=5 => 1 << (kind - 2),
                6 | STRING => u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?).into(),
                8 => 8,
                9 => 16,
                _ => return None,
            };
            let value = rest.split_off(..len)?;
            if kind == STRING {
                headers.push((name, value));
            }
        }
        Some(Self { headers, payload })
    }

    #[inline]
    pub fn header(&self, name: &str) -> Option<&'a str> {
        let (_, value) = self
            .headers
            .iter()
            .find(|(own, _)| *own == name.as_bytes())?;
        str::from_utf8(value).ok()
    }
}

/// `bytes` without the CRC-32 that they end with, if it is theirs.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

#[cfg(test)]
mod tests {
    use aws_smithy_eventstream::frame::write_message_to;
    use aws_smithy_types::DateTime;
    use aws_smithy_types::event_stream::{Header, HeaderValue, Message};

    use super::Frame;

    #[test]
    fn what_aws_writes_is_read_and_any_change_to_it_is_refused() {
        let others = [
            HeaderValue::Bool(true),
            HeaderValue::Bool(false),
            HeaderValue::Byte(7),
            HeaderValue::Int16(7),
            HeaderValue::Int32(7),
            HeaderValue::Int64(7),
            HeaderValue::ByteArray(vec![7; 300].into()),
            HeaderValue::String("é".into()),
            HeaderValue::Timestamp(DateTime::from_secs(7)),
            HeaderValue::Uuid(7),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut headers: Vec<_> = (0..rng.usize(..8))
                .map(|_| Header::new("other", rng.choice(&others).unwrap().clone()))
                .collect();
            let wanted = Header::new(":event-type", HeaderValue::String("metadata".into()));
            headers.insert(rng.usize(..=headers.len()), wanted);
            let payload: Vec<u8> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
            let mut bytes = Vec::new();
            write_message_to(
                &Message::new_from_parts(headers, payload.clone()),
                &mut bytes,
            )
            .unwrap();

            let frame = Frame::read(&bytes).unwrap();
            assert_eq!(frame.header(":event-type"), Some("metadata"));
            assert_eq!(
                (frame.header(":error-code"), frame.payload),
                (None, &payload[..])
            );
            drop(frame);

            let at = rng.usize(..bytes.len());
            assert!(Frame::read(&bytes[..at]).is_none());
            bytes[at] ^= rng.u8(1..);
            assert!(Frame::read(&bytes).is_none());
        }
    }
}
