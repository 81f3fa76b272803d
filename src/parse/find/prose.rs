//! The text around documents: where one may start, and what the brackets between them say.

use crate::parse::cursor::{Ahead, Cursor, Wait, is_space, narrow};

pub(crate) const REASONING_STARTS: &[&str] = &[
    "<think>",
    "<thinking>",
    "<thought>",
    "<reasoning>",
    "[think]",
];
pub(crate) const REASONING_ENDS: &[&str] = &[
    "</think>",
    "</thinking>",
    "</thought>",
    "</reasoning>",
    "[/think]",
];
const ANSWER_TAGS: &[&str] = &["<json>", "<answer>", "<output>", "<result>", "<response>"];

/// What a search of prose stops at.
pub(crate) enum Found {
    /// A bracket, or a scalar in a place where one could be the whole answer.
    Opener,
    /// A closing bracket that nothing in the prose opened.
    StrayCloser,
    /// The end of reasoning that no tag opened. Everything so far was a draft.
    EndOfDraft,
}

pub(crate) struct Prose {
    pub pos: usize,
    /// Only space stands between here and the start of the reply, a fence or an answer tag.
    pub anchored: bool,
    pub in_fence: bool,
    /// Which of [`REASONING_ENDS`] is awaited.
    reasoning: Option<usize>,
    /// Brackets that prose has opened and not closed.
    pub braces: usize,
    pub squares: usize,
    rounds: usize,
}

impl Prose {
    pub fn starting_at(pos: usize) -> Self {
        Self {
            pos,
            anchored: true,
            in_fence: false,
            reasoning: None,
            braces: 0,
            squares: 0,
            rounds: 0,
        }
    }

    pub fn in_reasoning(&self) -> bool {
        self.reasoning.is_some()
    }

    /// Moves to the next thing of interest.
    pub fn search(&mut self, text: Cursor<'_>) -> Ahead<Found> {
        loop {
            let mut at = Cursor {
                pos: self.pos,
                ..text
            };
            if let Some(end) = self.reasoning {
                self.skip_reasoning(at, REASONING_ENDS[end])?;
                continue;
            }
            if !self.anchored {
                // 0xEF starts the full-width brackets.
                let is_marker = |byte: u8| {
                    matches!(
                        byte,
                        b'{' | b'[' | b'(' | b'}' | b']' | b')' | b'<' | b'`' | b'~' | 0xEF
                    )
                };
                at.pos += at
                    .rest()
                    .bytes()
                    .position(is_marker)
                    .unwrap_or(at.rest().len());
                self.pos = at.pos;
            }
            let c = at.current()?;
            // Of the tags, only `[think]` and `[/think]` open like a list.
            if c == '<'
                || (c == '['
                    && at
                        .past(c)
                        .peek()?
                        .is_some_and(|next| matches!(next, 't' | 'T' | '/')))
            {
                if at.eat_any(REASONING_ENDS)?.is_some() {
                    *self = Self::starting_at(at.pos);
                    return Ok(Found::EndOfDraft);
                }
                self.reasoning = at.eat_any(REASONING_STARTS)?;
                if self.in_reasoning() || at.eat_any(ANSWER_TAGS)?.is_some() {
                    (self.pos, self.anchored) = (at.pos, self.anchored || !self.in_reasoning());
                    continue;
                }
            }
            match narrow(c) {
                '`' | '~' if c.is_ascii() => self.fence(at, c)?,
                '{' | '[' if is_markup(at, c)? => {
                    self.rounds += 1;
                    (self.pos, self.anchored) = (at.past(c).pos, false);
                }
                '{' | '[' if !is_mentioned(at, c)? && (self.anchored || !is_aside(at, c)?) => {
                    return Ok(Found::Opener);
                }
                '"' | '\'' | '-' | '0'..='9' | 't' | 'f' | 'n' | 'T' | 'F' | 'N'
                    if self.anchored =>
                {
                    return Ok(Found::Opener);
                }
                _ if is_space(c) => self.pos = at.past(c).pos,
                _ => {
                    // Nothing may be counted before the last wait, since the step is then taken again.
                    let is_loose = matches!(narrow(c), '}' | ']')
                        && !is_mentioned(at, c)?
                        && !is_harmless(at, c)?;
                    let is_stray = !self.pass(c) && is_loose;
                    (self.pos, self.anchored) = (at.past(c).pos, false);
                    if is_stray {
                        return Ok(Found::StrayCloser);
                    }
                }
            }
        }
    }

