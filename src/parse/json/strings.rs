//! Strings that leave the standard: other quotes, inner quotes, raw line breaks, unknown escapes.
//!
//! A quote ends a string only where the document can go on after it. Any other quote is text, as
//! long as such quotes pair up. Where both readings hold, the string is refused.

use super::escape::{self, Escape};
use super::grammar::{ENOUGH, Grammar, State};
use super::syntax::Halt;
use super::tolerance::Step;
use super::words;
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, Quotes, narrow};
use crate::problem::{Expected, Syntax};

/// What has been seen in the current string.
#[derive(Clone, Copy)]
pub(crate) struct LooseString {
    quotes: Quotes,
    has_inner_quote: bool,
    /// An inner quote waits for its partner.
    in_quotation: bool,
    /// Brackets opened in the text and not yet closed, counted from the first inner quote.
    brackets: usize,
    has_control: bool,
    has_unknown_escape: bool,
    has_known_escape: bool,
    has_escaped_quote: bool,
}

impl LooseString {
    fn new(quotes: Quotes) -> Self {
        Self {
            quotes,
            has_inner_quote: false,
            in_quotation: false,
            brackets: 0,
            has_control: false,
            has_unknown_escape: false,
            has_known_escape: false,
            has_escaped_quote: false,
        }
    }

    pub fn has_inner_quote(&self) -> bool {
        self.has_inner_quote
    }
}

impl Default for LooseString {
    fn default() -> Self {
        Self::new(Quotes::Straight)
    }
}

impl Grammar {
    pub(crate) fn open_loose_string(
        &mut self,
        at: Cursor<'_>,
        c: char,
        quotes: Quotes,
        state: State,
    ) -> Step {
        let repair = if quotes == Quotes::Single {
            RepairKind::SingleQuotes
        } else {
            RepairKind::CurlyQuotes
        };
        self.repairs.push((repair, at.pos));
        self.loose = LooseString::new(quotes);
        (self.pos, self.state) = (at.past(c).pos, state);
        self.string_at = self.pos;
        Ok(())
    }

    /// A standard string has stopped at a quote, a backslash or a control character.
    pub(crate) fn leave_standard_string(&mut self, at: Cursor<'_>) -> Step {
        let c = at.current()?;
        let strict_fault = match c {
            '"' if self.options.strict || self.depth == 0 => return self.end_string(at.past(c)),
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
            self.evidence += ENOUGH;
            self.state = State::AfterValue;
        }
        Ok(())
    }

