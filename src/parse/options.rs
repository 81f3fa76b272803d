//! How tolerant a parser is, and how much it takes.

/// Settings for reading a reply.
///
/// ```
/// use jsondrip::{Options, Parser};
///
/// let mut parser = Parser::with_options(Options::new().strict(true).max_depth(16));
/// assert!(parser.push("[1,]").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub(crate) strict: bool,
    pub(crate) max_depth: usize,
    pub(crate) max_reply_bytes: usize,
    pub(crate) max_event_bytes: usize,
    /// Show a string that opens the reply while it grows. Otherwise it may be a quotation in prose.
    pub(crate) expect_string: bool,
}

impl Options {
    /// Tolerant, with a depth of 128, replies of 64 MiB and events of 16 MiB.
    pub const fn new() -> Self {
        Self {
            strict: false,
            max_depth: 128,
            max_reply_bytes: 64 << 20,
            max_event_bytes: 16 << 20,
            expect_string: false,
        }
    }

    /// Takes standard JSON alone: no prose, no repairs and no coercions.
    pub const fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// How deep containers may nest. Parsing never recurses, but serde and validation do, so a
    /// much larger depth needs a larger stack.
    pub const fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// How long a reply may be. Anything above 1,000 MiB counts as that.
    pub const fn max_reply_bytes(self, bytes: usize) -> Self {
        const MOST: usize = 1000 << 20;
        Self {
            max_reply_bytes: if bytes < MOST { bytes } else { MOST },
            ..self
        }
    }

    /// How long one event of a provider's stream, or a body that is not streamed, may be.
    pub const fn max_event_bytes(self, max_event_bytes: usize) -> Self {
        Self {
            max_event_bytes,
            ..self
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
