//! Comments, and telling a remark from one that stands for data that was left out.

use super::grammar::{Grammar, State};
use super::syntax::Halt;
use super::tolerance::Step;
use super::words::is_ellipsis;
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, is_space, narrow};
use crate::parse::rules::{Rule, rules};
use crate::problem::Syntax;

pub(super) struct Comment<'a> {
    start: Cursor<'a>,
    end: Cursor<'a>,
    /// A comma or the opener came last, and no value.
    awaits_child: bool,
    is_in_empty_container: bool,
}

rules! {
    /// Why a comment hides data. Any other is only a comment.
    Omission(comment: Comment) -> Syntax {
        /// `// ... 40 more`
        OpensWithDots if comment.opens_with_dots() => Syntax::Ellipsis,
        /// It has a line to itself, where the last members or items would be.
        LastLine if comment.start.starts_line() && comment.gap_to_closer()?.is_some() => Syntax::CommentForData,
        /// `[1, /* more */]`
        AfterLastComma if comment.awaits_child && comment.gap_to_closer()?.is_some_and(|gap| !gap.contains('\n')) => Syntax::CommentForData,
        /// `[ // the rows`, and then the closer.
        OnlyContent if comment.is_in_empty_container && comment.gap_to_closer()?.is_some() => Syntax::CommentForData,
    }
}

impl<'a> Comment<'a> {
    fn opens_with_dots(&self) -> bool {
        let is_decoration = |c| is_space(c) || matches!(c, '/' | '*' | '#' | '(' | '[');
        is_ellipsis(self.end.before()[self.start.pos..].trim_start_matches(is_decoration))
    }

    /// The space up to a closer, if that comes next.
    fn gap_to_closer(&self) -> Ahead<Option<&'a str>> {
        let mut next = self.end;
        let gap = next.skip_space()?;
        Ok(matches!(next.peek()?.map(narrow), Some(']' | '}' | ')')).then_some(gap))
    }
}

/// The length of the comment that `text` starts with, if all of it has come.
fn length(text: &str) -> Option<usize> {
    match text.strip_prefix("/*") {
        Some(inside) => {
            memchr::memmem::find(inside.as_bytes(), b"*/").map(|len| len + "/**/".len())
        }
        None => text.find('\n'),
    }
}

impl Grammar {
    pub(super) fn comment(&mut self, start: Cursor<'_>) -> Step {
        let (rest, len) = (start.rest(), length(start.rest()));
        // `[# 1]` and `[[ ## done ## ]]` are prose.
        if rest.starts_with('#')
            && !self.counts()
            && let Some(closer) = rest[..len.unwrap_or(rest.len())].find([']', '}'])
        {
            return Err(Halt::Syntax(Syntax::UnclearWord, start.pos + closer));
        }
        let end = Cursor {
            pos: start.pos + len.ok_or(Halt::Wait)?,
            ..start
        };
        let comment = Comment {
            start,
            end,
            awaits_child: self.state != State::AfterValue,
            is_in_empty_container: self.tape.children() == 0,
        };
        if let Some(cause) = Omission::decide(&comment)? {
            self.refuse(cause, start.pos)?;
        }
        self.repairs.push((RepairKind::Comment, start.pos));
        self.pos = end.pos;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Omission::*;
    use super::*;

    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            ("[1, ‸// (... 40 more)\n2]", Some(OpensWithDots)),
            ("[1 ‸/*\n * … */]", Some(OpensWithDots)),
            ("[1,\n  ‸// 其余省略\n]", Some(LastLine)),
            ("{\"a\": 1\n  ‸# wie oben\n\n}", Some(LastLine)),
            ("[1, ‸/* y más */ ]", Some(AfterLastComma)),
            ("[ ‸// the rows\n]", Some(OnlyContent)),
            ("[1, ‸// etcd\n]", None),
            ("[1 ‸/* one */]", None),
            ("[1,\n  ‸// the second\n  2]", None),
        ];
        crate::parse::rules::check_table(&rows, |start| {
            let before = start.before().trim_end();
            Omission::first(&Comment {
                start,
                end: Cursor {
                    pos: start.pos + length(start.rest()).unwrap(),
                    ..start
                },
                awaits_child: before.ends_with([',', '[']),
                is_in_empty_container: before == "[",
            })
        });
    }
}
