//! Choosing the answer among a finished reply's candidates.

use super::candidate::{Candidate, Judge, no_json};
use super::finder::{Finder, Phase};
use super::objections::{Objection, ObjectionRule, Placed};
use super::rivals::{Pair, RivalRule, Standing, is_try};
use super::sketch::Sketch;
use crate::parse::cursor::{Cursor, is_space};
use crate::parse::json::syntax::SyntaxError;
use crate::parse::parser::parse_whole;
use crate::parse::rules::Rule;
use crate::parse::{Document, Place, Repair, RepairKind};
use crate::problem::{Finding, Syntax};
use crate::value::Kind;
use crate::{Error, ErrorKind, Position};

/// How many other documents may be compared with the answer, which keeps the work linear.
const MAX_COMPARED: usize = 16;

struct Chooser<'a> {
    finder: &'a Finder,
    text: &'a str,
    judge: &'a dyn Judge,
}

impl Finder {
    /// Whether the reply ends inside nothing, and its brackets add up.
    #[inline]
    fn ends_cleanly(&self) -> bool {
        matches!(self.phase, Phase::Prose)
            && !self.prose.in_reasoning()
            && self.unbalanced_at.is_none()
    }

    /// The document, if it is all of a reply of `len` bytes and needed no repair. No rule has
    /// anything to look at then, unless the judge may take it for a template.
    #[inline]
    pub(crate) fn bare_document(
        &self,
        len: usize,
        judge: &(impl Judge + ?Sized),
    ) -> Option<Document> {
        let (grammar, value) = (&self.grammar, self.grammar.tape.snapshot());
        let is_bare = matches!(self.phase, Phase::Closed)
            && (self.start, grammar.pos) == (0, len)
            && grammar.counts()
            && grammar.repairs.is_empty()
            && grammar.deferred_error.is_none()
            && grammar.checks_every_escape == 0;
        let root = value.root().filter(|_| is_bare)?;
        let is_answer = !may_be_template(root, judge) && judge.takes_as_it_is(root);
        is_answer.then(|| Document::new(value.clone()))
    }

    /// The answer in `text`, all of which has been read.
    #[inline]
    pub(crate) fn choose(&self, text: &str, judge: &dyn Judge) -> Result<Document, Error> {
        let chooser = Chooser {
            finder: self,
            text,
            judge,
        };
        match chooser.choose() {
            Err(error) => chooser.bare_member().ok_or(error),
            answer => answer,
        }
    }
}

/// The only doubt about a reply that is nothing but JSON. With no schema, it means what it says.
#[inline]
fn may_be_template(root: crate::Node<'_>, judge: &(impl Judge + ?Sized)) -> bool {
    judge.has_schema() && Sketch::may_be(root)
}

