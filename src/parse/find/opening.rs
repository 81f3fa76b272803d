//! What an opening bracket in prose is, from the text before it and just after it.

use super::brackets::Brackets;
use crate::parse::cursor::{Ahead, Cursor, is_space};
use crate::parse::rules::rules;
use crate::problem::Syntax;

/// What stands before a candidate. It is worked out once, at its first character.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting {
    /// Only space parts it from the start of the reply, a fence or an answer tag.
    pub is_anchored: bool,
    /// Words stand before it on its line, and do not introduce it with a colon.
    pub is_in_sentence: bool,
    /// It is an argument of a call in the prose.
    pub is_argument: bool,
}

pub(super) struct Opener<'a> {
    at: Cursor<'a>,
    bracket: char,
    /// The last line before it that is not blank, trimmed and cut to a bounded length.
    line: &'a str,
    starts_line: bool,
    open: Brackets,
    is_anchored: bool,
    is_in_parameter: bool,
}

pub(super) enum Opening {
    Prose,
    /// Prose, which any kind of closer may end.
    Markup,
    /// A document that cannot be the answer.
    Piece(Syntax),
}

rules! {
    /// Why a bracket does not start a document that may be the answer.
    OpeningRule(opener: Opener) -> Opening {
        /// `${x}`, `\boxed{x}` and `\[ x \]` belong to a shell and to TeX.
        Markup if opener.is_markup()? => Opening::Markup,
        /// `"["`, `"rows=["`
        Mentioned if is_mentioned(opener.at, opener.bracket)? => Opening::Prose,
        /// `[0, 1)`, `['90s]`. Read as a list, either would stay open and swallow what follows.
        Aside if !opener.is_anchored && opener.is_aside()? => Opening::Prose,
        /// `<parameter=content>{..}`
        InParameter if opener.is_in_parameter => Opening::Piece(Syntax::XmlParameter),
        /// `Person(name="x", tags=[..])`
        NamedArgument if !opener.is_anchored && opener.is_named_argument() => Opening::Piece(Syntax::Fragment),
        /// `"name": "x", "tags": [..]` has lost its brace.
        AfterKey if !opener.is_anchored && opener.follows_key() => Opening::Piece(Syntax::Fragment),
        /// `[oops, {..}`
        AfterItem if !opener.is_anchored && opener.line.ends_with(',') && opener.open.squares > 0 => Opening::Piece(Syntax::Fragment),
        /// `3 * [0, 0]`
        Operand if opener.is_operand() => Opening::Piece(Syntax::Arithmetic),
    }
}

impl<'a> Opener<'a> {
    pub fn new(
        at: Cursor<'a>,
        bracket: char,
        open: Brackets,
        is_anchored: bool,
        is_in_parameter: bool,
    ) -> Self {
        let near = near(at.before());
        let before = near.trim_end();
        let line = last_line(before).trim_start();
        let starts_line = before.is_empty() || near[before.len()..].contains('\n');
        Self {
            at,
            bracket,
            line,
            starts_line,
            open,
            is_anchored,
            is_in_parameter,
        }
    }

    pub fn setting(&self) -> Setting {
        let ends_name = |text: &str| text.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        let call = || {
            self.line
                .rsplit_once('(')
                .filter(|(name, _)| ends_name(name))
        };
        let is_argument = self.open.rounds > 0
            && call().is_some_and(|(_, earlier)| earlier.is_empty() || earlier.ends_with(','));
        let is_introduced = self
            .line
            .trim_end_matches(['*', '`'])
            .ends_with([':', '：', '>', ']', '}']);
        Setting {
            is_anchored: self.is_anchored,
            is_in_sentence: !self.is_anchored && !self.starts_line && !is_introduced,
            is_argument: !self.is_anchored && is_argument,
        }
    }

    fn is_markup(&self) -> Ahead<bool> {
        Ok(match (self.at.previous(), self.bracket) {
            (Some('$'), '{') => self.at.past('{').peek()? != Some('"'),
            (Some('\\'), '[') => true,
            _ => self.bracket == '{' && self.at.before().ends_with("\\boxed"),
        })
    }

