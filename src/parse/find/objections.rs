//! Whether the text around an acceptable document shows that it is not the whole answer.

use super::candidate::{Candidate, Judge};
use super::ending::value_follows;
use super::prose::ANSWER_TAGS;
use super::sketch::Sketch;
use crate::parse::cursor::{Ahead, Cursor, is_key_char, is_space, narrow};
use crate::parse::json::words::is_ellipsis;
use crate::parse::rules::rules;
use crate::value::{Kind, Node};

/// One acceptable document, or several rows of a list, and the text to either side.
pub(super) struct Placed<'a> {
    pub judge: &'a dyn Judge,
    /// From the end of the reasoning that opens the reply.
    pub before: &'a str,
    pub written: &'a str,
    pub after: Cursor<'a>,
    /// The text after it, up to the next document.
    pub prose_after: &'a str,
    pub candidate: &'a Candidate,
    /// It is rows that were not written as a list.
    pub is_rows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Objection {
    /// It is no answer, though another document may be.
    Template,
    /// Likewise.
    Prose,
    /// It is one argument of a call.
    Parameter,
    ItemsLeftOut,
    MembersLeftOut,
    Corrected,
}

rules! {
    /// Why an acceptable document is not the answer.
    ObjectionRule(placed: Placed) -> Objection {
        /// `{"working": "___", "result": "___"}`
        Template if Sketch::may_be(placed.root()) && placed.is_template() => Objection::Template,
        /// `see [1, 2]`, where strings are wanted.
        Citation if placed.candidate.setting.is_in_sentence && placed.judge.resembles(placed.root()) == Some(false) && placed.root().kind() == Kind::Array => Objection::Prose,
        /// `<analysis>Maybe {..}?</analysis> I cannot tell.`
        InAside if placed.is_in_aside() => Objection::Prose,
        /// `<path>a.json</path><content>{..}</content>`
        InElement if placed.is_in_member_element() => Objection::Parameter,
        /// Dots, or a row too broken to be a document, stand next to rows that are in no list.
        LostRow if placed.is_rows && placed.has_lost_row() => Objection::ItemsLeftOut,
        /// `[..]`, and then `... and 48 more`.
        DotsFollow if placed.has_dots_after_list() => Objection::ItemsLeftOut,
        /// `{"a": 1}`, and then `b: 2`.
        MemberFollows if placed.has_member_outside()? => Objection::MembersLeftOut,
        /// `{"age": 13}`, and then `Correction: "age" = 31`.
        Contradicted if placed.is_contradicted() => Objection::Corrected,
    }
}

fn is_gap(c: char) -> bool {
    is_space(c) || c == ','
}

/// Whether a line stands for more items, as `...`, `// ... more` and `(and 40 more...)` do.
fn is_dots(line: &str) -> bool {
    let line = line.trim_start_matches(|c| is_gap(c) || matches!(c, '/' | '*' | '#'));
    is_ellipsis(line)
        || (line.starts_with(['(', '[']) && (line.contains("...") || line.contains('…')))
}

/// The name in the tag that `text` ends with, and the text before that tag.
fn last_tag(text: &str) -> Option<(&str, &str)> {
    let inside = text.trim_end().strip_suffix('>')?;
    let before = inside.trim_end_matches(|c| is_key_char(c) || c == '/');
    Some((before.strip_suffix('<')?, &inside[before.len()..]))
}

