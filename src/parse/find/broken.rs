//! Passing over the rest of a broken document, so that no piece of it is taken for an answer.

use super::markers;
use crate::parse::cursor::{Ahead, Cursor, narrow};

/// The document's quotes cannot be trusted, so brackets are counted both with and without regard to
/// them, and both counts must come to nothing.
pub(crate) struct BrokenRest {
    pub pos: usize,
    all_brackets: isize,
    unquoted_brackets: isize,
    in_string: bool,
    /// How the document began. A line that begins the same way after a sentence starts it afresh.
    opening: String,
}

impl BrokenRest {
    /// `document` is what was read of it, and `depth` how many brackets were open at `pos`.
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

    /// Moves to where prose resumes, and gives the place where the document ended.
    pub fn pass(&mut self, text: Cursor<'_>) -> Ahead<usize> {
        while self.all_brackets > 0 || self.unquoted_brackets > 0 {
            let at = Cursor {
                pos: self.pos,
                ..text
            };
            let c = at.current()?;
            if markers::may_start_with(c) && markers::eat_lone_end(&mut { at })? {
                break;
            }
            let step = match narrow(c) {
                // A fence inside a string with raw line breaks has a quote still to come.
                '`' if !self.in_string
                    && at.starts_with("```")?
                    && at.starts_line()
                    && ends_line(at)? =>
                {
                    break;
                }
                '{' | '[' => match self.sentence_before_fresh_start(at)? {
                    Some(sentence) => return Ok(sentence),
                    None => 1,
                },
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
        Ok(self.pos)
    }

    /// Where the sentence starts, if the document is begun again at `at` after one.
    fn sentence_before_fresh_start(&self, at: Cursor<'_>) -> Ahead<Option<usize>> {
        if self.opening.is_empty() || at.previous() != Some('\n') {
            return Ok(None);
        }
        let before = at.before().trim_end();
        let line = before.rsplit('\n').next().unwrap_or_default();
        let has_words = line.trim().contains(' ') || !line.is_ascii();
        let is_sentence = line.ends_with(['.', ':', '!', '。', '：', '！'])
            && has_words
            && !line.contains(['"', '{', '[', '/'])
            && !line.ends_with("..");
        Ok((is_sentence && at.starts_with(&self.opening)?).then(|| before.len() - line.len()))
    }
}

/// Whether the fence at `at` has nothing after it on its line, as a closing one has not.
fn ends_line(mut at: Cursor<'_>) -> Ahead<bool> {
    at.take_while(|c| matches!(c, '`' | ' ' | '\r'))?;
    Ok(matches!(at.peek()?, None | Some('\n')))
}
