//! Whether a quote inside a string that has left the standard is its end.
//!
//! A quote ends a string only where the document can go on after it. Any other quote is text, as
//! long as such quotes pair up. Where both readings hold, the string is refused.

use super::words;
use crate::parse::cursor::{Ahead, Cursor, Quotes, narrow};
use crate::parse::rules::rules;

/// How far the rules look along a line, in characters.
const NEAR: usize = 200;

/// What has been seen in the current string.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub has_inner_quote: bool,
    /// An inner quote waits for its partner.
    pub in_quotation: bool,
    /// Brackets opened in the text and not yet closed, counted from the first inner quote.
    pub brackets: usize,
    /// A backtick on this line waits for its partner.
    pub in_code: bool,
}

/// What a string stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    /// It is a key or the root, so its first quote ends it.
    Nothing,
    Object,
    /// With this closer.
    List(char),
}

pub(super) struct Quote<'a> {
    at: Cursor<'a>,
    after: Cursor<'a>,
    /// The string up to the quote, as it was written.
    text: &'a str,
    previous: Option<char>,
    next: Option<char>,
    quotes: Quotes,
    seen: Seen,
    within: Within,
}

pub(super) enum Meaning {
    End,
    /// Text that needs no escape in this kind of string.
    Plain,
    /// Text that is no quote at all.
    Apostrophe,
    /// A quote that is text and needs no partner.
    Text,
    OpensQuotation,
    ClosesQuotation,
    Unclear,
}

rules! {
    /// What a quote means. With no rule, it is unclear.
    QuoteRule(quote: Quote) -> Meaning {
        /// The last three of a run end a string that three opened.
        EndOfTriple if quote.ends_triple()? => Meaning::End,
        InTriple if matches!(quote.quotes, Quotes::Triple(_)) => Meaning::Plain,
        /// `'it's'`
        Apostrophe if quote.is_apostrophe() => Meaning::Apostrophe,
        EndOfKey if quote.within == Within::Nothing => Meaning::End,
        /// ``"for `"kiwi"` it loops"``
        InCode if quote.is_in_code()? => Meaning::Text,
        /// `"send {"mode": "slow"} first"`
        InBrackets if quote.seen.in_quotation && quote.seen.brackets > 0 && !quote.is_doubled() => Meaning::ClosesQuotation,
        DocumentGoesOn if !quote.seen.in_quotation && quote.can_end()? => Meaning::End,
        /// The string could end here, but an inner quote has no partner.
        Unpaired if quote.seen.in_quotation && quote.can_end()? => Meaning::Unclear,
        /// `"one, "two": 2` has lost a quote.
        SwallowedKey if quote.seen.in_quotation && quote.after.peek_past_space()?.map(narrow) == Some(':') => Meaning::Unclear,
        /// In `"red, "green, "blue"` the quotes open strings, and close nothing.
        OpensAgain if quote.seen.in_quotation && quote.previous.is_some_and(char::is_whitespace) && quote.next.is_some_and(char::is_alphanumeric) => Meaning::Unclear,
        /// `""title"`
        Doubled if quote.is_doubled() => Meaning::Unclear,
        Partner if quote.seen.in_quotation => Meaning::ClosesQuotation,
        /// `'"'`
        Quoted if quote.previous == Some('\'') && quote.next == Some('\'') => Meaning::Text,
        /// `"say "hi" now"`
        Opening if quote.looks_like_opening() => Meaning::OpensQuotation,
        /// `"a 6" pipe"`
        InchMark if quote.previous.is_some_and(|c| c.is_ascii_digit()) && quote.is_mid_line() => Meaning::Text,
        /// `"das Boot „Möwe" ist alt"`
        ClosesCurly if quote.closes_curly() && quote.is_mid_line() => Meaning::Text,
    }
}

impl<'a> Quote<'a> {
    /// The quote at `at`, in the string whose text starts at `start`.
    pub fn new(
        at: Cursor<'a>,
        start: usize,
        quotes: Quotes,
        seen: Seen,
        within: Within,
    ) -> Ahead<Self> {
        let (text, after) = (&at.before()[start..], at.past(at.current()?));
        Ok(Self {
            at,
            after,
            text,
            previous: text.chars().next_back(),
            next: after.peek()?,
            quotes,
            seen,
            within,
        })
    }

    fn ends_triple(&self) -> Ahead<bool> {
        let Quotes::Triple(mark) = self.quotes else {
            return Ok(false);
        };
        Ok({ self.at }.take_at_most(4, |c| c == mark)?.len() == 3)
    }

    fn is_apostrophe(&self) -> bool {
        matches!(self.quotes, Quotes::Single | Quotes::CurlySingle)
            && self.previous.is_some_and(char::is_alphanumeric)
            && self.next.is_some_and(char::is_alphabetic)
    }