impl Placed<'_> {
    fn root(&self) -> Node<'_> {
        self.candidate.root()
    }

    /// A reply that is nothing but JSON may mean `"string"` or `"<b>"`, so that takes more to be a template.
    fn is_template(&self) -> bool {
        let Some(sketch) = Sketch::of(self.written).filter(|_| self.root().kind().is_container())
        else {
            return false;
        };
        let before = self.before.trim_end();
        let fenced = before
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric())
            .strip_suffix("```");
        let after = self.after.rest().trim_start().trim_start_matches('`');
        if !fenced.unwrap_or(before).trim_end().is_empty() || !after.trim_start().is_empty() {
            return sketch.blanks > 0 || sketch.type_names > 1;
        }
        sketch.blanks > 1
            && self
                .root()
                .members()
                .any(|(key, _)| self.judge.declares(key) == Some(true))
    }

    /// Whether it stands among words in an element that opens the reply, and the reply proper comes after that.
    fn is_in_aside(&self) -> bool {
        const LONGEST_NAME: usize = 40;
        let Some(element) = self.before.trim_start().strip_prefix('<') else {
            return false;
        };
        let name_len = element
            .bytes()
            .take(LONGEST_NAME)
            .position(|byte| byte == b'>');
        let Some((name, inside)) = name_len.map(|len| (&element[..len], &element[len + 1..]))
        else {
            return false;
        };
        let has_words = |text: &str| {
            let text = text.trim_start_matches(|c| is_space(c) || c == '`');
            text.starts_with(char::is_alphabetic)
        };
        !ANSWER_TAGS.contains(&name)
            && has_words(inside)
            && self
                .prose_after
                .split_once(&format!("</{name}>"))
                .is_some_and(|(_, reply)| has_words(reply))
    }

    fn is_in_member_element(&self) -> bool {
        let Some((before, name)) = last_tag(self.before)
            .filter(|(_, name)| !ANSWER_TAGS.contains(name) && !name.starts_with('/'))
        else {
            return false;
        };
        let is_declared = |name: &str| self.judge.declares(name) == Some(true);
        let has_parent = || {
            let mut closers = self
                .after
                .rest()
                .split_inclusive('>')
                .map(|tag| tag.trim().strip_circumfix("</", '>'));
            closers
                .nth(1)
                .flatten()
                .is_some_and(|parent| !ANSWER_TAGS.contains(&parent))
        };
        let is_whole_call = matches!(name, "arguments" | "parameters");
        last_tag(before).is_some_and(|(_, earlier)| {
            is_declared(name)
                || (!is_whole_call
                    && earlier
                        .strip_prefix('/')
                        .is_some_and(|sibling| is_declared(sibling) || has_parent()))
        })
    }

    fn has_lost_row(&self) -> bool {
        let is_bullet = |c: char| c.is_ascii_digit() || matches!(c, '-' | '*' | '.' | ')');
        let start = self
            .before
            .trim_end_matches(' ')
            .trim_end_matches(is_bullet);
        let previous = start.trim_end_matches(is_gap).lines().next_back();
        let next = self.after.rest().trim_start_matches(is_gap).lines().next();
        let is_lost = |line: &str| {
            is_dots(line)
                || line.trim_start().starts_with('{')
                || line.contains("{\"")
                || line.contains("{'")
        };
        self.after.rest().trim() == "," || previous.into_iter().chain(next).any(is_lost)
    }

    fn has_dots_after_list(&self) -> bool {
        let rest = self.after.rest().trim_start_matches(is_gap);
        let next = rest.trim_start_matches('`').trim_start();
        if next.is_empty() || next.starts_with(char::is_alphabetic) {
            return false;
        }
        let ends_with_list = self
            .written
            .trim_end_matches(|c| is_space(c) || c == '}')
            .ends_with(']');
        ends_with_list && next.lines().next().is_some_and(is_dots)
    }

    /// Whether the prose after it gives one of its keys, in any quotes, another number or quoted text.
    fn is_contradicted(&self) -> bool {
        const MOST_KEYS: usize = 16;
        let is_quote = |c: char| "\"'“”„«»「」\\".contains(c);
        let is_edge = |c: char| is_quote(c) || c == ' ';
        let signs = self.prose_after.match_indices([':', '=', '：']);
        let members = signs.filter_map(|(at, sign)| {
            let quoted = self.prose_after[..at]
                .trim_end_matches(' ')
                .strip_suffix(is_quote)?
                .trim_end_matches(is_edge);
            Some((
                quoted.rsplit(is_quote).next()?.trim(),
                self.prose_after[at + sign.len()..].trim_start_matches(' '),
            ))
        });
        members.take(MOST_KEYS).any(|(key, rest)| {
            let value = rest.trim_start_matches(is_edge);
            self.root().get(key).is_some_and(|own| match own.kind() {
                Kind::Number => {
                    let digits = value
                        .split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | '-'))
                        .next()
                        .unwrap_or_default();
                    digits
                        .trim_end_matches('.')
                        .parse::<f64>()
                        .is_ok_and(|other| own.text().parse() != Ok(other))
                }
                Kind::String if rest.starts_with(is_quote) => {
                    let other = value.split(is_quote).next().unwrap_or_default().trim_end();
                    !own.text().starts_with(other.trim_end_matches(['.', '…']))
                        && Sketch::of(other).is_none()
                }
                _ => false,
            })
        })
    }

    /// `Note: ..` and `Answer: 42` are prose, so a key without quotes must be one that the answer lacks.
    fn has_member_outside(&self) -> Ahead<bool> {
        let mut at = self.after;
        at.skip_space()?;
        if self.root().kind() != Kind::Object || self.is_rows || !at.at_key()? {
            return Ok(false);
        }
        let key = { at }.take_while(|c| narrow(c) != ':')?.trim();
        let name = key.trim_matches(['"', '\'']);
        let is_given = self
            .root()
            .members()
            .any(|(own, _)| own.to_lowercase() == name.to_lowercase());
        Ok(match self.judge.declares(name) {
            Some(true) if !is_given => true,
            _ if name != key => value_follows(at)?,
            None => !is_given && name.starts_with(char::is_lowercase) && value_follows(at)?,
            Some(_) => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ObjectionRule::*;
    use super::*;
    use crate::parse::rules::{Rule, check_table};

    /// Declares `a` and `b`, and wants no numbers in a list.
    struct Declares;

    impl Judge for Declares {
        fn resembles(&self, value: Node<'_>) -> Option<bool> {
            Some(value.at(0).is_none_or(|first| first.kind() != Kind::Number))
        }

        fn declares(&self, key: &str) -> Option<bool> {
            Some(matches!(key, "a" | "A" | "b"))
        }
    }

    /// The mark is at the document. A row that starts with `Row` wants a list of such.
    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            (r#"Use this form: ‸{"a": "<name>"}"#, Some(Template)),
            (r#"‸{"a": "...", "b": "..."}"#, Some(Template)),
            (r#"‸{"a": "string", "b": "string"}"#, None),
            (
                r#"<Analyse>Etwa ‸{"a": 1}?</Analyse> Das steht nicht im Text."#,
                Some(InAside),
            ),
            (r#"<Analyse>Es ist ‸{"a": 1}</Analyse>"#, None),
            (r#"<data>‸{"a": 1}</data> Hope that helps."#, None),
            ("Nothing, see ‸[1, 2].", Some(Citation)),
            (
                r#"<save><a>x</a><content>‸{"a": 1}</content>"#,
                Some(InElement),
            ),
            (
                r#"<call><name>x</name><arguments>‸{"a": 1}</arguments>"#,
                None,
            ),
            ("Row\n{\"a\" 0}\n‸{\"a\": 1}", Some(LostRow)),
            (
                "```\n‸{\"a\": [1, 2]}\n```\n… und 48 weitere",
                Some(DotsFollow),
            ),
            (r#"‸{"a": 1}... hope that helps"#, None),
            ("‸{\"a\": 1}\nb: two", Some(MemberFollows)),
            ("‸{\"a\": 1}\n\n\"c\": 2", Some(MemberFollows)),
            ("‸{\"a\": 1}\nKorrektur: « a » = 2", Some(Contradicted)),
            (
                "‸{\"a\": 1}\nHere \"a\": 1.0 is the count, and \"a\": is its key.",
                None,
            ),
            (
                r#"<save><path>x</path><content>‸{"a": 1}</content></save>"#,
                Some(InElement),
            ),
            (r#"<why>x</why><data>‸{"a": 1}</data>"#, None),
            ("‸{\"a\": 1}\n\nA: 1\n", None),
            ("‸{\"a\": 1}\n\nconfidence: 0.9", None),
        ];
        check_table(&rows, |at| {
            let parser = crate::parse::Parser::ended(at.text);
            let [candidate] = parser.candidates() else {
                panic!("{} has not one document", at.text)
            };
            ObjectionRule::first(&Placed {
                judge: &Declares,
                before: at.before(),
                written: &at.text[candidate.span.clone()],
                after: Cursor {
                    pos: candidate.span.end,
                    ..at
                },
                prose_after: &at.text[candidate.span.end..],
                candidate,
                is_rows: at.text.starts_with("Row"),
            })
        });
    }
}
