//! Choosing the answer among a finished reply's candidates.

use crate::problem::{Finding, Syntax};
use smallvec::SmallVec;

use super::finder::{Candidate, Finder, Phase};
use crate::parse::Document;
use crate::parse::Place;
use crate::parse::Repair;
use crate::parse::RepairKind;
use crate::parse::cursor::is_space;
use crate::parse::json::grammar::State;
use crate::parse::json::words::is_ellipsis;
use crate::parse::parser::parse_whole;
use crate::value::{Kind, Node, Snapshot};
use crate::{Error, ErrorKind, Position};

/// Says which documents are acceptable. The parser itself knows no schema.
pub(crate) trait Judge {
    /// The value to give for this document, with its coercions, if it is acceptable.
    fn accept(&self, value: &Snapshot) -> Option<Document>;

    /// Why [`Judge::accept`] turned this document down, with the value that the problems are about.
    fn reject(&self, value: &Snapshot) -> Error;

    /// Whether this document looks like a try at the answer. `None` if the judge cannot tell.
    fn resembles(&self, value: Node<'_>) -> Option<bool>;

    /// The list that these objects in a row make, if a list is wanted.
    fn join(&self, lines: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot>;
}

/// Accepts any document.
pub(crate) struct AnyDocument;

impl Judge for AnyDocument {
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        Some(Document::new(value.clone()))
    }

    fn reject(&self, _: &Snapshot) -> Error {
        no_json()
    }

    fn resembles(&self, _: Node<'_>) -> Option<bool> {
        None
    }

    fn join(&self, _: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        None
    }
}

fn no_json() -> Error {
    Error::new(ErrorKind::NoJson, "the reply holds no JSON").with_finding(Finding::NoJson)
}

pub(crate) fn ambiguous(message: &str, finding: Finding<'_>) -> Error {
    Error::new(ErrorKind::Ambiguous, message).with_finding(finding)
}

impl Finder {
    /// The answer in `text`, all of which has been read.
    pub(crate) fn choose(&self, text: &str, judge: &impl Judge) -> Result<Document, Error> {
        if let Some(error) = self.unfinished(text) {
            return Err(error);
        }
        if let Some(unbalanced) = &self.unbalanced {
            let first = self
                .candidates
                .iter()
                .find_map(|candidate| candidate.fault.as_ref());
            return Err(first.unwrap_or(unbalanced).to_error(text));
        }
        if let Some(list) = self.json_lines(text, judge) {
            return list;
        }
        let mut accepted = SmallVec::<[usize; 1]>::new();
        let (mut answer, mut latest): (Option<Document>, Option<Snapshot>) = (None, None);
        for (index, candidate) in self
            .candidates
            .iter()
            .enumerate()
            .filter(|(_, candidate)| candidate.fault.is_none())
        {
            let Some(document) = judge.accept(&candidate.value) else {
                continue;
            };
            accepted.push(index);
            let Some(first) = &answer else {
                answer = Some(document);
                continue;
            };
            // Comparing each with the first would read a long first one many times.
            if *latest.as_ref().unwrap_or(&first.value) != document.value {
                return Err(several_answers());
            }
            latest = Some(document.value);
        }
        let Some(answer) = answer else {
            return Err(self.refusal(text, judge));
        };
        let chosen = &self.candidates[accepted[0]..=accepted[0]];
        match self.rival(&accepted, &answer, text, judge) {
            Some(rival) if rival.fault.is_some() => Err(explain(rival, text, judge)),
            None if self.lone_list_differs(&answer, text, judge) => Err(several_answers()),
            None if !is_wrapped(&answer) || !has_lost_rows(chosen, text) => {
                Ok(self.with_repairs(answer, chosen, text))
            }
            _ => Err(separate_items()),
        }
    }

    /// The error for a reply that ends inside something.
    fn unfinished(&self, text: &str) -> Option<Error> {
        let grammar = &self.grammar;
        let inside = match &self.phase {
            Phase::Prose if self.prose.in_reasoning() => "its reasoning",
            Phase::Document if text.trim().is_empty() => return None,
            Phase::Document => "its JSON",
            Phase::Broken(_) => {
                return self
                    .candidates
                    .last()?
                    .fault
                    .as_ref()
                    .map(|fault| fault.to_error(text));
            }
            _ => return None,
        };
        let position = Position::START.advance(text, text.len());
        let has_inner_quote =
            grammar.state == State::InLooseString && grammar.loose.has_inner_quote();
        let path = if matches!(self.phase, Phase::Document) {
            grammar.tape.open_path()
        } else {
            String::new()
        };
        let mut error = Error::new(
            ErrorKind::Truncated,
            format!("the reply ends inside {inside}, at {position}"),
        )
        .with_problems([Finding::Unfinished { has_inner_quote }.at(None, path)]);
        error.0.position = Some(position);
        Some(error)
    }