    /// Whether backticks enclose the quote, and it cannot be the end of a string that has a stray one.
    fn is_in_code(&self) -> Ahead<bool> {
        if !self.seen.in_code || self.quotes == Quotes::Backtick {
            return Ok(false);
        }
        let recent = &self.text[self
            .text
            .floor_char_boundary(self.text.len().saturating_sub(NEAR))..];
        let Some((_, code)) = recent.rsplit_once('`') else {
            return Ok(false);
        };
        let mut end = self.after;
        end.take_at_most(NEAR, |c| !matches!(c, '`' | '\n'))?;
        let has_open_quote = unescaped_quotes(code, self.quotes).count() % 2 == 1;
        let has_open_bracket = code.matches(['{', '[']).count() > code.matches(['}', ']']).count();
        Ok(end.peek()? == Some('`')
            && (has_open_quote
                || (has_open_bracket && self.seen.has_inner_quote)
                || !self.can_end()?))
    }

    /// Whether the quote follows another, and the two are no empty string such as `f("")` or `is "".` has.
    fn is_doubled(&self) -> bool {
        let Some(before) = self
            .text
            .strip_suffix(|c| self.quotes.has(c))
            .filter(|before| !before.ends_with('\\'))
        else {
            return false;
        };
        let is_empty_string = before.ends_with(['=', '('])
            || (before.ends_with(' ') && !self.next.is_some_and(char::is_alphanumeric));
        self.quotes != Quotes::Backtick && !(self.seen.in_quotation && is_empty_string)
    }

    fn looks_like_opening(&self) -> bool {
        if self.quotes == Quotes::Backtick
            || self
                .previous
                .is_some_and(|c| matches!(c, '=' | '(' | '{' | '['))
        {
            return true;
        }
        let Some(next) = self.next.filter(|next| !next.is_whitespace()) else {
            return false;
        };
        let is_gap = |c: char| {
            c.is_whitespace() || matches!(narrow(c), ':' | ',' | '>' | '(' | '*' | '`' | '—')
        };
        // Scripts without spaces put the quote straight between two letters.
        let is_between_letters =
            next.is_alphanumeric() && self.previous.is_some_and(|c| !c.is_ascii());
        self.previous.is_none_or(is_gap) || self.text.ends_with("\\n") || is_between_letters
    }

    /// A quote with no partner that ends its line, or a key, is more likely the end of the string.
    fn is_mid_line(&self) -> bool {
        !matches!(self.next.map(narrow), Some(':' | '\n' | '\r'))
    }

    fn closes_curly(&self) -> bool {
        let last = self
            .text
            .chars()
            .rev()
            .take(NEAR)
            .find(|c| matches!(c, '„' | '“' | '”' | '"'));
        matches!(last, Some('„' | '“'))
    }

    fn closes(&self, c: char) -> bool {
        narrow(c)
            == if let Within::List(closer) = self.within {
                closer
            } else {
                '}'
            }
    }

    /// Whether the document can go on after the quote as it would after a string.
    #[inline]
    fn can_end(&self) -> Ahead<bool> {
        // The usual inner quotes, for speed: a letter follows, at once or in an object after one space.
        match self.after.text.as_bytes()[self.after.pos..] {
            [next, ..] if next.is_ascii_alphanumeric() => Ok(false),
            [b' ', next, ..] if next.is_ascii_alphanumeric() && self.within == Within::Object => {
                Ok(false)
            }
            _ => self.is_followed_by_document(),
        }
    }

    fn is_followed_by_document(&self) -> Ahead<bool> {
        let (is_clean, in_object) = (!self.seen.has_inner_quote, self.within == Within::Object);
        let mut at = self.after;
        let gap = at.skip_space()?;
        let (c, on_new_line) = (at.current()?, gap.contains('\n'));
        Ok(match narrow(c) {
            _ if self.closes(c) => true,
            ']' | '}' => is_clean,
            ',' => {
                at = at.past(c);
                at.skip_space()?;
                let next = at.current()?;
                let goes_on = if in_object {
                    at.at_key()?
                } else {
                    starts_value(at)?
                };
                goes_on
                    || next == ','
                    || self.closes(next)
                    || at.at_comment()?
                    || (is_clean && c == ',')
            }
            '/' | '#' => at.at_comment()? && (on_new_line || !self.goes_on_past(at)?),
            '`' | '.' | '…' => on_new_line,
            _ if in_object => (on_new_line || Quotes::opened_by(c).is_some()) && at.at_key()?,
            _ => {
                (on_new_line || (is_clean && !gap.is_empty() && self.quotes.has(c)))
                    && starts_value(at)?
            }
        })
    }

