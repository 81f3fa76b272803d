//! What changed between two snapshots, at a cost that follows the change and not the document.

use std::fmt;

use crate::value::{Kind, Node, Quoted, Snapshot, pointer};

/// One step from an earlier snapshot to a later one. See [`Snapshot::patches_since`].
///
/// `add` and `replace` are those of JSON Patch (RFC 6902). `Display` writes the operation as JSON
/// with every number's own digits.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Patch<'a> {
    /// A value has started. A repeated key is added again, which overwrites it.
    Add {
        /// A JSON Pointer.
        path: String,
        /// The value so far.
        value: Node<'a>,
    },
    /// Another document has taken over.
    Replace {
        /// A JSON Pointer.
        path: String,
        /// The new value so far; `None`, written as `null`, if there is no document any more.
        value: Option<Node<'a>>,
    },
    /// A string has grown.
    Append {
        /// A JSON Pointer.
        path: String,
        /// The new text.
        value: &'a str,
    },
    /// A string or container, with all that it holds, is whole. Other values are whole when added.
    Done {
        /// A JSON Pointer.
        path: String,
    },
}

impl fmt::Display for Patch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write = |op: &str, path: &str, value: Option<&dyn fmt::Display>| {
            write!(f, r#"{{"op":"{op}","path":{}"#, Quoted(path))?;
            value.map_or(Ok(()), |value| write!(f, r#","value":{value}"#))?;
            f.write_str("}")
        };
        match self {
            Patch::Add { path, value } => write("add", path, Some(value)),
            Patch::Replace { path, value: Some(value) } => write("replace", path, Some(value)),
            Patch::Replace { path, value: None } => write("replace", path, Some(&"null")),
            Patch::Append { path, value } => write("append", path, Some(&Quoted(value))),
            Patch::Done { path } => write("done", path, None),
        }
    }
}

impl Snapshot {
    /// The operations that turn `earlier` into this snapshot. Start from `Snapshot::default()`.
    ///
    /// Any two snapshots will do. If `earlier` is not of the same document, the root is replaced.
    ///
    /// ```
    /// let mut parser = jsondrip::Parser::new();
    /// parser.push(r#"{"title": "He"#)?;
    /// let earlier = parser.snapshot();
    /// parser.push("at")?;
    /// let later = parser.snapshot();
    /// assert_eq!(later.patches_since(&earlier)[0].to_string(), r#"{"op":"append","path":"/title","value":"at"}"#);
    /// # Ok::<(), jsondrip::Error>(())
    /// ```
    pub fn patches_since<'a>(&'a self, earlier: &Snapshot) -> Vec<Patch<'a>> {
        let mut differ = Differ { patches: Vec::new(), path: String::with_capacity(64) };
        match (earlier.root(), self.root()) {
            (None, None) => {}
            (None, Some(root)) => differ.add(root),
            (Some(old), Some(new)) if self.continues(earlier) => differ.grow(old, new),
            (Some(_), root) => {
                differ.patches.push(Patch::Replace { path: String::new(), value: root });
                root.into_iter().for_each(|root| differ.mark_done(root));
            }
        }
        differ.patches
    }
}

struct Differ<'a> {
    patches: Vec<Patch<'a>>,
    path: String,
}

impl<'a> Differ<'a> {
    fn inside(&mut self, parent: Node<'a>, child: Node<'a>, step: impl FnOnce(&mut Self)) {
        let len = self.path.len();
        match parent.kind() {
            Kind::Array => pointer::push_index(&mut self.path, child.rank() - 1),
            _ => pointer::push_key(&mut self.path, child.key_text()),
        }
        step(self);
        self.path.truncate(len);
    }

    fn add(&mut self, value: Node<'a>) {
        self.patches.push(Patch::Add { path: self.path.clone(), value });
        self.mark_done(value);
    }

    /// Marks the outermost whole strings and containers of a value that has just been sent.
    fn mark_done(&mut self, value: Node<'a>) {
        if !value.is_done() {
            value.children().for_each(|child| self.inside(value, child, |differ| differ.mark_done(child)));
        } else if value.kind().is_container() || value.kind() == Kind::String {
            self.patches.push(Patch::Done { path: self.path.clone() });
        }
    }

    /// `old` and `new` are one value at two moments.
    fn grow(&mut self, old: Node<'_>, new: Node<'a>) {
        if old.is_done() {
            return;
        }
        if let Some((before, now)) = old.as_str().zip(new.as_str()) {
            if now.len() > before.len() {
                self.patches.push(Patch::Append { path: self.path.clone(), value: &now[before.len()..] });
            }
        } else {
            let last = old.last();
            if let Some(last) = last.filter(|last| !last.is_done()) {
                let now = new.at_index(last.index());
                if now.replacement().is_none() {
                    self.inside(new, now, |differ| differ.grow(last, now));
                }
            }
            for child in new.children_after(last.map(Node::index)) {
                self.inside(new, child, |differ| differ.add(child));
            }
        }
        if new.is_done() {
            self.patches.push(Patch::Done { path: self.path.clone() });
        }
    }
}
