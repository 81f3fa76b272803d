//! What changed between two snapshots, at a cost that follows the change and not the document.

use crate::value::{Kind, Node, Snapshot};

/// One step from an earlier snapshot to a later one. See [`Snapshot::visit_updates`].
///
/// Each node is in the later snapshot, and knows its own [`parent`](Node::parent), [`key`](Node::key) and [`path`](Node::path).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update<'a> {
    /// A value has started, and is here as far as it has come. A repeated key is added again.
    Added(Node<'a>),
    /// A string has this much more text.
    Appended(Node<'a>, &'a str),
    /// A string or container that was being written is whole.
    Finished(Node<'a>),
    /// Another value has taken this place. `None` if there is no document any more.
    Replaced(Option<Node<'a>>),
}

impl Snapshot {
    /// Visits what turns `earlier` into this snapshot, in the order of the text. It allocates nothing.
    ///
    /// Any two snapshots will do. If this one [continues](Snapshot::continues) `earlier`, nothing is
    /// replaced, and each update is to the innermost value that is still open.
    ///
    /// ```
    /// use jsondrip::Update;
    ///
    /// let mut parser = jsondrip::Parser::new();
    /// parser.push(r#"{"title": "He"#)?;
    /// let earlier = parser.snapshot();
    /// parser.push("at")?;
    /// parser.current().visit_updates(&earlier, |update| {
    ///     std::assert_matches!(update, Update::Appended(title, "at") if title.key() == Some("title"));
    /// });
    /// # Ok::<(), jsondrip::Error>(())
    /// ```
    #[inline]
    pub fn visit_updates<'a>(&'a self, earlier: &Snapshot, mut visit: impl FnMut(Update<'a>)) {
        match (earlier.root(), self.root()) {
            (None, None) => {}
            (None, Some(root)) => visit(Update::Added(root)),
            (Some(_), Some(_)) if self.continues(earlier) => self.growth_since(earlier, visit),
            (Some(before), Some(root)) => differ(before, root, &mut visit),
            (Some(_), None) => visit(Update::Replaced(None)),
        }
    }

    /// Visits what is new since `earlier`, which this snapshot [continues](Snapshot::continues).
    ///
    /// Only what was open can have changed, so this goes outwards from the tip for as long as values have closed.
    #[inline]
    fn growth_since<'a>(&'a self, earlier: &Self, mut visit: impl FnMut(Update<'a>)) {
        let Some(tip) = earlier.writing() else { return };
        let (mut open, mut first_new) = (self.node(tip.index()), earlier.len());
        while let Some(value) = open {
            match value.as_str().map(|text| &text[tip.text().len()..]) {
                Some("") => {}
                Some(more) => visit(Update::Appended(value, more)),
                None => value
                    .children_from(first_new)
                    .for_each(|child| visit(Update::Added(child))),
            }
            if !value.is_done() {
                return;
            }
            visit(Update::Finished(value));
            (open, first_new) = (value.parent(), value.end());
        }
    }
}

/// Turns `before` into `after`, which is on another tape. What is the same in both is left alone.
fn differ<'a>(before: Node<'_>, after: Node<'a>, visit: &mut dyn FnMut(Update<'a>)) {
    let more_text = || {
        after
            .as_str()?
            .strip_prefix(before.text())
            .filter(|more| more.is_empty() || !before.is_done())
    };
    let is_same_kind = before.kind() == after.kind() && (after.is_done() || !before.is_done());
    let is_kept = is_same_kind
        && match after.kind() {
            Kind::Array | Kind::Object => differ_inside(before, after, visit),
            Kind::String => more_text()
                .inspect(|more| {
                    if !more.is_empty() {
                        visit(Update::Appended(after, more));
                    }
                })
                .is_some(),
            _ => before.text() == after.text(),
        };
    if !is_kept {
        visit(Update::Replaced(Some(after)));
    } else if after.is_done() && !before.is_done() {
        visit(Update::Finished(after));
    }
}

/// False, with nothing visited, unless `after` starts with the children of `before`. No update removes or moves one.
fn differ_inside<'a>(before: Node<'_>, after: Node<'a>, visit: &mut dyn FnMut(Update<'a>)) -> bool {
    let pairs = before.children().zip(after.children());
    if after.len() < before.len()
        || !pairs
            .clone()
            .all(|(old, new)| old.key_bytes() == new.key_bytes())
    {
        return false;
    }
    pairs.for_each(|(old, new)| differ(old, new, visit));
    after
        .children()
        .skip(before.len())
        .for_each(|child| visit(Update::Added(child)));
    true
}
