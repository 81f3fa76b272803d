//! The public face of the parser.

use super::find::candidate::{AnyDocument, Judge};
use super::find::finder::{Finder, Phase, Stop};
use super::input::{Chunk, Input, Piece, Utf8};
use super::json::syntax::{Limit, SyntaxError};
use super::{Document, Options};
use crate::Error;
use crate::problem::Syntax;
use crate::value::Snapshot;

/// Reads a reply as it arrives, and shows its JSON so far at any moment.
///
/// ```
/// let mut parser = jsondrip::Parser::new();
/// parser.push("Sure! {\"name\": \"Al")?;
/// assert_eq!(parser.snapshot().to_string(), r#"{"name":"Al"}"#);
///
/// parser.push("ice\",}")?;
/// assert_eq!(parser.finish()?.to_string(), r#"{"name":"Alice"}"#);
/// # Ok::<(), jsondrip::Error>(())
/// ```
pub struct Parser {
    input: Input,
    utf8: Utf8,
    finder: Finder,
    /// Reading waits for this much input. See [`Parser::read`].
    resume_at: usize,
}

/// A token or guess that has waited for more bytes than this is no longer tried at every chunk.
const PATIENCE: usize = 256;

impl Parser {
    /// A tolerant parser with the default limits.
    #[inline]
    pub fn new() -> Self {
        Self::with_options(Options::new())
    }

    /// A parser with other limits, or a strict one.
    #[inline]
    pub fn with_options(options: Options) -> Self {
        Self {
            input: Input::default(),
            utf8: Utf8::default(),
            finder: Finder::new(options),
            resume_at: 0,
        }
    }

    /// Reads the next piece of the reply: a `&str`, or bytes that may end inside a character.
    ///
    /// # Errors
    ///
    /// A tolerant parser fails only at a limit, since a later document may still be the answer. A
    /// strict one also fails at the first byte that is not JSON. Either way it stays failed.
    #[inline]
    pub fn push(&mut self, chunk: impl Chunk) -> Result<(), Error> {
        match chunk.piece() {
            Piece::Text(text) if !self.utf8.is_mid_character() => self.push_str(text),
            piece => self.push_bytes(piece.as_bytes()),
        }
    }

    #[inline]
    fn push_str(&mut self, text: &str) -> Result<(), Error> {
        if text.len() > PATIENCE
            || self.input.len() + text.len() > self.options().max_reply_bytes
            || self.is_stopped()
        {
            self.take_unusual(text);
        } else {
            self.input.push(text);
        }
        self.read();
        if self.is_stopped() {
            self.stop_error()
        } else {
            Ok(())
        }
    }

    /// Takes as much of `text` as the limit allows, with room on the tape for all of it.
    #[inline(never)]
    fn take_unusual(&mut self, text: &str) {
        if self.is_stopped() {
            return;
        }
        let limit = self.options().max_reply_bytes;
        let taken = &text[..text.floor_char_boundary(limit - self.input.len())];
        self.input.push(taken);
        self.finder
            .grammar
            .tape
            .reserve(taken.len() / 16, taken.len() + crate::value::BLOCK);
        if taken.len() < text.len() {
            self.stop(Stop::Limit(Limit::Size(limit)));
        }
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut utf8 = std::mem::take(&mut self.utf8);
        let mut result = Ok(());
        let decoded = utf8.decode(bytes, |text| result = self.push_str(text));
        self.utf8 = utf8;
        if decoded.is_err() {
            self.stop_at_bad_byte();
            return self.stop_error();
        }
        result
    }

    fn stop_at_bad_byte(&mut self) {
        let fault = SyntaxError::outside(Syntax::NotUtf8, self.input.len());
        self.stop(Stop::Syntax(Box::new(fault)));
    }

    /// Reads what has come, then stops for good, unless that stopped it first.
    fn stop(&mut self, stop: Stop) {
        self.catch_up();
        if !self.is_stopped() {
            self.finder.phase = Phase::Stopped(stop);
        }
    }

    fn catch_up(&mut self) {
        if self.input.len() > 0 {
            self.resume_at = 0;
            self.read();
        }
    }

