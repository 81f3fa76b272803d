//! Searching the text between documents: reasoning, fences, tags and loose brackets.

use super::brackets::Brackets;
use super::markers::{self, Reasoning};
use super::opening::{Opener, Opening, OpeningRule, Setting, is_mentioned};
use crate::parse::cursor::{Ahead, Cursor, is_space, narrow};
use crate::parse::rules::Rule;
use crate::problem::Syntax;

/// Elements that hold a whole answer.
pub(super) const ANSWER_TAGS: &[&str] = &["json", "answer", "output", "result", "response"];
/// Elements that hold one argument of a call, with or without a namespace.
const PARAMETER_TAGS: &[&str] = &["parameter", "param", "arg_value", "argument", "arg"];

/// What a search of prose stops at.
pub(super) enum Found {
    /// A bracket, or a scalar in a place where one could be the whole answer. It cannot be the answer if it has a cause.
    Opener(Setting, Option<Syntax>),
    /// A closing bracket that nothing in the prose opened.
    StrayCloser,
    /// The end of reasoning that no tag opened. Everything so far was a draft.
    EndOfDraft,
}

pub(crate) struct Prose {
    pub pos: usize,
    /// Only space stands between here and the start of the reply, a fence or an answer tag.
    pub(super) is_anchored: bool,
    pub(super) is_in_fence: bool,
    is_in_parameter: bool,
    reasoning: Option<&'static Reasoning>,
    /// Where the text after the reasoning that opens the reply starts.
    pub(super) start: usize,
    pub(super) open: Brackets,
}

impl Prose {
    pub(super) fn starting_at(pos: usize) -> Self {
        Self {
            pos,
            is_anchored: true,
            is_in_fence: false,
            is_in_parameter: false,
            reasoning: None,
            start: pos,
            open: Brackets::default(),
        }
    }

    pub fn in_reasoning(&self) -> bool {
        self.reasoning.is_some()
    }

    /// Moves to the next thing of interest.
    pub(super) fn search(&mut self, text: Cursor<'_>) -> Ahead<Found> {
        loop {
            let mut at = Cursor {
                pos: self.pos,
                ..text
            };
            if let Some(reasoning) = self.reasoning {
                let (is_first, skipped) = (self.start == self.pos, reasoning.skip(&mut at));
                self.step_over_marker(at, is_first);
                skipped?;
                self.reasoning = None;
                continue;
            }
            if !self.is_anchored {
                // 0xEF starts the full-width brackets, and 0xE2 one of the markers.
                let is_sign = |byte: u8| {
                    matches!(
                        byte,
                        b'{' | b'[' | b'(' | b'}' | b']' | b')' | b'<' | b'`' | b'~' | 0xEF | 0xE2
                    )
                };
                at.pos += at
                    .rest()
                    .bytes()
                    .position(is_sign)
                    .unwrap_or(at.rest().len());
                self.pos = at.pos;
            }
            let c = at.current()?;
            // Lists and fences are common, and few markers open like them.
            let may_be_marker = match c {
                '[' => matches!(at.past(c).peek()?, Some('t' | 'T' | '/')),
                '`' => {
                    let mut after = at;
                    !self.is_in_fence && after.eat_any(&["```t", "```r"])?.is_some()
                }
                c => markers::may_start_with(c) || (at.pos == 0 && markers::may_open_with(c)),
            };
            if may_be_marker {
                if markers::eat_lone_end(&mut at)? {
                    *self = Self::starting_at(at.pos);
                    return Ok(Found::EndOfDraft);
                } else if self.marker(at)? {
                    continue;
                }
            }
            if let Some(found) = self.sign(at, c)? {
                return Ok(found);
            }
        }
    }

    fn step_over_marker(&mut self, after: Cursor<'_>, is_first: bool) {
        self.pos = after.pos;
        if is_first {
            self.start = after.pos;
        }
    }

