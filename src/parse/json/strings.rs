//! Strings that leave the standard: other quotes, inner quotes and raw line breaks.

use super::backslashes::Signs;
use super::grammar::{ENOUGH, Grammar, State};
use super::quotes::{Meaning, Quote, QuoteRule, Seen, Within};
use super::syntax::Halt;
use super::tolerance::Step;
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, Quotes};
use crate::parse::input::Input;
use crate::parse::rules::Rule;
use crate::problem::{Expected, Syntax};

/// What has been seen in the current string.
#[derive(Clone, Copy)]
pub(crate) struct LooseString {
    quotes: Quotes,
    seen: Seen,
    has_control: bool,
    /// A line of it starts like a member.
    has_key_line: bool,
}

impl LooseString {
    fn new(quotes: Quotes) -> Self {
        Self {
            quotes,
            seen: Seen::default(),
            has_control: false,
            has_key_line: false,
        }
    }
}

impl Default for LooseString {
    fn default() -> Self {
        Self::new(Quotes::Straight)
    }
}

impl Grammar {
    /// Whether reading stopped in a string that holds an unescaped quote.
    pub(crate) fn has_inner_quote(&self) -> bool {
        self.state == State::InLooseString && self.loose.seen.has_inner_quote
    }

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
    pub(crate) fn leave_standard_string(&mut self, at: Cursor<'_>, input: &Input) -> Step {
        match at.current()? {
            '\\' => return self.backslash(at, Quotes::Straight, input),
            c @ '"' if self.options.strict || self.depth == 0 => {
                self.loose = LooseString::default();
                return self.end_string(at.past(c));
            }
            _ if self.options.strict => {
                return Err(Halt::Syntax(
                    Syntax::Expected(Expected::EscapedControl),
                    at.pos,
                ));
            }
            _ => {}
        }
        self.loose = LooseString::default();
        self.loose.seen.in_code = at.before()[self.string_at..].matches('`').count() % 2 == 1;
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
    pub(crate) fn loose_string(&mut self, mut at: Cursor<'_>, input: &Input) -> Step {
        let may_lack_quote = self.state == State::InLooseString
            && self.frame.is_object()
            && self.loose.quotes == Quotes::Straight;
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
                || (c == '\n' && may_lack_quote)
                || (c < ' ' && !loose.has_control && loose.quotes.is_for_one_line())
                || loose.quotes.has(c)
        });
        let plain = &at.rest()[..plain.unwrap_or(at.rest().len())];
        self.tape.push_str(plain);
        at.pos += plain.len();
        self.pos = at.pos;
        match at.current()? {
            '\\' => self.backslash(at, self.loose.quotes, input),
            c if self.loose.quotes.has(c) => self.quote(self.near_the_end(at, input), c),
            '\n' if may_lack_quote && self.lacks_quote(at)? => {
                self.repairs.push((RepairKind::MissingQuote, at.pos));
                self.end_string(at)
            }
            c if self.loose.has_control => {
                self.tape.push_char(c);
                self.pos += 1;
                Ok(())
            }
            c => {
                self.loose.has_control = true;
                self.note_signs(Signs {
                    raw_text: true,
                    ..self.signs
                });
                self.keep(RepairKind::ControlCharacter, c, 1)
            }
        }
    }

    /// Whether the line break at `at` ends a string that was never closed, since the next line starts with a key.
    fn lacks_quote(&mut self, at: Cursor<'_>) -> Ahead<bool> {
        let (text, mut next) = (&at.before()[self.string_at..], at);
        // Only the first break of a blank stretch is tried, and a string only once.
        if text.trim_end_matches([' ', '\r']).ends_with('\n') || self.loose.has_key_line {
            return Ok(false);
        }
        next.skip_space()?;
        if next.current()? != '"' || !next.at_key()? {
            return Ok(false);
        }
        self.loose.has_key_line = true;
        // An open brace makes the key a part of the text, and a comma may be the text's or the document's.
        let is_balanced = text.matches('{').count() == text.matches('}').count();
        Ok(is_balanced
            && !self.loose.seen.in_quotation
            && !text.trim_end().ends_with([',', '\\', '\'', '”'])
            && !text.trim().is_empty())
    }

    /// `at`, with the end of the text as an answer if the document may close before it. In
    /// `"say "hi""}`, no more of a key is coming.
    #[inline]
    pub(super) fn near_the_end<'a>(&self, at: Cursor<'a>, input: &Input) -> Cursor<'a> {
        const NEAR: usize = 500;
        let may_close = input.ended && at.rest().chars().take(NEAR).any(|next| self.closes(next));
        Cursor {
            ended: at.ended || may_close,
            ..at
        }
    }

    /// Takes `len` bytes of input as the character `c`.
    #[inline]
    pub(super) fn keep(&mut self, repair: RepairKind, c: char, len: usize) -> Step {
        self.repairs.push((repair, self.pos));
        self.tape.push_char(c);
        self.pos += len;
        Ok(())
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
        self.note_signs(Signs {
            raw_text: true,
            ..self.signs
        });
        self.keep(RepairKind::InnerQuote, c, c.len_utf8())
    }
}