    /// Whatever waits for later bytes is read again from its start. So that a very long wait, such
    /// as for a number of a million digits, stays linear, it is tried again only once it has grown by half.
    #[inline(never)]
    fn read(&mut self) {
        if self.input.len() >= self.resume_at {
            let waiting = self.input.len() - self.finder.read(&self.input);
            if waiting > PATIENCE {
                self.resume_at = self.input.len() + waiting / 2;
            }
        }
    }

    #[inline]
    fn options(&self) -> &Options {
        &self.finder.grammar.options
    }

    #[inline]
    fn is_stopped(&self) -> bool {
        matches!(self.finder.phase, Phase::Stopped(_))
    }

    #[cold]
    fn stop_error(&self) -> Result<(), Error> {
        let error = match &self.finder.phase {
            Phase::Stopped(Stop::Limit(limit)) => limit.to_error(),
            Phase::Stopped(Stop::Syntax(fault)) if self.options().strict || self.input.ended => {
                fault.to_error(self.text())
            }
            _ => return Ok(()),
        };
        Err(error.with_partial(self.snapshot()))
    }

    /// The value so far. It costs a reference count, and never changes.
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        self.current().clone()
    }

    /// The value so far, lent without even a reference count.
    #[inline]
    pub fn current(&self) -> &Snapshot {
        self.finder.grammar.tape.snapshot()
    }

    /// The reply so far, exactly as it came.
    #[inline]
    pub fn text(&self) -> &str {
        self.input.text()
    }

    /// Ends the reply, and gives its one document.
    ///
    /// # Errors
    ///
    /// If the reply holds no JSON, is cut off, cannot be read without guessing, or holds two
    /// different documents.
    #[inline]
    pub fn finish(mut self) -> Result<Document, Error> {
        if let Some(document) = self.bare_document(&AnyDocument) {
            return Ok(document);
        }
        self.conclude(&AnyDocument).map_err(|mut error| {
            error.0.text = self.input.into_text();
            error
        })
    }

    /// What [`Parser::conclude`] would give, if the reply so far is plainly nothing but its answer.
    #[inline]
    pub(crate) fn bare_document(&self, judge: &(impl Judge + ?Sized)) -> Option<Document> {
        (!self.utf8.is_mid_character())
            .then(|| self.finder.bare_document(self.input.len(), judge))?
    }

    /// Ends the reply, and lets `judge` say which of its documents are acceptable.
    pub(crate) fn conclude(&mut self, judge: &dyn Judge) -> Result<Document, Error> {
        self.input.ended = true;
        self.catch_up();
        // A character that was cut off with the reply is no worse than the cut itself.
        if self.utf8.is_mid_character() && !matches!(self.finder.phase, Phase::Document) {
            self.stop_at_bad_byte();
        }
        self.stop_error()?;
        if self.finder.grammar.checks_every_escape != 0 {
            self.finder.reread_backslashes(&self.input);
        }
        self.finder
            .choose(self.text(), judge)
            .map_err(|error| match error.partial().root() {
                Some(_) => error,
                None => error.with_partial(self.snapshot()),
            })
    }
}

/// What watching a stream needs to know beyond the snapshot.
#[cfg(feature = "schema")]
impl Parser {
    /// Where the current document starts, and whether it opens the reply or a fence.
    pub(crate) fn document_start(&self) -> (usize, bool) {
        let current = self.current().document_id();
        match self
            .finder
            .candidates
            .last()
            .filter(|last| last.value.document_id() == current)
        {
            Some(ended) => (ended.span.start, ended.setting.is_anchored),
            None => (self.finder.start, self.finder.setting.is_anchored),
        }
    }

    /// The key that is being written or waits for its value, so far.
    #[inline]
    pub(crate) fn pending_key(&self) -> Option<&str> {
        use super::json::grammar::State::{BeforeColon, BeforeValue, InKey, InLooseKey};
        let grammar = &self.finder.grammar;
        let waits = matches!(
            grammar.state,
            InKey | InLooseKey | BeforeColon | BeforeValue
        ) && grammar.frame.is_object();
        (waits && self.in_document() && grammar.counts()).then(|| grammar.tape.pending_key())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.input.len()
    }

    /// Whether the text ends inside a string, a key or reasoning.
    pub(crate) fn is_inside_text(&self) -> bool {
        use super::json::grammar::State::{InKey, InLooseKey};
        let grammar = &self.finder.grammar;
        let waits_at_quote = self.text()[grammar.pos..].starts_with(['"', '\'', '”', '’']);
        let in_string =
            (grammar.in_string() && !waits_at_quote) || matches!(grammar.state, InKey | InLooseKey);
        (self.in_document() && in_string) || self.finder.prose.in_reasoning()
    }