    fn is_aside(&self) -> Ahead<bool> {
        const LONGEST: usize = 64;
        let mut end = self.at.past(self.bracket);
        match end.peek()?.filter(|_| self.bracket == '[') {
            // The end of a French interval, `[0, 1[`.
            Some(' ' | '.' | ',' | '\n') => Ok(self.open.squares > 0
                && self
                    .at
                    .previous()
                    .is_some_and(|c| c.is_ascii_digit() || c == '∞')),
            Some(first @ ('\'' | '/')) => {
                end = end.past(first);
                end.take_at_most(LONGEST, |c| {
                    !is_space(c) && !matches!(c, '\'' | '"' | '{' | '[' | ']')
                })?;
                Ok(end.peek()? == Some(']'))
            }
            Some('-' | '0'..='9') => {
                let mut commas = 0;
                end.take_at_most(LONGEST, |c| {
                    commas += usize::from(c == ',');
                    commas < 2 && (c.is_alphanumeric() || matches!(c, ',' | ' ' | '.' | '-' | '∞'))
                })?;
                Ok(commas == 1
                    && (end.peek()? == Some(')')
                        || (end.peek()? == Some('[')
                            && end
                                .previous()
                                .is_some_and(|c| c.is_alphanumeric() || c == '∞'))))
            }
            _ => Ok(false),
        }
    }

    fn is_named_argument(&self) -> bool {
        self.line.ends_with('=')
            && (self.open.braces > 0
                || (self.line.contains('(') && self.line.matches('=').count() > 1))
    }

    fn follows_key(&self) -> bool {
        let line = self.line;
        let is_first_member = || line.starts_with('"') && line.matches('"').count() == 2;
        let is_later_member = || {
            line.rsplitn(3, '"')
                .nth(2)
                .is_some_and(|start| start.trim_end().ends_with(',') && start.contains("\":"))
        };
        let is_in_brackets = || self.open.braces + self.open.squares > 0 || line.contains("{\"");
        (line.ends_with("\":") || line.ends_with("':"))
            && (is_in_brackets() || is_first_member() || is_later_member())
    }

    fn is_operand(&self) -> bool {
        let left = self
            .line
            .strip_suffix(['*', '+', '×'])
            .unwrap_or_default()
            .trim_end();
        self.bracket == '['
            && !self.starts_line
            && left.ends_with(|c: char| c.is_ascii_digit() || c == ']')
    }
}

/// The end of `text`, as far back as any rule looks.
fn near(text: &str) -> &str {
    const LONGEST_LINE: usize = 128;
    &text[text.floor_char_boundary(text.len().saturating_sub(LONGEST_LINE))..]
}

/// Whether the bracket at `at` ends a quotation.
pub(super) fn is_mentioned(at: Cursor<'_>, bracket: char) -> Ahead<bool> {
    let after = at.past(bracket);
    let Some(quote) = after
        .peek()?
        .filter(|quote| matches!(quote, '"' | '\'' | '`'))
    else {
        return Ok(false);
    };
    // In `"{"key": 1}"` the second quote opens a key.
    let next = after.past(quote).peek()?;
    if !next.is_none_or(|next| next.is_whitespace() || matches!(next, '.' | ',' | ')' | ';')) {
        return Ok(false);
    }
    let line = last_line(near(at.before()));
    // An apostrophe opens no quotation.
    Ok(line.ends_with(quote)
        || (quote != '\'' && matches!(bracket, '[' | '{') && line.matches(quote).count() % 2 == 1))
}

#[inline]
fn last_line(text: &str) -> &str {
    &text[memchr::memrchr(b'\n', text.as_bytes()).map_or(0, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use super::OpeningRule::*;
    use super::*;
    use crate::parse::rules::{Rule, check_table};

    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            ("echo $‸{name}", Some(Markup)),
            (r#"$‸{"a": 1}$"#, None),
            (r#"The log says "rows=‸[" and stops."#, Some(Mentioned)),
            (r#"It is "‸{"a": 1}""#, None),
            ("In ‸[0, 1) it holds", Some(Aside)),
            ("In ‸[0, 1] it holds", None),
            (r#"<parameter=content>‸{"a": 1}"#, Some(InParameter)),
            (r#"Person(name="x", tags=‸["a"])"#, Some(NamedArgument)),
            (r#"rows = ‸["a"]"#, None),
            (r#"name": "x", "tags": ‸["a"]}"#, Some(AfterKey)),
            (r#"Here is "the order": ‸{"a": 1}"#, None),
            (r#"[oops, ‸{"a": 1}]"#, Some(AfterItem)),
            ("3 * ‸[0, 0]", Some(Operand)),
            ("* ‸[0, 0]", None),
        ];
        check_table(&rows, |at| {
            let before = at.before();
            OpeningRule::first(&Opener::new(
                at,
                at.current()?,
                Brackets::of(before),
                false,
                before.contains("<parameter"),
            ))
        });
    }
}