    /// Whether what looks like a `comment` after the quote is more of the string.
    fn goes_on_past(&self, comment: Cursor<'_>) -> Ahead<bool> {
        let is_opening = self.looks_like_opening() && !self.text.is_empty();
        if is_opening
            && comment.pos == self.after.pos
            && self.previous.is_some_and(|c| c.is_ascii())
        {
            return Ok(true);
        }
        let line = { comment }.take_at_most(2 * NEAR, |c| c != '\n')?;
        let line = line
            .strip_prefix("/*")
            .and_then(|inside| inside.split_once("*/"))
            .map_or(line, |(inside, _)| inside);
        let is_last = |rest: &str| {
            rest.trim_start()
                .chars()
                .next()
                .is_none_or(|c| narrow(c) == ',' || self.closes(c))
        };
        let quotes = unescaped_quotes(line, self.quotes);
        Ok((is_opening || quotes.clone().count() % 2 == 1) && { quotes }.any(is_last))
    }
}

/// The text after each quote in `text` that has no backslash before it.
fn unescaped_quotes(text: &str, quotes: Quotes) -> impl Iterator<Item = &str> + Clone {
    let all = text
        .char_indices()
        .filter(move |&(at, c)| quotes.has(c) && !text[..at].ends_with('\\'));
    all.map(|(at, c)| &text[at + c.len_utf8()..])
}

pub(crate) fn starts_value(at: Cursor<'_>) -> Ahead<bool> {
    let c = at.current()?;
    Ok(Quotes::opened_by(c).is_some()
        || matches!(narrow(c), '{' | '[' | '(' | '-' | '0'..='9' | '.' | '…')
        || words::literal(words::token(at)?).is_some())
}

#[cfg(test)]
mod tests {
    use super::QuoteRule::*;
    use super::*;
    use crate::parse::rules::{Rule, check_table};

    /// Each row starts at the string's opening quote. It is a member's value, unless a colon follows.
    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            (r#""""say "a"‸"""}"#, Some(EndOfTriple)),
            (r#""""say "a‸""""}"#, Some(InTriple)),
            ("'it‸'s'}", Some(Apostrophe)),
            ("'key‸':", Some(EndOfKey)),
            (r#""for `‸" 9"` it loops"}"#, Some(InCode)),
            (r#""for `"a‸", b` it loops"}"#, Some(InCode)),
            (r#""it`s‸", "b": "`"}"#, Some(DocumentGoesOn)),
            (r#""send {"mode‸": 1} first"}"#, Some(InBrackets)),
            (r#""a‸", "b": 1}"#, Some(DocumentGoesOn)),
            ("\"a‸\" # the \"old\" name\n}", Some(DocumentGoesOn)),
            (r#""a‸" /* b */, "c": "d"}"#, Some(DocumentGoesOn)),
            (r#""say "hi‸"}"#, Some(Unpaired)),
            (r#""one, "two‸": 2}"#, Some(SwallowedKey)),
            (r#""red, "green, ‸"blue"}"#, Some(OpensAgain)),
            (r#""a "‸"b"}"#, Some(Doubled)),
            (r#""it is "‸". So"}"#, Some(Partner)),
            (r#""say "hi‸" now"}"#, Some(Partner)),
            (r#""drop '‸"' first"}"#, Some(Quoted)),
            (r#""only **‸"north"** will do"}"#, Some(Opening)),
            ("\"tag it ‸\"# general\" now\",\n", Some(Opening)),
            ("\"src=‸\"//a.js\">\",\n", Some(Opening)),
            ("\"30‸\" # at the edge\",\n", Some(InchMark)),
            (r#""„Möwe‸" ist alt"}"#, Some(ClosesCurly)),
            ("\"a‸\" // and b\",\n", None),
            (r#""a‸"b"}"#, None),
        ];
        check_table(&rows, |at| {
            let (quotes, start) = match at.text.starts_with("\"\"\"") {
                true => (Quotes::Triple('"'), 3),
                false => (
                    Quotes::opened_by(at.text.chars().next().unwrap()).unwrap(),
                    1,
                ),
            };
            let text = &at.before()[start..];
            let inner = unescaped_quotes(text, quotes).count();
            let seen = Seen {
                has_inner_quote: inner > 0,
                in_quotation: inner % 2 == 1,
                brackets: text.matches('{').count(),
                in_code: text.contains('`'),
            };
            let within = if at.text.ends_with(':') {
                Within::Nothing
            } else {
                Within::Object
            };
            QuoteRule::first(&Quote::new(at, start, quotes, seen, within)?)
        });
    }
}
