//! Whether another document in the reply keeps the answer from standing.

use super::candidate::{Candidate, Judge};
use super::sketch::Sketch;
use crate::parse::rules::rules;
use crate::value::{Kind, Node, Snapshot};

/// The answer, and another document of the same reply.
pub(super) struct Pair<'a> {
    pub text: &'a str,
    pub answer: &'a Candidate,
    /// The answer's value after coercion.
    pub value: &'a Snapshot,
    /// The answer is one row that was made a list.
    pub is_one_row: bool,
    pub other: &'a Candidate,
    /// No document stands between the answer and the other, which comes after it.
    pub is_next: bool,
    /// The other's value after coercion, if it is acceptable too.
    pub other_value: Option<&'a Snapshot>,
    /// Whether the other looks like a try at the answer. `None` with no schema to tell.
    pub is_try: Option<bool>,
    /// Comparing reads the whole answer, so only so many documents are compared with it.
    pub may_compare: bool,
}

#[derive(PartialEq, Eq)]
pub(super) enum Standing {
    Harmless,
    /// It is the answer again.
    Repeat,
    Rival,
}

rules! {
    /// What another document is to the answer. With no rule, it is a rival.
    RivalRule(pair: Pair) -> Standing {
        Same if pair.other_value == Some(pair.value) => Standing::Repeat,
        /// `[{..}], {..}`: the answer closed too early, and this is the rest of it.
        Continuation if pair.is_next && pair.continues() => Standing::Rival,
        /// A later row that is still to be filled in would be lost.
        LaterRow if pair.is_one_row && !pair.is_earlier() && pair.is_try != Some(false) => Standing::Rival,
                /// The answer again under other keys, with a value changed.
        Rekeyed if !pair.is_earlier() && pair.may_compare && pair.is_rekeyed() => Standing::Rival,
        /// It has none of the answer's keys, or is the schema itself.
        Unrelated if pair.is_try == Some(false) && (pair.other_value.is_none() || pair.other.setting.is_in_sentence) => Standing::Harmless,
        /// `{"town": <name>}`
        Sketch if Sketch::of(pair.other_text()).is_some() => Standing::Harmless,
        /// `pick([4, 7], 1)`, beside an answer that is set apart from the prose.
        Code if pair.is_code() => Standing::Harmless,
        /// It comes first, and says nothing that the answer does not.
        EarlierTry if pair.is_earlier() && !pair.is_one_row && pair.may_compare && pair.agrees() => Standing::Harmless,
    }
}

impl Pair<'_> {
    fn other_text(&self) -> &str {
        &self.text[self.other.span.clone()]
    }

    fn is_earlier(&self) -> bool {
        self.other.span.start < self.answer.span.start
    }

    fn continues(&self) -> bool {
        let gap = self
            .text
            .get(self.answer.span.end..self.other.span.start)
            .map(str::trim_start);
        let is_row = self.answer.root().kind() == Kind::Array
            && self.other.root().kind() == Kind::Object
            && self.is_try == Some(true);
        gap.is_some_and(|gap| {
            gap.strip_prefix(',')
                .map_or(gap.is_empty() && is_row, |rest| {
                    rest.trim_start().is_empty()
                })
        })
    }

    fn is_rekeyed(&self) -> bool {
        let (answer, other) = (self.answer.root(), self.other.root());
        let values = || {
            answer
                .members()
                .zip(other.members())
                .map(|((_, a), (_, b))| (a, b))
        };
        let is_same = |(a, b): (Node<'_>, Node<'_>)| a.text() == b.text();
        self.is_try == Some(false)
            && answer.len() == other.len()
            && values().all(|(a, b)| a.kind() == b.kind() && !a.kind().is_container())
            && values().any(is_same)
            && !values().all(is_same)
    }

    fn is_code(&self) -> bool {
        let (answer, other) = (self.answer.setting, self.other.setting);
        let is_listed = other.is_in_sentence
            && self.other.error.is_some()
            && self.other.root().kind() != self.answer.root().kind();
        let shares_a_key = || match self.is_try {
            Some(_) => {
                self.other.root().kind() == Kind::Object
                    || self
                        .other
                        .root()
                        .children()
                        .any(|item| item.kind() == Kind::Object)
            }
            None => {
                !self.may_compare
                    || self
                        .other
                        .root()
                        .members()
                        .take(8)
                        .any(|(key, _)| self.value.get(key).is_some())
            }
        };
        (other.is_argument || is_listed)
            && !answer.is_argument
            && !answer.is_in_sentence
            && !shares_a_key()
    }

    fn agrees(&self) -> bool {
        if self.other.error.is_some() {
            // Much of a broken document was never read as values, so its words are compared.
            let mut answer = words(&self.text[self.answer.span.clone()]);
            let mut own = words(self.other_text()).peekable();
            while let Some(word) = own.next() {
                let may_be_cut =
                    own.peek().is_none() && !word.starts_with(|c: char| c.is_numeric() || c == '-');
                if !answer.any(|other| other == word || (may_be_cut && other.starts_with(word))) {
                    return false;
                }
            }
            return true;
        }
        // With no schema, a smaller document may be another row.
        let other = self.other.root();
        (self.is_try.is_some() || other.is_empty())
            && other.kind() == Kind::Object
            && is_part(other, self.answer.root())
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.'));
    words
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
}

