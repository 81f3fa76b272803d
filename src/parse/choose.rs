//! Choosing the answer among a finished reply's candidates.

use super::cursor::is_space;
use super::fault::Cause;
use super::finder::{Candidate, Finder, Phase};
use super::grammar::State;
use super::{Document, Place, Repair, RepairKind};
use crate::value::{Kind, Node, Snapshot};
use crate::{Error, ErrorKind, Position, Problem};

/// Says which documents are acceptable. The parser itself knows no schema.
pub(crate) trait Judge {
    /// The value to give for this document, with its coercions, if it is acceptable.
    fn accept(&self, value: &Snapshot) -> Option<Document>;

    /// Why [`Judge::accept`] turned this document down.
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
    Error::new(ErrorKind::NoJson, "the reply holds no JSON").with_problems(["Write the answer as JSON.".into()])
}

pub(crate) fn ambiguous(message: &str, advice: &str) -> Error {
    Error::new(ErrorKind::Ambiguous, message).with_problems([advice.into()])
}

impl Finder {
    /// The answer in `text`, all of which has been read.
    pub(super) fn choose(&self, text: &str, judge: &impl Judge) -> Result<Document, Error> {
        if let Some(error) = self.unfinished(text) {
            return Err(error);
        }
        if let Some(tangle) = &self.tangle {
            let first = self.candidates.iter().find_map(|candidate| candidate.fault.as_ref());
            return Err(first.unwrap_or(tangle).to_error(text));
        }
        if let Some(list) = self.json_lines(text, judge) {
            return list;
        }
        let mut chosen: Option<(usize, Document)> = None;
        for (index, candidate) in self.candidates.iter().enumerate().filter(|(_, candidate)| candidate.fault.is_none())
        {
            match (&chosen, judge.accept(&candidate.value)) {
                (_, None) => {}
                (None, Some(document)) => chosen = Some((index, document)),
                (Some((_, first)), Some(other)) if first.value == other.value => {}
                _ => return Err(ambiguous("the reply holds more than one answer", "Give exactly one JSON value.")),
            }
        }
        let Some((index, document)) = chosen else { return Err(self.refusal(text, judge)) };
        match self.rival(index, &document, judge) {
            Some(rival) if rival.fault.is_some() => Err(explain(rival, text, judge)),
            Some(_) => Err(ambiguous("the reply holds several separate items", "Put all items in one JSON list.")),
            None => Ok(self.with_repairs(document, &self.candidates[index..=index], text)),
        }
    }

    /// The error for a reply that ends inside something.
    fn unfinished(&self, text: &str) -> Option<Error> {
        let grammar = &self.grammar;
        let inside = match &self.phase {
            Phase::Prose if self.prose.in_reasoning() => "its reasoning",
            Phase::Document if text.trim().is_empty() => return None,
            Phase::Document => "its JSON",
            Phase::Broken(_) => return self.candidates.last()?.fault.as_ref().map(|fault| fault.to_error(text)),
            _ => return None,
        };
        let position = Position::START.advance(text, text.len());
        let advice = if grammar.state == State::InLooseString && grammar.loose.has_inner_quote() {
            "Write the whole JSON, and write each quote inside a string as \\\"."
        } else {
            "Write the whole JSON, down to its last closing bracket."
        };
        let path = if matches!(self.phase, Phase::Document) { grammar.tape.open_path() } else { String::new() };
        let mut error = Error::new(ErrorKind::Truncated, format!("the reply ends inside {inside}, at {position}"))
            .with_problems([Problem::new(path, advice)]);
        error.0.position = Some(position);
        Some(error)
    }

