//! What is known of the values that a continuation writes again, so that none is skipped unseen.

use crate::extract::ask::draft::{Draft, WrongValues};
use crate::schema::{SchemaJudge, Spelling};
use crate::value::{Kind, Node, Snapshot};

/// The child of `container` that was being written.
pub(super) fn open_child(container: Node<'_>) -> Option<Node<'_>> {
    container.last().filter(|last| !last.is_done())
}

/// Whether a `reply` that its model ended by itself, with this `value`, is sure to lack nothing before its end.
pub(in crate::extract::ask) fn lacks_only_its_end(value: &Snapshot, reply: &str) -> bool {
    value.writing().is_none_or(|tip| match tip.kind() {
        // A string that lacks its quote has taken in the closers.
        Kind::String => reply.trim_end().ends_with(['"', '\'']),
        // A value that lacks its closer has taken in its neighbours, and the closer around them.
        kind => tip.last().is_none_or(|last| last.kind() != kind),
    })
}

#[derive(Default)]
pub(super) struct Cut {
    begun: Option<Begun>,
    wrong: WrongValues,
}

/// A value that the draft lacks, since a number, `true`, `false` or `null` shows only when it has ended.
struct Begun {
    /// The tape index of its list or object.
    parent: u32,
    key: Option<String>,
    /// What had come of it, which may be nothing.
    start: String,
}

impl Begun {
    fn at_end_of(reply: &str, parent: Node<'_>) -> Option<Self> {
        let (before, start) = split_last_word(reply.trim_end());
        let before = before.trim_end();
        let key = match parent.kind() {
            Kind::Object => {
                let key = last_key(before.strip_suffix(':')?.trim_end())?;
                Some(member(parent, &key).is_none().then_some(key)?)
            }
            Kind::Array => {
                let has_ended = reply.ends_with(char::is_whitespace)
                    && parent.last().is_some_and(|last| starts_with(last, start));
                let is_begun = match start {
                    "" => before.ends_with(','),
                    _ => before.ends_with([',', '[']) && !has_ended,
                };
                is_begun.then_some(None)?
            }
            _ => return None,
        };
        Some(Self {
            parent: parent.index(),
            key,
            start: start.into(),
        })
    }

    fn could_become(&self, value: Node<'_>) -> bool {
        self.start.is_empty()
            || starts_with(value, &self.start)
            || (value.is_null() && self.is_null())
    }

    /// Whether it started as `null` or `None` does.
    fn is_null(&self) -> bool {
        self.start.starts_with(['n', 'N'])
    }
}

/// The member of `object` with this key, however that is spelled.
fn member<'a>(object: Node<'a>, key: &str) -> Option<Node<'a>> {
    let spelling = Spelling::of(key);
    let respelled = || {
        object
            .children()
            .find(|member| Spelling::of(member.key_text()).matches(&spelling))
    };
    object.get(key).or_else(respelled)
}

fn split_last_word(text: &str) -> (&str, &str) {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.');
    text.split_at(text.trim_end_matches(is_in_word).len())
}

/// The key that `text` ends with, in quotes or bare.
fn last_key(text: &str) -> Option<String> {
    match text.chars().next_back()? {
        '"' => {
            let mut quotes = text.rmatch_indices('"').skip(1);
            let (start, _) = quotes.find(|&(at, _)| !text[..at].ends_with('\\'))?;
            serde_json::from_str(&text[start..]).ok()
        }
        '\'' => text.rsplit('\'').nth(1).map(Into::into),
        _ => Some(split_last_word(text).1.to_owned()).filter(|key| !key.is_empty()),
    }
}

/// Case, quotes and the form of a number do not count, since one of the two may have been coerced.
fn starts_with(value: Node<'_>, start: &str) -> bool {
    let text = || value.text();
    !value.kind().is_container()
        && (text()
            .get(..start.len())
            .is_some_and(|own| own.eq_ignore_ascii_case(start))
            || start
                .parse::<f64>()
                .is_ok_and(|number| text().parse() == Ok(number)))
}

impl Cut {
    /// `reply` is the text that was cut.
    pub fn of(draft: &Draft, reply: &str) -> Self {
        Self {
            begun: draft
                .document
                .value
                .writing()
                .and_then(|tip| Begun::at_end_of(reply, tip)),
            wrong: draft.wrong_values(),
        }
    }

    fn begun_in(&self, parent: Node<'_>) -> Option<&Begun> {
        self.begun
            .as_ref()
            .filter(|begun| begun.parent == parent.index())
    }

    /// Whether a child of `parent` was begun and does not show.
    pub fn has_begun_in(&self, parent: Node<'_>) -> bool {
        self.begun_in(parent).is_some()
    }

    /// The key of a member that was begun and does not show.
    pub fn begun_key(&self) -> Option<&str> {
        self.begun.as_ref()?.key.as_deref()
    }

    /// Whether `value` could be the one that was begun and does not show.
    pub fn could_be_begun(&self, value: Node<'_>) -> bool {
        self.begun
            .as_ref()
            .is_none_or(|begun| begun.could_become(value))
    }

    /// Whether `new` has the child of `old` that was begun and does not show, if there is one.
    pub fn has_begun_child(&self, old: Node<'_>, new: Node<'_>) -> bool {
        self.begun_in(old).is_none_or(|begun| {
            let child = match &begun.key {
                Some(key) => member(new, key),
                None => new.at(old.len()),
            };
            child.map_or(begun.key.is_some() && begun.is_null(), |child| {
                begun.could_become(child)
            })
        })
    }

    pub fn is_wrong(&self, value: Node<'_>) -> bool {
        self.wrong.contains_key(&value.index())
    }

    /// Whether something in `value` is right, by which it can be known when it is written again.
    pub fn has_right_part(&self, value: Node<'_>) -> bool {
        !self.is_wrong(value)
            && (!value.kind().is_container()
                || value.children().any(|child| self.has_right_part(child)))
    }

    /// Whether `new` is the value `old` from its start, and not only the rest of it or another one.
    /// `judge` is for their place.
    pub fn is_written_again(&self, old: Node<'_>, new: Node<'_>, judge: &SchemaJudge) -> bool {
        self.could_become(old, new) || self.could_become(old, judge.coerce(new).root())
    }

    /// Whether `old`, written to its end and with its wrong parts put right, could be `new`.
    pub fn could_become(&self, old: Node<'_>, new: Node<'_>) -> bool {
        let has_child = |old: Node<'_>, new: Option<Node<'_>>| {
            self.is_wrong(old) || new.is_some_and(|new| self.could_become(old, new))
        };
        let has_children = match (old.kind(), new.kind()) {
            (Kind::Object, Kind::Object) => {
                old.members().all(|(key, old)| has_child(old, new.get(key)))
            }
            (Kind::Array, Kind::Array) => {
                let mut items = new.children();
                old.children().all(|old| has_child(old, items.next()))
                    && (!old.is_done() || items.next().is_none())
            }
            (Kind::String, _) if !old.is_done() => starts_with(new, old.text()),
            _ => old == new,
        };
        has_children && self.has_begun_child(old, new)
    }
}
