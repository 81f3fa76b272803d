//! One step over punctuation that standard JSON does not have.

use super::grammar::{DOUBLE_BRACE, ENOUGH, Grammar, State, TUPLE_END};
use super::syntax::Halt;
use super::words;
use crate::parse::RepairKind;
use crate::parse::cursor::{Cursor, Quotes, is_key_char, is_space, narrow};
use crate::parse::input::Input;
use crate::problem::{Expected, Syntax};
use crate::value::Kind;

/// A step either moves the parser on, or changes nothing and says why not.
pub(crate) type Step = Result<(), Halt>;

impl Grammar {
    /// Takes one step from where standard JSON stopped.
    #[inline(never)]
    pub(crate) fn tolerate(&mut self, input: &Input) -> Step {
        // Inside a container, the end of the text settles nothing: the document is cut off.
        let at = Cursor {
            ended: input.ended && self.depth == 0,
            ..input.cursor(self.pos)
        };
        match self.state {
            State::InKey | State::InString => return self.leave_standard_string(at, input),
            State::InLooseKey | State::InLooseString => return self.loose_string(at, input),
            State::AfterValue if self.depth == 0 => return Err(Halt::Closed),
            _ => {}
        }
        let c = at.current()?;
        if matches!(c, '{' | '[') && self.state == State::BeforeValue {
            return Err(Halt::TooDeep);
        }
        if self.options.strict {
            return if self.state == State::BeforeValue {
                self.word(at)
            } else {
                Err(self.unexpected(at))
            };
        }
        if is_space(c) {
            return self.repair(RepairKind::InvisibleSpace, at, c, self.state);
        }
        if matches!(c, '/' | '#') && at.at_comment()? {
            return self.comment(at);
        }
        match self.state {
            State::BeforeKey => self.before_key(at, c),
            State::BeforeColon if narrow(c) == ':' => {
                self.evidence += ENOUGH;
                self.repair(RepairKind::FullWidth, at, c, State::BeforeValue)
            }
            State::BeforeValue => self.before_value(at, c),
            State::AfterValue => self.after_value(at, c),
            _ => Err(self.unexpected(at)),
        }
    }

    /// Records a repair at `c`, steps over it and goes to `state`.
    fn repair(&mut self, kind: RepairKind, at: Cursor<'_>, c: char, state: State) -> Step {
        self.repairs.push((kind, at.pos));
        (self.pos, self.state) = (at.past(c).pos, state);
        Ok(())
    }

    pub(crate) fn unexpected(&self, at: Cursor<'_>) -> Halt {
        let expected = match self.state {
            State::BeforeKey => Expected::Key,
            State::BeforeColon => Expected::Colon,
            State::AfterValue if self.frame.is_object() => Expected::CommaOrBrace,
            State::AfterValue => Expected::CommaOrBracket,
            _ => Expected::Value,
        };
        let cause = match self.options.strict {
            false if words::is_ellipsis(at.rest()) => Syntax::Ellipsis,
            _ => Syntax::Expected(expected),
        };
        Halt::Syntax(cause, at.pos)
    }

    /// Refuses the text at `at`. While the bracket may still be prose the refusal is put off, and
    /// reading goes on, or else the rest of a real document would be searched as prose.
    pub(crate) fn refuse(&mut self, cause: Syntax, at: usize) -> Step {
        if self.counts() || self.depth == 0 {
            return Err(Halt::Syntax(cause, at));
        }
        if self.deferred_error.is_none() {
            self.deferred_error = Some(self.error(cause, at));
        }
        self.container_evidence = 0;
        Ok(())
    }

    fn before_key(&mut self, at: Cursor<'_>, c: char) -> Step {
        let first = self.tape.children() == 0;
        if let Some(quotes) = Quotes::opened_by(c) {
            return self.open_loose_string(at, c, quotes, State::InLooseKey);
        }
        match narrow(c) {
            '{' if first && self.frame.closer == b'}' && at.previous() == Some('{') => {
                self.frame.closer = DOUBLE_BRACE;
                self.repair(RepairKind::DoubledBraces, at, c, self.state)
            }
            ',' if !first => self.repair(RepairKind::DoubledComma, at, c, self.state),
            '}' => self.close_after_comma(),
            _ if is_key_char(c) => {
                let key = { at }.take_while(is_key_char)?;
                if !at.at_key()? || !key.contains(char::is_alphanumeric) {
                    return Err(self.unexpected(at));
                }
                self.tape.push_str(key);
                self.end_key();
                self.repairs.push((RepairKind::BareKey, at.pos));
                (self.pos, self.state) = (at.pos + key.len(), State::BeforeColon);
                Ok(())
            }
            _ => Err(self.unexpected(at)),
        }
    }

    /// Leaves the closer that comes next to the step after a value.
    fn close_after_comma(&mut self) -> Step {
        if self.tape.children() > 0 {
            self.repairs
                .push((RepairKind::TrailingComma, self.comma_at));
        }
        self.state = State::AfterValue;
        Ok(())
    }