    #[inline]
    pub(crate) fn in_document(&self) -> bool {
        matches!(self.finder.phase, Phase::Document)
    }

    /// The documents that have ended, from the one at `first`, and whether each is whole.
    pub(crate) fn ended_documents(
        &self,
        first: usize,
    ) -> impl DoubleEndedIterator<Item = (&Snapshot, bool)> {
        self.finder.candidates[first..]
            .iter()
            .map(|candidate| (&candidate.value, candidate.error.is_none()))
    }

    /// Where the document at `index` ends.
    pub(crate) fn document_end(&self, index: usize) -> usize {
        self.finder.candidates[index].span.end
    }

    /// See [`Finder::goes_on_in_lines`].
    pub(crate) fn goes_on_in_lines(&self, first: usize) -> bool {
        self.finder.goes_on_in_lines(first, self.text())
    }

    /// The answer so far, if the reply was cut off here.
    pub(crate) fn unfinished(&self, judge: &dyn Judge) -> Option<Document> {
        // Ending the input would make a whole number of `13`, which may be the start of `136`.
        let mut again = Self::with_options(*self.options());
        let signs = self.finder.grammar.signs;
        again.finder.grammar.note_signs(signs);
        again.push(self.text()).ok()?;
        // The end of a draft makes the parser forget what the later backslashes showed.
        let has_every_sign = again.finder.drafts == 0 || signs == Default::default();
        again
            .finder
            .choose_unfinished(again.input.text(), judge)
            .filter(|_| has_every_sign)
    }

    /// Why the document that ended last is broken.
    pub(crate) fn last_syntax_error(&self) -> Option<Error> {
        Some(
            self.finder
                .candidates
                .last()?
                .error
                .as_ref()?
                .to_error(self.text()),
        )
    }

    /// The words around the documents that no chat template puts around a call.
    pub(crate) fn words_around_calls(&self) -> impl Iterator<Item = &str> {
        self.finder.words_around_calls(self.text())
    }

    /// How many times everything so far has turned out to be reasoning.
    pub(crate) fn drafts(&self) -> usize {
        self.finder.drafts
    }
}

#[cfg(test)]
impl Parser {
    /// A parser that has read all of `text`.
    pub(super) fn ended(text: &str) -> Self {
        let mut parser = Self::new();
        let _ = parser
            .push(text)
            .and_then(|()| parser.conclude(&AnyDocument));
        parser
    }

    pub(super) fn candidates(&self) -> &[super::find::candidate::Candidate] {
        &self.finder.candidates
    }
}

impl Default for Parser {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Parser {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Parser")
            .field("bytes", &self.input.len())
            .finish_non_exhaustive()
    }
}

/// The value so far in a reply that may be cut off anywhere.
///
/// To follow a stream, keep a [`Parser`]: calling this at each token reads everything again.
///
/// ```
/// assert_eq!(jsondrip::parse_partial(r#"{"items": [1, 2, "#).to_string(), r#"{"items":[1,2]}"#);
/// ```
pub fn parse_partial(text: impl Chunk) -> Snapshot {
    let mut parser = Parser::with_options(Options {
        expect_string: true,
        ..Options::new()
    });
    // Past a limit, the snapshot holds what came before it.
    let _ = parser.push(text);
    let finder = &mut parser.finder;
    let is_all_so_far = finder.setting.is_anchored
        && finder.grammar.deferred_error.is_none()
        && finder.grammar.container_evidence > 0;
    if matches!(finder.phase, Phase::Document) && finder.grammar.depth > 0 {
        if is_all_so_far {
            finder.grammar.publish();
        }
    } else {
        parser.input.ended = true;
        parser.catch_up();
    }
    parser.snapshot()
}

/// Reads `text` as one document with nothing around it.
pub(crate) fn parse_whole(text: &str, options: Options) -> Option<Document> {
    let mut parser = Parser::with_options(options);
    parser.push(text).ok()?;
    let document = parser.conclude(&AnyDocument).ok()?;
    document
        .repairs
        .iter()
        .all(|repair| repair.kind != super::RepairKind::SurroundingText)
        .then_some(document)
}
