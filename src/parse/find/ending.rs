//! What a value that has closed was, from the text after it.

use super::brackets::Brackets;
use super::opening::Setting;
use crate::parse::cursor::{Ahead, Cursor, Quotes, is_space, narrow};
use crate::parse::json::quotes::starts_value;
use crate::parse::rules::rules;
use crate::problem::Syntax;

/// A value that has closed, with what is around it.
pub(super) struct Closed<'a> {
    pub before: &'a str,
    pub written: &'a str,
    /// The space and closers after it, and the place past them.
    pub gap: &'a str,
    pub next: Cursor<'a>,
    pub setting: Setting,
    pub open: Brackets,
    pub is_in_fence: bool,
    /// It holds a key, a string, a container or two values.
    pub has_content: bool,
    /// It holds text that is not in quotes.
    pub has_bare_word: bool,
    /// Where the last document before it ends.
    pub previous_end: Option<usize>,
}

pub(super) enum Ending {
    Whole,
    Prose,
    /// Prose, but a list that a schema might take for the answer.
    ShortList,
    /// It cannot be the answer, and prose goes on after it.
    Broken(Syntax),
    /// It is a key, so what follows is the rest of an object.
    LostBrace,
    /// It is inside something larger, so the reply's brackets do not add up.
    Piece,
    /// What follows is the rest of it, so the reply's brackets do not add up.
    ClosedEarly,
}

rules! {
    /// What a value that has closed was. With no rule, it was a whole document.
    EndingRule(value: Closed) -> Ending {
        /// `row["name"]`
        Subscript if value.is_subscript() => Ending::Prose,
        /// `"name": "Ann"`
        Key if value.is_key()? => Ending::LostBrace,
        /// `{}` among JSON Lines.
        EmptyRow if value.is_empty_row()? => Ending::Whole,
        /// `[REDACTED]`
        Remark if !value.has_content && value.has_bare_word && !value.written.contains(',') => Ending::Prose,
        /// `42` or `[7]` as the whole reply, or all that a fence holds.
        Alone if !value.has_content && value.setting.is_anchored && value.ends_its_place()? => Ending::Whole,
        /// `[]` or `[7]` on a line of its own.
        OwnLine if !value.has_content && value.is_list() && value.has_own_line()? => Ending::ShortList,
                /// `Answer: [7]` or `so it is [].`, after another document.
        LastWord if !value.has_content && value.previous_end.is_some() && value.is_last_word()? => Ending::ShortList,
        /// `as in [1]`, `{name}`
        NoContent if !value.has_content => Ending::Prose,
        /// `{oops {..}}`, or a row before the closer of a list that was never opened.
        InsideBrackets if value.is_inside_brackets() => Ending::Piece,
        /// `[0, 0] * 3`
        Operand if value.is_operand()? => Ending::Broken(Syntax::Arithmetic),
        /// `pick([4, 7], 1)`, `with ["x", "y"], "z" is never reached`
        ListedInProse if value.is_listed_in_prose() && value.goes_on()? => Ending::Broken(Syntax::ClosedEarly),
        /// `{"a": 1}, "b": 2}`
        GoesOn if value.goes_on()? => Ending::ClosedEarly,
    }
}

impl<'a> Closed<'a> {
    /// The space and closers at `end`, and the place past them.
    pub fn gap_at(mut end: Cursor<'a>) -> Ahead<(&'a str, Cursor<'a>)> {
        Ok((
            end.take_while(|c| is_space(c) || matches!(c, '}' | ']'))?,
            end,
        ))
    }

    fn is_list(&self) -> bool {
        self.written.starts_with('[')
    }

    fn has_closer(&self) -> bool {
        self.gap.contains(['}', ']'])
    }

    /// The next character, unless a closer comes first.
    fn following(&self) -> Ahead<Option<char>> {
        Ok(self
            .gap
            .trim_start_matches(is_space)
            .chars()
            .next()
            .or(self.next.peek()?))
    }

    fn is_subscript(&self) -> bool {
        let follows_name = self
            .before
            .ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let key = self.written.strip_prefix('[').unwrap_or_default();
        !self.setting.is_anchored
            && follows_name
            && key.starts_with(['"', '\''])
            && key.matches(&key[..1]).count() == 2
            && key[..key.len() - 1].ends_with(&key[..1])
    }

    fn is_key(&self) -> Ahead<bool> {
        Ok(self.written.starts_with(['"', '\''])
            && self.following()? == Some(':')
            && value_follows(self.next)?)
    }

    fn is_empty_row(&self) -> Ahead<bool> {
        Ok(self.written == "{}"
            && (self.previous_end == Some(self.before.trim_end().len())
                || (self.setting.is_anchored && self.following()? == Some('{'))))
    }

    /// Whether only space stands before the end of the reply, the fence or the tag.
    fn ends_its_place(&self) -> Ahead<bool> {
        let mut next = self.next;
        Ok(!self.has_closer()
            && (next.peek()?.is_none()
                || next.eat_any(&["</", "<|"])?.is_some()
                || (self.is_in_fence && next.eat_any(&["``", "~~~"])?.is_some())))
    }

    fn has_own_line(&self) -> Ahead<bool> {
        let start = Cursor {
            pos: self.before.len(),
            ..self.next
        };
        Ok(!self.has_closer()
            && (self.gap.contains('\n') || self.next.peek()?.is_none())
            && start.starts_line())
    }