impl Chooser<'_> {
    fn candidates(&self) -> &[Candidate] {
        &self.finder.candidates
    }

    fn choose(&self) -> Result<Document, Error> {
        if !self.finder.ends_cleanly() {
            return Err(self.explain_ending());
        }
        let has_several = self.candidates().len() > 1;
        if has_several && let Some(list) = self.json_lines() {
            return list;
        }
        let (answer, document) = self.last_acceptable()?;
        if has_several {
            self.check_rivals(answer, &document)?;
        }
        if !self.finder.short_lists.is_empty() {
            self.check_short_list(&document)?;
        }
        Ok(with_repairs(
            self.finder,
            self.text,
            document,
            std::slice::from_ref(answer),
        ))
    }

    /// Why a reply that does not end cleanly is refused.
    #[cold]
    fn explain_ending(&self) -> Error {
        let Finder {
            grammar,
            phase,
            prose,
            unbalanced_at,
            ..
        } = self.finder;
        let (inside, path) = match (phase, *unbalanced_at) {
            (Phase::Prose, _) if prose.in_reasoning() => ("its reasoning", String::new()),
            (Phase::Document, _) if !self.text.trim().is_empty() => {
                ("its JSON", grammar.tape.open_path())
            }
            (Phase::Broken(_), _) | (_, None) => {
                let last = self.candidates().last();
                return last.map_or_else(no_json, |last| last.explain(self.text, self.judge));
            }
            (_, Some(at)) => {
                let broken = self
                    .candidates()
                    .iter()
                    .find(|candidate| candidate.error.is_some());
                return broken.map_or_else(
                    || self.syntax_error(Syntax::ClosedEarly, at),
                    |broken| broken.explain(self.text, self.judge),
                );
            }
        };
        let position = Position::START.advance(self.text, self.text.len());
        let finding = Finding::Unfinished {
            has_inner_quote: grammar.has_inner_quote(),
        };
        let error = Error::new(
            ErrorKind::Truncated,
            format!("the reply ends inside {inside}, at {position}"),
        );
        error
            .with_problems([finding.at(None, path)])
            .with_position(position)
    }

    fn syntax_error(&self, cause: Syntax, at: usize) -> Error {
        SyntaxError::outside(cause, at).to_error(self.text)
    }

    /// The list that objects in a row make, if the reply is such and a list is wanted.
    #[inline(never)]
    fn json_lines(&self) -> Option<Result<Document, Error>> {
        let (rows, judge) = (self.candidates(), self.judge);
        if !are_lines(rows, self.text) {
            return None;
        }
        let list = judge.join(&mut rows.iter().map(|row| &row.value))?;
        let Some(document) = judge.accept(&list) else {
            // The rows may be whole answers, such as `{"items": [..]}` twice.
            let is_whole = |row: &Candidate| {
                row.accepted(judge)
                    .is_some_and(|answer| !is_one_row(&answer))
            };
            return (!rows.iter().any(is_whole)).then(|| Err(judge.reject(&list)));
        };
        if let Some(objection) = self.objection(rows, true) {
            return Some(Err(self.explain(objection, &rows[0])));
        } else if rows.array_windows().all(|[a, b]| a.value == b.value) {
            return Some(Err(ambiguous(
                "the reply repeats one item",
                Finding::SeparateItems,
            )));
        }
        Some(Ok(with_repairs(
            self.finder,
            self.text,
            document.after(RepairKind::JsonLines),
            rows,
        )))
    }

    /// The last document that could be the answer. An argument of a call in the prose is the last resort.
    fn last_acceptable(&self) -> Result<(&Candidate, Document), Error> {
        let of_kind = |is_argument| {
            self.candidates()
                .iter()
                .rev()
                .filter(move |candidate| candidate.setting.is_argument == is_argument)
        };
        let mut dismissed = None;
        for candidate in of_kind(false).chain(of_kind(true)) {
            let Some(document) = candidate.accepted(self.judge) else {
                continue;
            };
            match self.objection(std::slice::from_ref(candidate), is_one_row(&document)) {
                None => return Ok((candidate, document)),
                Some(objection @ (Objection::Template | Objection::Prose)) => {
                    dismissed = Some((objection, candidate))
                }
                Some(objection) => return Err(self.explain(objection, candidate)),
            }
        }
        Err(self.explain_closest(dismissed))
    }

    /// Why the document that came closest is not the answer.
    #[cold]
    fn explain_closest(&self, dismissed: Option<(Objection, &Candidate)>) -> Error {
        let is_real_try = |candidate: &&Candidate| {
            is_try(candidate, self.text, self.judge) == Some(true)
                && Sketch::of(&self.text[candidate.span.clone()]).is_none()
        };
        let closest = self.candidates().iter().rfind(is_real_try);
        match (closest, dismissed) {
            (Some(closest), _) => closest.explain(self.text, self.judge),
            (None, Some((objection, candidate))) => self.explain(objection, candidate),
            (None, None) => self
                .candidates()
                .last()
                .map_or_else(no_json, |last| last.explain(self.text, self.judge)),
        }
    }

    #[inline(always)]
    fn objection(&self, documents: &[Candidate], is_rows: bool) -> Option<Objection> {
        let (candidate, end) = (&documents[0], documents[documents.len() - 1].span.end);
        let is_bare = end - candidate.span.start == self.text.len()
            && !may_be_template(candidate.root(), self.judge);
        (!is_bare && !self.finder.grammar.options.strict)
            .then(|| self.objection_around(candidate, end, is_rows))?
    }

    #[inline(never)]
    fn objection_around(
        &self,
        candidate: &Candidate,
        end: usize,
        is_rows: bool,
    ) -> Option<Objection> {
        let start = candidate.span.start;
        let next = self.candidates().get(
            self.candidates()
                .partition_point(|other| other.span.start < end),
        );
        let placed = Placed {
            judge: self.judge,
            before: &self.text[self.finder.prose.start.min(start)..start],
            written: &self.text[start..end],
            prose_after: &self.text
                [end..next.map_or(self.text.len(), |next| next.span.start.max(end))],
            after: Cursor {
                text: self.text,
                pos: end,
                ended: true,
            },
            candidate,
            is_rows,
        };
        ObjectionRule::decide(&placed).ok()?
    }

    #[cold]
    fn explain(&self, objection: Objection, candidate: &Candidate) -> Error {
        let error = match objection {
            Objection::Prose => return no_json(),
            Objection::Corrected => several_answers(),
            Objection::Template => Error::new(ErrorKind::Invalid, "the JSON is only a template")
                .with_finding(Finding::Placeholder),
            Objection::Parameter => self.syntax_error(Syntax::XmlParameter, candidate.span.start),
            Objection::MembersLeftOut => self.syntax_error(Syntax::ClosedEarly, candidate.span.end),
            Objection::ItemsLeftOut => ambiguous(
                "the reply holds items outside its list",
                Finding::SeparateItems,
            ),
        };
        error.with_partial(candidate.value.clone())
    }

    #[inline(never)]
    fn check_rivals(&self, answer: &Candidate, document: &Document) -> Result<(), Error> {
        // Each repeat stands in for the answer, so that a long answer is not read many times.
        let (mut latest_repeat, mut compared) = (None, 0);
        let (is_one_row, next) = (
            is_one_row(document),
            self.candidates()
                .iter()
                .find(|other| other.span.start > answer.span.start),
        );
        for other in self
            .candidates()
            .iter()
            .rev()
            .filter(|&other| !std::ptr::eq(other, answer))
        {
            let accepted = other.accepted(self.judge);
            let is_try = is_try(other, self.text, self.judge);
            let pair = Pair {
                text: self.text,
                answer,
                value: latest_repeat.as_ref().unwrap_or(document).snapshot(),
                is_one_row,
                is_next: next.is_some_and(|next| std::ptr::eq(next, other)),
                other,
                other_value: accepted.as_ref().map(Document::snapshot),
                is_try,
                may_compare: compared < MAX_COMPARED,
            };
            let standing = RivalRule::decide(&pair).ok().flatten();
            match (standing.unwrap_or(Standing::Rival), accepted) {
                (Standing::Harmless, _) => compared += usize::from(is_try != Some(false)),
                (Standing::Repeat, repeat) => latest_repeat = repeat,
                (Standing::Rival, Some(_)) if is_one_row => return Err(separate_items()),
                (Standing::Rival, Some(_)) => return Err(several_answers()),
                (Standing::Rival, None) => {
                    return Err(other
                        .explain(self.text, self.judge)
                        .with_finding(Finding::SeveralAnswers));
                }
            }
        }
        Ok(())
    }

    /// Refuses an answer that may be only an aside, since a short list that stands apart fits the schema too.
    #[inline(never)]
    fn check_short_list(&self, answer: &Document) -> Result<(), Error> {
        let spans = self
            .finder
            .short_lists
            .iter()
            .rev()
            .take(MAX_COMPARED)
            .filter(|_| self.judge.has_schema());
        let lists = spans
            .filter_map(|span| parse_whole(&self.text[span.clone()], self.finder.grammar.options));
        match lists
            .filter_map(|list| self.judge.accept(&list.value))
            .find(|other| other.value != answer.value)
        {
            Some(_) if self.judge.resembles(answer.root()).is_some() => Err(several_answers()),
            _ => Ok(()),
        }
    }

    /// The answer in a reply that is only the name of one of the schema's members, as a word or a sentence.
    #[cold]
    fn bare_member(&self) -> Option<Document> {
        let Finder { grammar, prose, .. } = self.finder;
        let reply = (!grammar.options.strict && !prose.in_reasoning())
            .then(|| self.text[prose.start..].trim())?;
        let unmarked = |text| {
            [
                ("**", "**"),
                ("*", "*"),
                ("`", "`"),
                ("\"", "\""),
                ("'", "'"),
                ("“", "”"),
                ("„", "“"),
                ("«", "»"),
                ("「", "」"),
            ]
            .iter()
            .find_map(|(open, close)| Some(str::strip_circumfix(text, open, close)?.trim()))
            .unwrap_or(text)
        };
        let unstopped = |text| str::strip_suffix(text, ['.', '。', '!', '।']).unwrap_or(text);
        let document = [reply, unstopped(unmarked(unstopped(reply)))]
            .into_iter()
            .find_map(|text| self.judge.member(text))?;
        Some(document.after(RepairKind::BareMember))
    }
}

