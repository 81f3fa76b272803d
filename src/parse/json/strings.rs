//! Strings that leave the standard: other quotes, inner quotes, raw line breaks, unknown escapes.

use super::escape::{self, Escape};
use super::grammar::{ENOUGH, Grammar, State};
use super::quotes::{Meaning, Quote, QuoteRule, Seen, Within};
use super::syntax::Halt;
use super::tolerance::Step;
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, Quotes};
use crate::parse::rules::Rule;
use crate::problem::{Expected, Syntax};

/// What has been seen in the current string.
#[derive(Clone, Copy)]
pub(crate) struct LooseString {
    quotes: Quotes,
    seen: Seen,
    has_control: bool,
    has_unknown_escape: bool,
    has_known_escape: bool,
    has_escaped_quote: bool,
}

impl LooseString {
    fn new(quotes: Quotes) -> Self {
        Self {
            quotes,
            seen: Seen::default(),
            has_control: false,
            has_unknown_escape: false,
            has_known_escape: false,
            has_escaped_quote: false,
        }
    }

    pub fn has_inner_quote(&self) -> bool {
        self.seen.has_inner_quote
    }
}

impl Default for LooseString {
    fn default() -> Self {
        Self::new(Quotes::Straight)
    }
}

impl Grammar {
    /// Starts a key or a string at its opening mark `c`, which is no standard quote.
    pub(crate) fn open_loose_string(
        &mut self,
        at: Cursor<'_>,
        c: char,
        quotes: Quotes,
        state: State,
    ) -> Step {
        let repair = match quotes {
            Quotes::Single => RepairKind::SingleQuotes,
            Quotes::Backtick => RepairKind::Backticks,
            _ => RepairKind::CurlyQuotes,
        };
        self.repairs.push((repair, at.pos));
        self.loose = LooseString::new(quotes);
        (self.pos, self.state) = (at.past(c).pos, state);
        self.string_at = self.pos;
        Ok(())
    }

    /// Takes the second and third of the marks that open a string.
    fn open_triple_quotes(&mut self, mark: char) -> Step {
        let start = self.string_at - 1;
        self.repairs.pop_if(|(_, at)| *at == start);
        self.repairs.push((RepairKind::TripleQuotes, start));
        self.loose = LooseString::new(Quotes::Triple(mark));
        self.string_at += 2;
        self.pos = self.string_at;
        Ok(())
    }

    /// A standard string has stopped at a quote, a backslash or a control character.
    pub(crate) fn leave_standard_string(&mut self, at: Cursor<'_>) -> Step {
        let c = at.current()?;
        let strict_fault = match c {
            '"' if self.options.strict || self.depth == 0 => {
                self.loose = LooseString::default();
                return self.end_string(at.past(c));
            }
            '\\' => match escape::read(at.rest().as_bytes()) {
                Escape::Incomplete => return Err(Halt::Wait),
                Escape::LoneSurrogate => Syntax::LoneSurrogate,
                _ => Syntax::Expected(Expected::Escape),
            },
            _ => Syntax::Expected(Expected::EscapedControl),
        };
        if self.options.strict {
            return Err(Halt::Syntax(strict_fault, at.pos));
        }
        self.loose = LooseString::default();
        self.loose.seen.in_code = at.before()[self.string_at..].matches('`').count() % 2 == 1;
        for escape in at.text[self.string_at..at.pos].split('\\').skip(1) {
            let is_quote = escape.starts_with('"');
            self.loose.has_escaped_quote |= is_quote;
            self.loose.has_known_escape |= !is_quote;
        }
        self.state = if self.state == State::InKey {
            State::InLooseKey
        } else {
            State::InLooseString
        };
        Ok(())
    }

    fn end_string(&mut self, after: Cursor<'_>) -> Step {
        self.pos = after.pos;
        if self.state == State::InLooseKey {
            self.end_key();
            self.state = State::BeforeColon;
        } else {
            self.tape.end_scalar();
            // ``[`Vec`]`` is a link in prose.
            self.evidence += if self.loose.quotes == Quotes::Backtick {
                0
            } else {
                ENOUGH
            };
            self.state = State::AfterValue;
        }
        Ok(())
    }

    /// Copies plain text, then takes one step over whatever ends it.
    pub(crate) fn loose_string(&mut self, mut at: Cursor<'_>, text_has_ended: bool) -> Step {
        let loose = &mut self.loose;
        let plain = at.rest().find(|c: char| {
            match c {
                '{' | '[' if loose.seen.has_inner_quote => loose.seen.brackets += 1,
                '}' | ']' => loose.seen.brackets = loose.seen.brackets.saturating_sub(1),
                '`' => loose.seen.in_code ^= true,
                '\n' => loose.seen.in_code = false,
                _ => {}
            }
            c == '\\'
                || (c < ' ' && !loose.has_control && loose.quotes.is_for_one_line())
                || loose.quotes.has(c)
        });
        let plain = &at.rest()[..plain.unwrap_or(at.rest().len())];
        self.tape.push_str(plain);
        at.pos += plain.len();
        self.pos = at.pos;
        match at.current()? {
            '\\' => self.loose_escape(at),
            c if self.loose.quotes.has(c) => {
                // In `"say "hi""}` no more of a key is coming, and the bracket may close the document.
                const NEAR: usize = 300;
                let may_close =
                    text_has_ended && at.rest().chars().take(NEAR).any(|next| self.closes(next));
                self.quote(
                    Cursor {
                        ended: at.ended || may_close,
                        ..at
                    },
                    c,
                )
            }
            c => {
                self.loose.has_control = true;
                self.keep(RepairKind::ControlCharacter, c, 1)
            }
        }
    }