/// Whether `whole` has every value of `part`, in its place. Only members may be left out.
fn is_part(part: Node<'_>, whole: Node<'_>) -> bool {
    match (part.kind(), whole.kind()) {
        (Kind::Object, Kind::Object) => {
            let members: hashbrown::HashMap<_, _> = whole.members().collect();
            part.members()
                .all(|(key, value)| members.get(key).is_some_and(|&other| is_part(value, other)))
        }
        (Kind::Array, Kind::Array) => {
            part.len() == whole.len()
                && part
                    .children()
                    .zip(whole.children())
                    .all(|(a, b)| is_part(a, b))
        }
        (a, b) if a.is_container() || b.is_container() => false,
        _ => part == whole || part.text() == whole.text(),
    }
}

/// Whether `candidate` looks like a try at the answer.
pub(super) fn is_try(candidate: &Candidate, text: &str, judge: &dyn Judge) -> Option<bool> {
    let by_value = judge.resembles(candidate.root());
    if candidate.error.is_none() || judge.declares("").is_none() {
        return by_value;
    }
    // Keys may stand after the place where it broke.
    let pieces = text[candidate.span.clone()]
        .split_inclusive([':', '：'])
        .filter_map(|piece| piece.strip_suffix([':', '：']));
    let is_edge = |c: char| matches!(c, '"' | '\'' | '“' | '”' | '{' | ',' | '\n');
    let mut keys = pieces.filter_map(|piece| {
        piece
            .trim_end()
            .trim_end_matches(is_edge)
            .rsplit(is_edge)
            .next()
    });
    let has_declared_key = keys.any(|key| judge.declares(key.trim()) == Some(true));
    Some(has_declared_key || (candidate.root().kind() == Kind::Array && by_value == Some(true)))
}

#[cfg(test)]
mod tests {
    use super::RivalRule::*;
    use super::*;
    use crate::parse::Document;
    use crate::parse::rules::{Rule, check_table};

    /// Wants an object with a number under `a`.
    struct WantsA;

    impl Judge for WantsA {
        fn accept(&self, value: &Snapshot) -> Option<Document> {
            value
                .get("a")?
                .as_number()
                .map(|_| Document::new(value.clone()))
        }

        fn resembles(&self, value: Node<'_>) -> Option<bool> {
            Some(
                value.kind() == Kind::Array || value.get("a").is_some() || value.get("b").is_some(),
            )
        }

        fn declares(&self, key: &str) -> Option<bool> {
            Some(key == "a" || key == "b")
        }
    }

    /// The mark is at the answer. A row that starts with `Row` has an answer that was made a list.
    #[test]
    fn each_rule_has_its_case() {
        let rows = [
            (r#"{"a": 1.0} So: ‸{"a": 1}"#, Some(Same)),
            (r#"‸{"a": 1}, {"c": 2}"#, Some(Continuation)),
            (r#"Row ‸{"a": 1} {"a": <unknown>}"#, Some(LaterRow)),
            (r#"‸{"a": 1, "b": "x"} {"c": 2, "d": "x"}"#, Some(Rekeyed)),
            (r#"{"status": "busy"} ‸{"a": 1}"#, Some(Unrelated)),
            (r#"In {x : x + 1} it is ‸{"a": 1}"#, Some(Unrelated)),
            (
                r#"‸{"a": 1} as in {"a": <count>, "b": "string"}"#,
                Some(Sketch),
            ),
            ("pick([4, 7], 1) gives:\n‸{\"a\": 7}", Some(Code)),
            ("save({\"a\": 4}, 1) gives:\n‸{\"a\": 7}", None),
            (r#"{"b": "2"} I mean ‸{"a": 1, "b": 2}"#, Some(EarlierTry)),
            (
                "{\"a\": 1, \"b\":\nLet me start again.\n‸{\"a\": 1, \"b\": 2}",
                Some(EarlierTry),
            ),
            (r#"‸{"a": 1, "b": 2} where {"b": 2}"#, None),
            (r#"{"b": 3} I mean ‸{"a": 1, "b": 2}"#, None),
            (r#"{"c": ?, "a": 3 * 4} As in ‸{"a": 3}"#, None),
            (r#"{"a": NaN} As in ‸{"a": 0}"#, None),
        ];
        check_table(&rows, |at| {
            let parser = crate::parse::Parser::ended(at.text);
            let (answer, other) = match parser.candidates() {
                [answer, other] | [other, answer] if answer.span.start == at.pos => (answer, other),
                _ => panic!("{} has not two documents", at.text),
            };
            let accepted = other.accepted(&WantsA);
            RivalRule::first(&Pair {
                text: at.text,
                answer,
                other,
                value: &answer.value,
                is_one_row: at.text.starts_with("Row"),
                other_value: accepted.as_ref().map(Document::snapshot),
                is_try: is_try(other, at.text, &WantsA),
                may_compare: true,
                is_next: other.span.start > at.pos,
            })
        });
    }
}