    /// Counts `c` as prose. False if it is a closing brace or square bracket with nothing to close.
    pub fn pass(&mut self, c: char) -> bool {
        let close = |open: &mut usize| open.checked_sub(1).map(|rest| *open = rest).is_some();
        match narrow(c) {
            '{' => self.braces += 1,
            '[' => self.squares += 1,
            '(' => self.rounds += 1,
            '}' => return close(&mut self.braces) || close(&mut self.rounds),
            // Intervals mix their brackets: `(0, 1]`.
            ']' => return close(&mut self.squares) || close(&mut self.rounds),
            ')' => _ = close(&mut self.rounds) || close(&mut self.squares),
            _ => {}
        }
        true
    }

    fn skip_reasoning(&mut self, mut at: Cursor<'_>, end: &str) -> Ahead<()> {
        loop {
            let found = memchr::memchr(end.as_bytes()[0], at.rest().as_bytes());
            at.pos += found.unwrap_or(at.rest().len());
            self.pos = at.pos;
            found.ok_or(Wait)?;
            if at.starts_with(end)? {
                (self.pos, self.reasoning) = (at.pos + end.len(), None);
                return Ok(());
            }
            at.pos += 1;
        }
    }

    fn fence(&mut self, mut at: Cursor<'_>, mark: char) -> Ahead<()> {
        let marks = at.take_while(|c| c == mark)?.len();
        // Two backticks are a slip for three, but two tildes strike text out.
        let is_fence = marks >= if mark == '`' { 2 } else { 3 };
        let mut anchored = false;
        if is_fence && !self.in_fence {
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
        self.in_fence ^= is_fence;
        (self.pos, self.anchored) = (at.pos, anchored);
        Ok(())
    }

    /// Whether only space stands between `at` and the end of the reply, the fence or the tag.
    pub fn ends_at(&self, mut at: Cursor<'_>) -> Ahead<bool> {
        at.skip_space()?;
        Ok(at.peek()?.is_none()
            || at.starts_with("</")?
            || (self.in_fence && at.eat_any(&["``", "~~~"])?.is_some()))
    }
}

/// `${x}`, `\boxed{x}` and `\[ x \]` belong to a shell and to TeX.
fn is_markup(at: Cursor<'_>, c: char) -> Ahead<bool> {
    Ok(match (at.previous(), c) {
        (Some('$'), '{') => at.past(c).peek()? != Some('"'),
        (Some('\\'), '[') => true,
        _ => c == '{' && at.before().ends_with("\\boxed"),
    })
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

/// Whether the bracket `c` stands alone in quotes.
fn is_mentioned(at: Cursor<'_>, c: char) -> Ahead<bool> {
    let Some(quote) = at
        .previous()
        .filter(|quote| matches!(quote, '"' | '\'' | '`'))
    else {
        return Ok(false);
    };
    let after = at.past(c);
    if after.peek()? != Some(quote) {
        return Ok(false);
    }
    // In `"{"key": 1}"` the second quote opens a key.
    Ok(after
        .past(quote)
        .peek()?
        .is_none_or(|next| next.is_whitespace() || matches!(next, '.' | ',' | ')' | ';')))
}

/// Whether the bracket `c` starts an interval such as `[0, 1)`, or a word such as `['90s]` or `[/*.json]`.
/// Read as a list, either would stay open and swallow what follows.
fn is_aside(at: Cursor<'_>, c: char) -> Ahead<bool> {
    const LONGEST: usize = 64;
    let (mut end, mut room, mut commas) = (at.past(c), LONGEST, 0);
    let mut has_room = || {
        room -= 1;
        room > 0
    };
    match end.peek()?.filter(|_| c == '[') {
        Some(first @ ('\'' | '/')) => {
            end = end.past(first);
            end.take_while(|c| {
                has_room() && !is_space(c) && !matches!(c, '\'' | '"' | '{' | '[' | ']')
            })?;
            Ok(end.peek()? == Some(']'))
        }
        Some('-' | '0'..='9') => {
            end.take_while(|c| {
                commas += usize::from(c == ',');
                has_room()
                    && commas < 2
                    && (c.is_alphanumeric() || matches!(c, ',' | ' ' | '.' | '-' | '∞'))
            })?;
            Ok(commas == 1 && end.peek()? == Some(')'))
        }
        _ => Ok(false),
    }
}

/// Passes over the rest of a broken document, so that no piece of it is taken for an answer.
///
/// Its quotes cannot be trusted, so brackets are counted both with and without regard to them, and
/// both counts must come to nothing.
pub(crate) struct BrokenRest {
    pub pos: usize,
    all_brackets: isize,
    unquoted_brackets: isize,
    in_string: bool,
    /// How the document began. A line that begins the same way after a sentence starts it afresh.
    opening: String,
}

impl BrokenRest {
    pub fn new(pos: usize, depth: usize, document: &str) -> Self {
        const LONGEST_OPENING: usize = 64;
        let colon = document
            .bytes()
            .take(LONGEST_OPENING)
            .position(|byte| byte == b':');
        let opening = colon.map_or("", |colon| &document[..colon]).into();
        Self {
            pos,
            all_brackets: depth as isize,
            unquoted_brackets: depth as isize,
            in_string: false,
            opening,
        }
    }

    /// Moves to where prose resumes.
    pub fn pass(&mut self, text: Cursor<'_>) -> Ahead<()> {
        while self.all_brackets > 0 || self.unquoted_brackets > 0 {
            let at = Cursor {
                pos: self.pos,
                ..text
            };
            let c = at.current()?;
            let step = match narrow(c) {
                '<' | '[' if { at }.eat_any(REASONING_ENDS)?.is_some() => break,
                '`' if !self.in_string && starts_line(at) && at.starts_with("```")? => {
                    // A fence inside a string with raw line breaks has a quote still to come.
                    if is_last_of_block(at)? {
                        break;
                    }
                    0
                }
                '{' | '[' if self.starts_afresh(at)? => break,
                '{' | '[' => 1,
                '}' | ']' => -1,
                '"' if at.previous() != Some('\\') => {
                    self.in_string = !self.in_string;
                    0
                }
                '\n' => {
                    self.in_string = false;
                    0
                }
                _ => 0,
            };
            self.all_brackets += step;
            self.unquoted_brackets += if self.in_string { 0 } else { step };
            self.pos = at.past(c).pos;
        }
        Ok(())
    }

    fn starts_afresh(&self, at: Cursor<'_>) -> Ahead<bool> {
        if self.opening.is_empty() || at.previous() != Some('\n') {
            return Ok(false);
        }
        let line = at
            .before()
            .trim_end()
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let is_sentence = line.ends_with(['.', ':', '!'])
            && line.trim().contains(' ')
            && !line.contains(['"', '{', '[', '/'])
            && !line.ends_with("..");
        Ok(is_sentence && at.starts_with(&self.opening)?)
    }
}

fn starts_line(at: Cursor<'_>) -> bool {
    at.before().trim_end_matches([' ', '\t']).ends_with('\n')
}

/// Whether the fence at `at` has its line to itself, as a closing one does.
fn is_last_of_block(mut at: Cursor<'_>) -> Ahead<bool> {
    at.take_while(|c| matches!(c, '`' | ' ' | '\r'))?;
    Ok(matches!(at.peek()?, None | Some('\n')))
}