/// Puts the syntax repairs of `sources` before the document's coercions.
#[inline]
pub(super) fn with_repairs(
    finder: &Finder,
    text: &str,
    mut document: Document,
    sources: &[Candidate],
) -> Document {
    let (first, last) = (&sources[0], &sources[sources.len() - 1]);
    let own = sources
        .iter()
        .flat_map(|source| &finder.grammar.repairs[source.repairs.clone()]);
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

/// Whether these documents are whole objects in a row.
pub(super) fn are_lines(rows: &[Candidate], text: &str) -> bool {
    rows.iter()
        .all(|row| row.error.is_none() && row.root().kind() == Kind::Object)
        && rows
            .windows(2)
            .all(|pair| is_gap_between_lines(&text[pair[0].span.end..pair[1].span.start]))
}

pub(super) fn is_gap_between_lines(gap: &str) -> bool {
    gap.chars().all(|c| is_space(c) || c == ',')
}

/// Whether the whole answer is one item that was put in a list.
fn is_one_row(answer: &Document) -> bool {
    let at_root = |place: &Place| matches!(place, Place::Path(path) if path.is_empty());
    answer
        .repairs
        .iter()
        .any(|repair| repair.kind == RepairKind::OneItemList && at_root(&repair.place))
}

pub(crate) fn ambiguous(message: &str, finding: Finding<'_>) -> Error {
    Error::new(ErrorKind::Ambiguous, message).with_finding(finding)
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