    fn json_lines(&self, text: &str, judge: &impl Judge) -> Option<Result<Document, Error>> {
        let lines = &self.candidates[..];
        let is_object = |line: &Candidate| {
            line.fault.is_none()
                && line
                    .value
                    .root()
                    .is_some_and(|root| root.kind() == Kind::Object)
        };
        let in_a_row = |pair: &[Candidate]| {
            text[pair[0].span.end..pair[1].span.start]
                .chars()
                .all(|c| is_space(c) || c == ',')
        };
        if lines.len() < 2 || !lines.iter().all(is_object) || !lines.windows(2).all(in_a_row) {
            return None;
        }
        let list = judge.join(&mut lines.iter().map(|line| &line.value))?;
        let all_same = lines.windows(2).all(|pair| pair[0].value == pair[1].value);
        Some(match judge.accept(&list) {
            // The lines may be whole answers, such as `{"items": [..]}` twice.
            None if lines.iter().any(|line| {
                judge
                    .accept(&line.value)
                    .is_some_and(|answer| !is_wrapped(&answer))
            }) =>
            {
                return None;
            }
            None => Err(judge.reject(&list)),
            Some(_) if has_lost_rows(lines, text) => Err(separate_items()),
            Some(_) if all_same => Err(ambiguous(
                "the reply repeats one item",
                Finding::SeparateItems,
            )),
            Some(mut document) => {
                document.repairs.insert(
                    0,
                    Repair {
                        kind: RepairKind::JsonLines,
                        place: Place::Path(String::new()),
                    },
                );
                Ok(self.with_repairs(document, lines, text))
            }
        })
    }

    /// Another candidate that may be the real answer, or a part of it, so that `chosen` cannot stand.
    fn rival(
        &self,
        accepted: &[usize],
        answer: &Document,
        text: &str,
        judge: &impl Judge,
    ) -> Option<&Candidate> {
        if accepted.len() == self.candidates.len() {
            return None;
        }
        let (chosen, is_wrapped, start) =
            (accepted[0], is_wrapped(answer), start_of(answer.root()));
        let rivals = self
            .candidates
            .iter()
            .enumerate()
            .filter(|(index, _)| accepted.binary_search(index).is_err());
        rivals.into_iter().find_map(|(index, other)| {
            let root = other.value.root()?;
            let is_rival = match &other.fault {
                // The answer closed too early, and this is the rest of it.
                _ if index == chosen + 1 && self.goes_with(chosen, root, text, judge) => true,
                None => is_wrapped && judge.resembles(root) == Some(true),
                Some(_) if is_wrapped && index > chosen => judge.resembles(root) != Some(false),
                // An echo of the format that was asked for.
                Some(fault)
                    if fault.cause == Syntax::Placeholder
                        && (index < chosen || root.is_empty()) =>
                {
                    false
                }
                Some(_) if is_wrapped || index > chosen => judge.resembles(root) != Some(false),
                // An earlier try that the model has since made afresh.
                Some(_) => {
                    judge.resembles(root).is_none() && (start.is_none() || start != start_of(root))
                }
            };
            is_rival.then_some(other)
        })
    }

    /// Whether `next`, the document after the one at `index`, is joined to it by a comma or is one more row of its list.
    fn goes_with(&self, index: usize, next: Node<'_>, text: &str, judge: &impl Judge) -> bool {
        let gap =
            text[self.candidates[index].span.end..self.candidates[index + 1].span.start].trim();
        let is_list = self.candidates[index]
            .value
            .root()
            .is_some_and(|root| root.kind() == Kind::Array);
        gap == ","
            || (gap.is_empty()
                && is_list
                && next.kind() == Kind::Object
                && judge.resembles(next) == Some(true))
    }