    fn json_lines(&self, text: &str, judge: &impl Judge) -> Option<Result<Document, Error>> {
        let lines = &self.candidates[..];
        let is_object = |line: &Candidate| {
            line.fault.is_none() && line.value.root().is_some_and(|root| root.kind() == Kind::Object)
        };
        let in_a_row =
            |pair: &[Candidate]| text[pair[0].span.end..pair[1].span.start].chars().all(|c| is_space(c) || c == ',');
        if lines.len() < 2 || !lines.iter().all(is_object) || !lines.windows(2).all(in_a_row) {
            return None;
        }
        let list = judge.join(&mut lines.iter().map(|line| &line.value))?;
        let all_same = lines.iter().all(|line| line.value == lines[0].value);
        Some(match judge.accept(&list) {
            // The lines may be whole answers, such as `{"items": [..]}` twice.
            None if lines.iter().any(|line| judge.accept(&line.value).is_some_and(|answer| !is_wrapped(&answer))) => {
                return None;
            }
            None => Err(judge.reject(&list).with_partial(list)),
            Some(_) if all_same => Err(ambiguous("the reply repeats one item", "Put all items in one JSON list.")),
            Some(mut document) => {
                document.repairs.insert(0, Repair { kind: RepairKind::JsonLines, place: Place::Path(String::new()) });
                Ok(self.with_repairs(document, lines, text))
            }
        })
    }

    /// Another candidate that may be the real answer, or a part of it, so that `chosen` cannot stand.
    fn rival(&self, chosen: usize, answer: &Document, judge: &impl Judge) -> Option<&Candidate> {
        let written = &self.candidates[chosen].value;
        let rivals = self.candidates.iter().enumerate().filter(|&(index, _)| index != chosen);
        rivals.into_iter().find_map(|(index, other)| {
            let root = other.value.root()?;
            let is_rival = match &other.fault {
                None => is_wrapped(answer) && other.value != *written && judge.resembles(root) == Some(true),
                // An echo of the format that was asked for.
                Some(fault) if fault.cause == Cause::Placeholder => false,
                Some(_) if index > chosen || is_wrapped(answer) => judge.resembles(root) != Some(false),
                // An earlier try that the model has since made afresh.
                Some(_) => judge.resembles(root).is_none() && !starts_alike(root, answer.root()),
            };
            is_rival.then_some(other)
        })
    }

    /// Why no candidate is the answer, told of the one that came closest.
    fn refusal(&self, text: &str, judge: &impl Judge) -> Error {
        let resembles =
            |candidate: &&Candidate| candidate.value.root().is_some_and(|root| judge.resembles(root) == Some(true));
        let closest = self.candidates.iter().rfind(resembles).or(self.candidates.last());
        closest.map_or_else(no_json, |candidate| explain(candidate, text, judge))
    }

    /// Puts the syntax repairs of `sources` before the document's coercions.
    #[inline]
    fn with_repairs(&self, mut document: Document, sources: &[Candidate], text: &str) -> Document {
        let (first, last) = (&sources[0], &sources[sources.len() - 1]);
        let mut repairs = self.grammar.repairs[first.repairs.start..last.repairs.end].to_vec();
        for gap in [0..first.span.start, last.span.end..text.len()] {
            if let Some(offset) =
                text[gap.clone()].bytes().position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
            {
                let only_space = text[gap.clone()].chars().all(is_space);
                let kind = if only_space { RepairKind::InvisibleSpace } else { RepairKind::SurroundingText };
                repairs.push((kind, gap.start + offset));
            }
        }
        if !repairs.is_empty() {
            repairs.sort_by_key(|&(_, offset)| offset);
            let mut position = Position::START;
            let placed = repairs.into_iter().map(|(kind, offset)| {
                position = position.advance(text, offset);
                Repair { kind, place: Place::Text(position) }
            });
            document.repairs = placed.chain(document.repairs).collect();
        }
        document
    }
}

fn explain(candidate: &Candidate, text: &str, judge: &impl Judge) -> Error {
    let error = candidate.fault.as_ref().map_or_else(|| judge.reject(&candidate.value), |fault| fault.to_error(text));
    error.with_partial(candidate.value.clone())
}

/// Whether the whole answer is one item that was put in a list.
fn is_wrapped(answer: &Document) -> bool {
    let at_root = |place: &Place| matches!(place, Place::Path(path) if path.is_empty());
    answer.repairs.iter().any(|repair| repair.kind == RepairKind::OneItemList && at_root(&repair.place))
}

/// Whether two documents are of one kind, with the same first key as far as both got.
fn starts_alike(a: Node<'_>, b: Node<'_>) -> bool {
    let first_key = |node| Node::members(node).next().map(|(key, _)| key);
    a.kind() == b.kind() && first_key(a).is_some_and(|key| Some(key) == first_key(b))
}