    /// Whether it is a list that ends its line, and is either introduced or empty, as no citation is.
    fn is_last_word(&self) -> Ahead<bool> {
        let is_type = self.before.ends_with(|c: char| c.is_ascii_alphanumeric());
        let is_introduced = self
            .before
            .trim_end_matches([' ', '*', '`'])
            .ends_with([':', '：']);
        if !self.is_list() || is_type || !(is_introduced || self.written == "[]") {
            return Ok(false);
        }
        let mut next = self.next;
        next.take_at_most(4, |c| matches!(c, '.' | '。' | '*' | '`' | ' '))?;
        Ok(self.gap.contains('\n') || next.peek()?.is_none_or(|c| matches!(c, '\n' | '\r')))
    }

    fn is_inside_brackets(&self) -> bool {
        let is_in_brace = self.open.braces > 0 && self.gap.trim_start().starts_with('}');
        let is_last_row = self.has_closer()
            && self.previous_end.is_some()
            && self.before.trim_end().ends_with(',');
        is_in_brace || is_last_row
    }

    fn is_operand(&self) -> Ahead<bool> {
        let mut next = self.next;
        if !self.is_list() || self.gap.contains('\n') || next.eat_any(&["*", "+", "×"])?.is_none()
        {
            return Ok(false);
        }
        let gap = next.take_at_most(1, |c| c == ' ')?;
        let is_spaced = !gap.is_empty() && !self.gap.is_empty();
        Ok(next
            .peek()?
            .is_some_and(|c| c.is_ascii_digit() || c == '[' || (is_spaced && c.is_alphabetic())))
    }

    fn is_listed_in_prose(&self) -> bool {
        !self.has_closer()
            && (self.setting.is_argument || (self.setting.is_in_sentence && self.is_list()))
    }

    /// Whether the text after the gap reads as more of this document.
    fn goes_on(&self) -> Ahead<bool> {
        let is_quote = |c: Option<char>| c.is_some_and(|c| Quotes::opened_by(c).is_some());
        let (mut next, first) = (self.next, self.next.peek()?);
        if self.gap.is_empty() && first == Some('"') {
            // The closer was inside a string, unless the whole document is in quotes.
            return Ok(!self.before.ends_with('"'));
        }
        let Some(comma) = first.filter(|&c| matches!(narrow(c), ',' | ';')) else {
            return Ok(is_quote(first) && self.gap.matches('\n').count() < 2 && next.at_key()?);
        };
        next = next.past(comma);
        if next.skip_space()?.contains('\n') && comma == ';' {
            return Ok(false);
        }
        let more = next.peek()?;
        let continues_list = self.is_list() && more.is_some_and(|c| c == '-' || c.is_ascii_digit());
        let after_closers =
            self.has_closer() && self.open.squares == 0 && matches!(more, Some('{' | '['));
        let hides_more =
            (comma != ';' && next.at_comment()?) || next.starts_with("..")? || more == Some('…');
        // A bare key needs a value after it, since `, note: this` is prose.
        Ok(is_quote(more)
            || continues_list
            || after_closers
            || hides_more
            || (next.at_key()? && (self.open.braces > 0 || value_follows(next)?)))
    }
}

/// Whether a value follows the next colon.
pub(super) fn value_follows(mut at: Cursor<'_>) -> Ahead<bool> {
    at.take_while(|c| narrow(c) != ':')?;
    at = at.past(at.current()?);
    at.skip_space()?;
    Ok(at.peek()?.is_some() && starts_value(at)?)
}

#[cfg(test)]
mod tests {
    use super::super::opening::Opener;
    use super::EndingRule::*;
    use super::*;
    use crate::parse::rules::{Rule, check_table};

    /// The value runs from `›` to `‸`.
    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            (r#"row›["name"]‸ is it"#, Some(Subscript)),
            (r#"›"name"‸: "Ann""#, Some(Key)),
            (r#"›"Staff list"‸: one entry"#, Some(NoContent)),
            (r#"›{}‸{"a": 1}"#, Some(EmptyRow)),
            ("›[REDACTED]‸", Some(Remark)),
            ("›[7]‸\n", Some(Alone)),
            ("None:\n›[]‸\nSorry", Some(OwnLine)),
            ("{} Antwort: ›[7]‸", Some(LastWord)),
            ("As in ›[1]‸, it holds", Some(NoContent)),
            (r#"{oops ›{"a": 1}‸}"#, Some(InsideBrackets)),
            ("›[0, 0]‸ * 3", Some(Operand)),
            ("**›[0, 0]‸** it is", None),
            ("pick(›[4, 7]‸, 1)", Some(ListedInProse)),
            (r#"With ›["x", "y"]‸, "z" is not"#, Some(ListedInProse)),
            (r#"Sure, ›{"a": 1}‸, "b": 2}"#, Some(GoesOn)),
            ("›[1, 2]‸, -3", Some(GoesOn)),
            (r#"›{"a": 1}‸, note: that is all"#, None),
        ];
        check_table(&rows, |end| {
            let (before, written) = end.before().split_once('›').unwrap();
            let (open, (gap, next)) = (Brackets::of(before), Closed::gap_at(end)?);
            let start = Cursor {
                pos: before.len(),
                ..end
            };
            EndingRule::first(&Closed {
                before,
                written,
                gap,
                next,
                open,
                setting: Opener::new(start, '[', open, before.is_empty(), false).setting(),
                is_in_fence: false,
                has_content: written.starts_with(['[', '{']) && written.contains([',', '"']),
                has_bare_word: written.contains("REDACTED"),
                previous_end: before.starts_with("{}").then_some(2),
            })
        });
    }
}