    /// Whether a short list on a line of its own fits the schema too, so that `answer` may be only an aside.
    fn lone_list_differs(&self, answer: &Document, text: &str, judge: &impl Judge) -> bool {
        let Some(span) = self
            .lone_list
            .clone()
            .filter(|_| judge.resembles(answer.root()).is_some())
        else {
            return false;
        };
        let other = parse_whole(&text[span], self.grammar.options)
            .and_then(|list| judge.accept(&list.value));
        other.is_some_and(|other| other.value != answer.value)
    }

    /// Why no candidate is the answer, told of the one that came closest.
    fn refusal(&self, text: &str, judge: &impl Judge) -> Error {
        let resembles = |candidate: &&Candidate| {
            candidate
                .value
                .root()
                .is_some_and(|root| judge.resembles(root) == Some(true))
        };
        let closest = self
            .candidates
            .iter()
            .rfind(resembles)
            .or(self.candidates.last());
        closest.map_or_else(no_json, |candidate| explain(candidate, text, judge))
    }

    /// Puts the syntax repairs of `sources` before the document's coercions.
    #[inline]
    fn with_repairs(&self, mut document: Document, sources: &[Candidate], text: &str) -> Document {
        let (first, last) = (&sources[0], &sources[sources.len() - 1]);
        let own = sources
            .iter()
            .flat_map(|source| &self.grammar.repairs[source.repairs.clone()]);
        let mut repairs: Vec<_> = own.copied().collect();
        for gap in [0..first.span.start, last.span.end..text.len()] {
            if let Some(offset) = text[gap.clone()]
                .bytes()
                .position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
            {
                let only_space = text[gap.clone()].chars().all(is_space);
                let kind = if only_space {
                    RepairKind::InvisibleSpace
                } else {
                    RepairKind::SurroundingText
                };
                repairs.push((kind, gap.start + offset));
            }
        }
        if !repairs.is_empty() {
            repairs.sort_by_key(|&(_, offset)| offset);
            let mut position = Position::START;
            let placed = repairs.into_iter().map(|(kind, offset)| {
                position = position.advance(text, offset);
                Repair {
                    kind,
                    place: Place::Text(position),
                }
            });
            document.repairs = placed.chain(document.repairs).collect();
        }
        document
    }
}

fn explain(candidate: &Candidate, text: &str, judge: &impl Judge) -> Error {
    match &candidate.fault {
        Some(fault) => fault.to_error(text).with_partial(candidate.value.clone()),
        None => judge.reject(&candidate.value),
    }
}

/// Whether the whole answer is one item that was put in a list.
fn is_wrapped(answer: &Document) -> bool {
    let at_root = |place: &Place| matches!(place, Place::Path(path) if path.is_empty());
    answer
        .repairs
        .iter()
        .any(|repair| repair.kind == RepairKind::OneItemList && at_root(&repair.place))
}

/// The first key, which two tries at one document share.
fn start_of(document: Node<'_>) -> Option<&str> {
    document.members().next().map(|(key, _)| key)
}

/// Whether dots, or a row too broken to count as a document, stand next to these rows.
fn has_lost_rows(rows: &[Candidate], text: &str) -> bool {
    let is_gap = |c: char| is_space(c) || c == ',';
    let is_bullet = |c: char| c.is_ascii_digit() || matches!(c, '-' | '*' | '.' | ')');
    let start = text[..rows[0].span.start]
        .trim_end_matches(' ')
        .trim_end_matches(is_bullet);
    let before = start
        .trim_end_matches(is_gap)
        .lines()
        .next_back()
        .unwrap_or_default();
    let after = &text[rows[rows.len() - 1].span.end..];
    let next = after
        .trim_start_matches(is_gap)
        .lines()
        .next()
        .unwrap_or_default();
    let is_lost = |line: &str| {
        let line = line.trim_start_matches(|c| is_gap(c) || matches!(c, '/' | '*' | '#'));
        let has_dots = is_ellipsis(line)
            || (line.starts_with(['(', '[']) && (line.contains("...") || line.contains('…')));
        has_dots || line.starts_with('{') || line.contains("{\"") || line.contains("{'")
    };
    after.trim() == "," || is_lost(before) || is_lost(next)
}

fn several_answers() -> Error {
    ambiguous(
        "the reply holds more than one answer",
        Finding::SeveralAnswers,
    )
}

fn separate_items() -> Error {
    ambiguous(
        "the reply holds several separate items",
        Finding::SeparateItems,
    )
}
