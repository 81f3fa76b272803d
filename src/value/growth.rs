//! What a document has gained since an earlier moment of it.

use super::{Node, Snapshot};

/// One step of a document's growth, in the order of its text.
pub(crate) enum Growth<'a> {
    /// The string that was being written has this much more.
    Text(Node<'a>, &'a str),
    /// A value has started, and is here as far as it has come.
    Value(Node<'a>),
    /// A value that was being written is whole.
    End(Node<'a>),
}

impl Snapshot {
    /// Visits what is new since `earlier`, which this snapshot [continues](Snapshot::continues).
    ///
    /// Only what was open can have changed, so this goes outwards from the tip for as long as values have closed.
    #[inline]
    pub(crate) fn growth_since<'a>(&'a self, earlier: &Self, mut visit: impl FnMut(Growth<'a>)) {
        let Some(tip) = earlier.writing() else { return };
        let (mut open, mut first_new) = (self.node(tip.index()), earlier.len());
        while let Some(value) = open {
            match value.as_str().map(|text| &text[tip.text().len()..]) {
                Some("") => {}
                Some(more) => visit(Growth::Text(value, more)),
                None => value
                    .children_from(first_new)
                    .for_each(|child| visit(Growth::Value(child))),
            }
            if !value.is_done() {
                return;
            }
            visit(Growth::End(value));
            (open, first_new) = (value.parent(), value.end());
        }
    }
}
