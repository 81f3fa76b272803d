//! Cutting a response body into events.
//!
//! Providers send more than standard SSE: lines of JSON, bare JSON in the middle of a stream, one JSON
//! array, and a last event with no blank line. A standard decoder drops all of those, so one framer
//! reads them all.

/// An event is longer than the limit.
pub(super) struct TooLong;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) struct Framer {
    limit: usize,
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    /// The event so far, or the finished one.
    data: Vec<u8>,
    state: State,
    /// A CR has just ended a line, so an LF that follows belongs to it.
    after_cr: bool,
    /// How much of a byte-order mark could still open the body.
    mark: &'static [u8],
    is_sse: bool,
    /// The body is one JSON list, which has not closed.
    pub in_list: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Between,
    /// Some `data:` lines have come.
    InFields,
    /// Inside a JSON object that is no SSE field.
    InObject {
        depth: usize,
        in_string: bool,
        escaped: bool,
    },
}

impl Framer {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            line: Vec::new(),
            data: Vec::new(),
            state: State::Between,
            after_cr: false,
            mark: BYTE_ORDER_MARK,
            is_sse: false,
            in_list: false,
        }
    }

    /// Whether nothing of an event, or of a line end, is held.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.state == State::Between && self.line.is_empty() && !self.after_cr
    }

    /// Whether a line other than a comment has started and not ended.
    pub fn has_pending_line(&self) -> bool {
        self.line
            .trim_ascii()
            .first()
            .is_some_and(|&first| first != b':')
    }

    /// The data of the event that [`Framer::read`] or [`Framer::end`] has just completed.
    pub fn event(&self) -> &[u8] {
        &self.data
    }

    /// Takes bytes up to the end of the next event. False if they ran out first.
    pub fn read(&mut self, bytes: &mut &[u8]) -> Result<bool, TooLong> {
        while let [first, rest @ ..] = *bytes {
            if let Some(mark) = std::mem::take(&mut self.mark).strip_prefix(&[*first]) {
                (self.mark, *bytes) = (mark, rest);
                continue;
            }
            let after_cr = std::mem::take(&mut self.after_cr);
            let is_complete = match (self.state, first) {
                (_, b'\n') if after_cr => {
                    *bytes = rest;
                    false
                }
                (State::InObject { .. }, _) => self.read_object(bytes)?,
                (State::InFields, b'{') if self.line.is_empty() => self.complete(),
                (State::Between, b'{') if self.line.is_empty() => {
                    self.data.clear();
                    self.state = State::InObject {
                        depth: 0,
                        in_string: false,
                        escaped: false,
                    };
                    false
                }
                (State::Between, b'[' | b']' | b',' | b' ' | b'\t')
                    if self.line.is_empty() && !self.is_sse =>
                {
                    self.in_list = (self.in_list || *first == b'[') && *first != b']';
                    *bytes = rest;
                    false
                }
                _ => self.read_line(bytes)?,
            };
            if is_complete {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ends the body. True if that completes an event, which may have been cut short.
    pub fn end(&mut self) -> Result<bool, TooLong> {
        let line = std::mem::take(&mut self.line);
        Ok((!line.is_empty() && self.take_line(&line)?) || self.complete())
    }

    fn complete(&mut self) -> bool {
        std::mem::replace(&mut self.state, State::Between) != State::Between
    }

    fn read_line(&mut self, bytes: &mut &[u8]) -> Result<bool, TooLong> {
        const LONGEST_NAME: usize = "error: ".len();
        let end = memchr::memchr2(b'\n', b'\r', bytes);
        let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        if self.line.len() + piece.len() > self.limit.saturating_add(LONGEST_NAME) {
            return Err(TooLong);
        }
        self.after_cr = rest == b"\r";
        *bytes = rest
            .strip_prefix(b"\r\n")
            .or(rest.get(1..))
            .unwrap_or_default();
        if end.is_some() && self.line.is_empty() {
            return self.take_line(piece);
        }
        self.line.extend_from_slice(piece);
        if end.is_none() {
            return Ok(false);
        }
        let mut line = std::mem::take(&mut self.line);
        let is_complete = self.take_line(&line);
        line.clear();
        self.line = line;
        is_complete
    }

    fn take_line(&mut self, line: &[u8]) -> Result<bool, TooLong> {
        if line.is_empty() {
            return Ok(self.complete());
        }
        self.is_sse = true;
        let (name, value) = memchr::memchr(b':', line).map_or((line, &[][..]), |colon| {
            (&line[..colon], &line[colon + 1..])
        });
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match (name, self.state) {
            (b"data", State::InFields) => self.data.push(b'\n'),
            (b"data", _) => self.data.clear(),
            // Older builds of llama.cpp.
            (b"error", State::Between) => {
                self.data = [b"{\"error\":", value, b"}"].concat();
                return Ok(true);
            }
            _ => return Ok(false),
        }
        self.state = State::InFields;
        self.extend(value).map(|()| false)
    }

    fn read_object(&mut self, bytes: &mut &[u8]) -> Result<bool, TooLong> {
        let State::InObject {
            depth,
            in_string,
            escaped,
        } = &mut self.state
        else {
            return Ok(false);
        };
        let last = bytes.iter().position(|&byte| {
            match byte {
                _ if std::mem::take(escaped) => {}
                b'\\' => *escaped = *in_string,
                b'"' => *in_string = !*in_string,
                b'{' if !*in_string => *depth += 1,
                b'}' if !*in_string => *depth -= 1,
                _ => {}
            }
            *depth == 0
        });
        let (object, rest) = bytes.split_at(last.map_or(bytes.len(), |last| last + 1));
        *bytes = rest
            .strip_prefix(b"\r\n")
            .or(rest.strip_prefix(b"\n"))
            .unwrap_or(rest);
        self.extend(object)?;
        Ok(last.is_some() && self.complete())
    }

    fn extend(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        if self.data.len() + bytes.len() > self.limit {
            return Err(TooLong);
        }
        self.data.extend_from_slice(bytes);
        Ok(())
    }
}

/// The data of each event in a body that comes in these chunks, for checking against other decoders.
#[cfg(any(test, fuzzing))]
pub fn events<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let (mut framer, mut events) = (Framer::new(usize::MAX), Vec::new());
    for mut chunk in chunks {
        while let Ok(true) = framer.read(&mut chunk) {
            events.push(framer.event().to_vec());
        }
    }
    if let Ok(true) = framer.end() {
        events.push(framer.event().to_vec());
    }
    events
}

#[cfg(test)]
mod tests {
    use eventsource_stream::Eventsource;
    use futures::StreamExt;

    #[test]
    fn standard_sse_is_framed_as_eventsource_stream_frames_it() {
        let lines = [
            "data: {\"a\":1}",
            "data:x",
            "data",
            "data:  two",
            ": note",
            "event: e",
            "id: 7",
            "other",
            "",
            "",
            "data: é",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let mut body = String::new();
            for _ in 0..rng.usize(..12) {
                body += rng.choice(lines).unwrap();
                body += rng.choice(["\n", "\r\n", "\r"]).unwrap();
            }
            // The oracle drops an event that has no blank line after it.
            body += "\n\n\n";
            let oracle = futures::stream::iter([Ok::<_, ()>(body.clone())]).eventsource();
            let expected: Vec<Vec<u8>> = futures::executor::block_on(
                oracle.map(|event| event.unwrap().data.into()).collect(),
            );
            assert_eq!(
                super::events(body.as_bytes().chunks(rng.usize(1..20))),
                expected,
                "{body:?}"
            );
        }
    }

    #[test]
    fn what_providers_add_to_the_standard_is_framed_too() {
        let cases: [(&str, &[&str]); 5] = [
            ("\u{FEFF}data: 1\n\ndata: 2", &["1", "2"]),
            (
                "{\"a\":\"}\\\"\"}\r\n{\"b\":{}}\n",
                &["{\"a\":\"}\\\"\"}", "{\"b\":{}}"],
            ),
            ("[{\"a\":1}\n,\r\n  {\"b\":2}]", &["{\"a\":1}", "{\"b\":2}"]),
            (
                "data: 1\r\r{\n \"error\": 2\n}",
                &["1", "{\n \"error\": 2\n}"],
            ),
            ("error: {\"code\":1}\n\n", &["{\"error\":{\"code\":1}}"]),
        ];
        for (body, expected) in cases {
            for size in 1..=body.len() {
                let events = super::events(body.as_bytes().chunks(size));
                assert_eq!(
                    events,
                    expected
                        .iter()
                        .map(|event| event.as_bytes())
                        .collect::<Vec<_>>(),
                    "{body:?}"
                );
            }
        }
    }
}