    fn before_value(&mut self, at: Cursor<'_>, c: char) -> Step {
        // Two backticks or more are the fence after a document that was not closed.
        let is_backtick = c == '`' && at.past(c).current()? != '`';
        if let Some(quotes) = Quotes::opened_by(c).or(is_backtick.then_some(Quotes::Backtick)) {
            self.tape.start_scalar(Kind::String);
            return self.open_loose_string(at, c, quotes, State::InLooseString);
        }
        let in_list = self.depth > 0 && !self.frame.is_object();
        match narrow(c) {
            '{' | '[' | '(' if self.depth == self.options.max_depth => Err(Halt::TooDeep),
            opener @ ('{' | '[' | '(') => {
                let (repair, state) = match opener {
                    '{' => (RepairKind::FullWidth, self.open(Kind::Object, b'}')),
                    '[' => (RepairKind::FullWidth, self.open(Kind::Array, b']')),
                    _ => (RepairKind::Tuple, self.open(Kind::Array, TUPLE_END)),
                };
                self.repair(repair, at, c, state)
            }
            ']' | ')' if in_list => self.close_after_comma(),
            // Between strings or containers, `,,` is a slip. Between numbers it is a hole.
            ',' if in_list
                && at
                    .before()
                    .strip_suffix(',')
                    .is_some_and(|text| text.ends_with(['"', '\'', '}', ']'])) =>
            {
                self.repair(RepairKind::DoubledComma, at, c, self.state)
            }
            ',' | '}' | ']' => {
                self.refuse(Syntax::EmptySlot, at.pos)?;
                self.tape.scalar(Kind::Null, "null");
                self.state = State::AfterValue;
                Ok(())
            }
            _ => self.word(at),
        }
    }

    /// The closer of the innermost container.
    pub(crate) fn closer(&self) -> char {
        match self.frame.closer {
            DOUBLE_BRACE => '}',
            TUPLE_END => ')',
            closer => char::from(closer),
        }
    }

    /// Whether `c` is the closer of the innermost container, in any spelling.
    pub(crate) fn closes(&self, c: char) -> bool {
        narrow(c) == self.closer()
    }

    fn after_value(&mut self, at: Cursor<'_>, c: char) -> Step {
        if self.closes(c) {
            return self.odd_closer(at, c);
        }
        match narrow(c) {
            ',' => {
                self.comma_at = at.pos;
                self.repair(RepairKind::FullWidth, at, c, self.frame.after_comma)
            }
            // In `[1]]` or `{"a":1}}` the same closer again can close nothing else.
            ']' | '}' if at.previous() == Some(c) && self.closes_after(at.past(c))? => {
                self.repair(RepairKind::StrayCloser, at, c, self.state)
            }
            _ if self.lacks_comma(at, c)? => {
                self.repairs.push((RepairKind::MissingComma, at.pos));
                self.state = self.frame.after_comma;
                Ok(())
            }
            '+' | '-' | '*' | '/' | '%' | '^' => Err(Halt::Syntax(Syntax::Arithmetic, at.pos)),
            _ => Err(self.unexpected(at)),
        }
    }

    /// Whether the container's own closer comes next.
    fn closes_after(&self, mut at: Cursor<'_>) -> Result<bool, Halt> {
        at.skip_space()?;
        Ok(self.closes(at.current()?))
    }

    fn odd_closer(&mut self, at: Cursor<'_>, c: char) -> Step {
        let mut after = at.past(c);
        if self.frame.closer == DOUBLE_BRACE {
            if after.current()? != '}' {
                return Err(Halt::Syntax(
                    Syntax::Expected(Expected::DoubleBrace),
                    at.pos,
                ));
            }
            after = after.past('}');
        } else if self.frame.closer == TUPLE_END {
            // As in Python, `(5)` is no tuple and `(5,)` is one.
            if self.tape.children() == 1 && !at.before().trim_end().ends_with(',') {
                self.refuse(Syntax::NotATuple, at.pos)?;
            }
        } else {
            self.repairs.push((RepairKind::FullWidth, at.pos));
        }
        self.pos = after.pos;
        if self.close() {
            Err(Halt::Closed)
        } else {
            Ok(())
        }
    }

    /// Whether `c` starts the next member or item, so that only a comma is missing.
    fn lacks_comma(&self, at: Cursor<'_>, c: char) -> Result<bool, Halt> {
        let gap = &at.before()[at.before().trim_end_matches(is_space).len()..];
        if self.frame.is_object() {
            let bare_key = c.is_alphabetic() || c == '_' || gap.contains('\n');
            return Ok(Quotes::opened_by(c).is_some() || (bare_key && at.at_key()?));
        }
        if Quotes::opened_by(c).is_some() || matches!(narrow(c), '{' | '[' | '(') {
            // Python joins strings that have no comma between them.
            return Ok(self.frame.closer != TUPLE_END);
        }
        let word = words::token(at)?;
        let after_number = self.tape.last_kind() == Some(Kind::Number) && !gap.contains('\n');
        if after_number && word.bytes().take_while(u8::is_ascii_digit).count() == 3 {
            return Err(Halt::Syntax(Syntax::SplitNumber, at.pos));
        }
        let is_number = c.is_ascii_digit() || (c == '-' && !after_number && word.len() > 1);
        Ok(!gap.is_empty() && (is_number || words::literal(word).is_some()))
    }
}