    /// Copies plain text, then takes one step over whatever ends it.
    pub(crate) fn loose_string(&mut self, mut at: Cursor<'_>, text_has_ended: bool) -> Step {
        let loose = &mut self.loose;
        let plain = at.rest().find(|c: char| {
            match c {
                '{' | '[' if loose.has_inner_quote => loose.brackets += 1,
                '}' | ']' => loose.brackets = loose.brackets.saturating_sub(1),
                _ => {}
            }
            c == '\\' || (c < ' ' && !loose.has_control) || loose.quotes.has(c)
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
        let after = at.past(c);
        let (previous, next) = (
            at.previous().filter(|_| at.pos > self.string_at),
            after.peek()?,
        );
        let is_apostrophe = matches!(self.loose.quotes, Quotes::Single | Quotes::CurlySingle)
            && previous.is_some_and(char::is_alphanumeric)
            && next.is_some_and(char::is_alphabetic);
        if is_apostrophe {
            return self.keep(RepairKind::InnerQuote, c, c.len_utf8());
        }
        if self.state == State::InLooseKey || self.depth == 0 {
            return self.end_string(after);
        }
        let unclear = Err(Halt::Syntax(Syntax::UnclearQuote, at.pos));
        // Inside brackets that the text itself opened, the quotes are those of embedded code.
        let embedded = self.loose.brackets > 0 && self.loose.in_quotation;
        if !embedded && self.can_end(after)? {
            return if self.loose.in_quotation {
                unclear
            } else {
                self.end_string(after)
            };
        }
        let after_sign = previous.is_some_and(|previous| matches!(previous, '=' | '(' | '{' | '['));
        let doubled = previous.is_some_and(|previous| self.loose.quotes.has(previous));
        if self.loose.in_quotation {
            // `"key":` shows a member swallowed by a string that was never closed.
            let swallowed = !embedded && { after }
                .skip_space()
                .map(|gap| after.rest()[gap.len()..].starts_with([':', '：']))?;
            let is_empty_argument = doubled && at.back().before().ends_with(['=', '(']);
            // In `"red, "green, "blue"` the quotes open strings, and close nothing.
            let opens_again = !embedded
                && previous.is_some_and(char::is_whitespace)
                && next.is_some_and(char::is_alphanumeric);
            if swallowed || opens_again || (doubled && !is_empty_argument) {
                return unclear;
            }
            self.loose.in_quotation = false;
        } else if doubled {
            return unclear;
        } else if after_sign || opens_quotation(previous, next) {
            self.loose.in_quotation = true;
        } else {
            let is_inch_mark = previous.is_some_and(|previous| previous.is_ascii_digit());
            if !(is_inch_mark || closes_curly(&at.before()[self.string_at..]))
                || next.map(narrow) == Some(':')
            {
                return unclear;
            }
        }
        if !self.loose.has_inner_quote && matches!(previous, Some('{' | '[')) {
            self.loose.brackets = 1;
        }
        self.loose.has_inner_quote = true;
        self.keep(RepairKind::InnerQuote, c, c.len_utf8())
    }

    /// Whether the document can go on at `at` as it would after a string.
    fn can_end(&self, mut at: Cursor<'_>) -> Ahead<bool> {
        let clean = !self.loose.has_inner_quote;
        let gap = at.skip_space()?;
        let c = at.current()?;
        let on_new_line = gap.contains('\n');
        Ok(match narrow(c) {
            _ if self.closes(c) => true,
            ']' | '}' => clean,
            ',' => {
                at = at.past(c);
                at.skip_space()?;
                let next = at.current()?;
                let goes_on = if self.frame.is_object() {
                    at.at_key()?
                } else {
                    starts_value(at)?
                };
                goes_on
                    || next == ','
                    || self.closes(next)
                    || at.at_comment()?
                    || (clean && c == ',')
            }
            '/' | '#' => {
                (!gap.is_empty() || !at.back().before().ends_with(['=', '(', ' ']))
                    && at.at_comment()?
            }
            '`' => on_new_line,
            '.' | '…' => on_new_line,
            _ if self.frame.is_object() => {
                (on_new_line || Quotes::opened_by(c).is_some()) && at.at_key()?
            }
            _ => {
                (on_new_line || (clean && !gap.is_empty() && self.loose.quotes.has(c)))
                    && starts_value(at)?
            }
        })
    }
}

pub(crate) fn starts_value(at: Cursor<'_>) -> Ahead<bool> {
    let c = at.current()?;
    Ok(Quotes::opened_by(c).is_some()
        || matches!(narrow(c), '{' | '[' | '(' | '-' | '0'..='9' | '.' | '…')
        || words::literal(words::token(at)?).is_some())
}

/// Whether a quote between these two characters reads as the start of a quotation.
fn opens_quotation(previous: Option<char>, next: Option<char>) -> bool {
    let Some(next) = next.filter(|next| !next.is_whitespace()) else {
        return false;
    };
    let after_gap = previous.is_none_or(|c| {
        c.is_whitespace() || matches!(c, ':' | ',' | '>' | '：' | '，' | '（' | '—')
    });
    // Scripts without spaces put the quote straight between two letters.
    after_gap || (next.is_alphanumeric() && previous.is_some_and(|previous| !previous.is_ascii()))
}

/// Whether `text` ends inside a quotation that a curly quote opened, as in `„Möwe"`.
fn closes_curly(text: &str) -> bool {
    const LONGEST_QUOTATION: usize = 200;
    text.chars()
        .rev()
        .take(LONGEST_QUOTATION)
        .find(|c| matches!(c, '„' | '“' | '”' | '"'))
        .is_some_and(|c| matches!(c, '„' | '“'))
}