    /// Takes `len` bytes of input as the character `c`.
    fn keep(&mut self, repair: RepairKind, c: char, len: usize) -> Step {
        self.repairs.push((repair, self.pos));
        self.tape.push_char(c);
        self.pos += len;
        Ok(())
    }

    fn loose_escape(&mut self, at: Cursor<'_>) -> Step {
        let escaped = at.past('\\');
        let next = escaped.current()?;
        let (c, len) = match escape::read(at.rest().as_bytes()) {
            Escape::Incomplete => return Err(Halt::Wait),
            Escape::LoneSurrogate => return Err(Halt::Syntax(Syntax::LoneSurrogate, at.pos)),
            Escape::Char(c, len) => (c, len),
            Escape::Unknown if next == '\'' && self.loose.quotes.has(next) => (next, 2),
            Escape::Unknown if next == '\'' => {
                return self.keep(RepairKind::UnknownEscape, next, 2);
            }
            // `\u00e` is a damaged escape, not the start of a folder's name.
            Escape::Unknown if next == 'u' && escaped.past(next).current()?.is_ascii_digit() => {
                return Err(Halt::Syntax(Syntax::Expected(Expected::HexDigits), at.pos));
            }
            // In Python's quotes, `\xa0` and `\U0001F600` are characters, and keeping the backslash would garble them.
            Escape::Unknown
                if self.loose.quotes == Quotes::Single
                    && matches!(next, 'x' | 'U')
                    && escaped.past(next).current()?.is_ascii_hexdigit() =>
            {
                return Err(Halt::Syntax(Syntax::Expected(Expected::Character), at.pos));
            }
            Escape::Unknown if self.loose.has_known_escape => {
                return Err(Halt::Syntax(Syntax::UnclearBackslash, at.pos));
            }
            Escape::Unknown => {
                self.loose.has_unknown_escape = true;
                return self.keep(RepairKind::UnknownEscape, '\\', 1);
            }
        };
        if len == 2 && matches!(c, '"' | '\'') {
            // Where every backslash so far was text, as in `"D:\Logs\"`, so is one before the last quote.
            let literal = self.loose.has_unknown_escape
                && !self.loose.has_escaped_quote
                && self.loose.quotes.has(c);
            if literal && self.frame.is_object() && self.next_member_follows(escaped.past(c))? {
                return self.keep(RepairKind::UnknownEscape, '\\', 1);
            }
            self.loose.has_escaped_quote = true;
        } else if self.loose.has_unknown_escape {
            return Err(Halt::Syntax(Syntax::UnclearBackslash, at.pos));
        } else {
            self.loose.has_known_escape = true;
        }
        self.tape.push_char(c);
        self.pos += len;
        Ok(())
    }

    fn next_member_follows(&self, mut at: Cursor<'_>) -> Ahead<bool> {
        if at.peek()? != Some(',') {
            return Ok(false);
        }
        at = at.past(',');
        at.skip_space()?;
        Ok(at.peek()?.is_some_and(|c| self.loose.quotes.has(c)) && at.at_key()?)
    }

    fn quote(&mut self, at: Cursor<'_>, c: char) -> Step {
        let within = match self.state {
            _ if self.depth == 0 => Within::Nothing,
            State::InLooseKey => Within::Nothing,
            _ if self.frame.is_object() => Within::Object,
            _ => Within::List(self.closer()),
        };
        let LooseString { quotes, seen, .. } = self.loose;
        let may_triple =
            matches!(quotes, Quotes::Straight | Quotes::Single) && within != Within::Nothing;
        if may_triple && at.pos == self.string_at && at.past(c).peek()? == Some(c) {
            return self.open_triple_quotes(c);
        }
        let meaning = QuoteRule::decide(&Quote::new(at, self.string_at, quotes, seen, within)?)?;
        let seen = &mut self.loose.seen;
        match meaning.unwrap_or(Meaning::Unclear) {
            Meaning::End if matches!(quotes, Quotes::Triple(_)) => {
                return self.end_string(at.past(c).past(c).past(c));
            }
            Meaning::End => return self.end_string(at.past(c)),
            Meaning::Unclear => return Err(Halt::Syntax(Syntax::UnclearQuote, at.pos)),
            Meaning::Plain => {
                self.tape.push_char(c);
                self.pos += c.len_utf8();
                return Ok(());
            }
            Meaning::Apostrophe => return self.keep(RepairKind::InnerQuote, c, c.len_utf8()),
            Meaning::Text => {}
            Meaning::OpensQuotation => seen.in_quotation = true,
            Meaning::ClosesQuotation => seen.in_quotation = false,
        }
        if !seen.has_inner_quote && matches!(at.previous(), Some('{' | '[')) {
            seen.brackets = 1;
        }
        seen.has_inner_quote = true;
        self.keep(RepairKind::InnerQuote, c, c.len_utf8())
    }
}