    /// Takes the marker or tag at `at`. False if the text there is left to be read as prose.
    fn marker(&mut self, at: Cursor<'_>) -> Ahead<bool> {
        let mut after = at;
        let is_first = self.is_anchored && at.before()[self.start..].chars().rev().all(is_space);
        self.reasoning = markers::eat_start(&mut after, at.pos == 0)?;
        if self.in_reasoning() || markers::eat_answer_token(&mut after)? {
            self.is_anchored |= !self.in_reasoning();
            self.step_over_marker(after, is_first);
            return Ok(true);
        }
        let Some(is_closing) = after.eat_any(&["</", "<"])?.map(|index| index == 0) else {
            return Ok(false);
        };
        let name = after.take_at_most(40, |c| {
            c.is_alphanumeric() || matches!(c, '_' | ':' | '|' | '｜')
        })?;
        let is_among =
            |tags: &[&str], name: &str| tags.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        let next = after.peek()?;
        if is_among(
            PARAMETER_TAGS,
            name.rsplit([':', '|', '｜']).next().map_or(name, |name| {
                &name[name.find("_arg_").map_or(0, |at| at + 1)..]
            }),
        ) && matches!(next, Some('>' | '=' | ' '))
        {
            self.is_in_parameter = !is_closing;
        } else if is_among(ANSWER_TAGS, name) && !is_closing && next == Some('>') {
            (self.pos, self.is_anchored) = (after.past('>').pos, true);
            return Ok(true);
        }
        Ok(false)
    }

    /// Takes the character `c` at `at`, unless a document starts there.
    fn sign(&mut self, at: Cursor<'_>, c: char) -> Ahead<Option<Found>> {
        // Nothing may be counted before the last wait, since the step is then taken again.
        let mut is_loose_closer = false;
        match narrow(c) {
            '`' | '~' if c.is_ascii() => return self.fence(at, c).map(|()| None),
            '{' | '[' if !self.is_anchored || self.is_in_parameter => {
                let opener = Opener::new(at, c, self.open, self.is_anchored, self.is_in_parameter);
                match OpeningRule::decide(&opener)? {
                    None => return Ok(Some(Found::Opener(opener.setting(), None))),
                    Some(Opening::Piece(cause)) => {
                        return Ok(Some(Found::Opener(opener.setting(), Some(cause))));
                    }
                    Some(Opening::Prose) => {}
                    Some(Opening::Markup) => {
                        self.open.rounds += 1;
                        (self.pos, self.is_anchored) = (at.past(c).pos, false);
                        return Ok(None);
                    }
                }
            }
            '{' | '[' | '"' | '\'' | '-' | '0'..='9' | 't' | 'f' | 'n' | 'T' | 'F' | 'N'
                if self.is_anchored =>
            {
                let cause = self.is_in_parameter.then_some(Syntax::XmlParameter);
                return Ok(Some(Found::Opener(
                    Setting {
                        is_anchored: true,
                        ..Setting::default()
                    },
                    cause,
                )));
            }
            '}' | ']' => is_loose_closer = !is_mentioned(at, c)? && !is_harmless(at, c)?,
            _ => {}
        }
        let is_stray = !self.open.pass(c) && is_loose_closer;
        (self.pos, self.is_anchored) = (at.past(c).pos, self.is_anchored && is_space(c));
        Ok(is_stray.then_some(Found::StrayCloser))
    }

    fn fence(&mut self, mut at: Cursor<'_>, mark: char) -> Ahead<()> {
        let marks = at.take_while(|c| c == mark)?.len();
        // Two backticks are a slip for three, but two tildes strike text out.
        let is_fence = marks >= if mark == '`' { 2 } else { 3 };
        let mut anchored = false;
        if is_fence && !self.is_in_fence {
            let mut after = at;
            after.take_while(|c| c == ' ')?;
            let language = after
                .take_while(|c| c.is_ascii_alphanumeric())?
                .to_ascii_lowercase();
            anchored = true;
            if language.starts_with(char::is_alphabetic)
                && !matches!(&*language, "true" | "false" | "null")
            {
                at = after;
                after.skip_space()?;
                anchored = language.starts_with("js")
                    || matches!(&*language, "javascript" | "text" | "txt")
                    || (language.starts_with("py") && matches!(after.peek()?, Some('[' | '{')));
            }
        }
        self.is_in_fence ^= is_fence;
        (self.pos, self.is_anchored) = (at.pos, anchored);
        Ok(())
    }
}

/// Whether the closer `c` is a smile, or a word in a sentence.
fn is_harmless(at: Cursor<'_>, c: char) -> Ahead<bool> {
    let (before, after) = (at.before(), at.past(c));
    let after_word = before
        .strip_suffix(' ')
        .is_some_and(|text| text.ends_with(char::is_alphabetic));
    Ok(before.ends_with(" :")
        || (after_word
            && after.peek()? == Some(' ')
            && after.past(' ').peek()?.is_some_and(char::is_alphabetic)))
}
