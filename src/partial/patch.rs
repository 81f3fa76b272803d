//! Updates as operations on JSON Pointers, for sending elsewhere.

use std::fmt;

use super::Update;
use crate::value::{Kind, Node, Quoted, Snapshot};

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
    /// Another value has taken this place: a mended or coerced one, or at the root another document.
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
            Patch::Replace {
                path,
                value: Some(value),
            } => write("replace", path, Some(value)),
            Patch::Replace { path, value: None } => write("replace", path, Some(&"null")),
            Patch::Append { path, value } => write("append", path, Some(&Quoted(value))),
            Patch::Done { path } => write("done", path, None),
        }
    }
}

impl Snapshot {
    /// The operations that turn `earlier` into this snapshot. Start from `Snapshot::default()`.
    ///
    /// Any two snapshots will do. If `earlier` is not of the same document, the values that differ are replaced.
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
        let mut patches = Vec::new();
        self.visit_updates(earlier, |update| {
            // Many tokens change nothing. For the rest, this is quicker than growing from empty.
            if patches.capacity() == 0 {
                patches = Vec::with_capacity(4);
            }
            patches.push(match update {
                Update::Added(value) => Patch::Add {
                    path: value.path(),
                    value,
                },
                Update::Appended(string, value) => Patch::Append {
                    path: string.path(),
                    value,
                },
                Update::Finished(value) => Patch::Done { path: value.path() },
                Update::Replaced(value) => Patch::Replace {
                    path: value.map(Node::path).unwrap_or_default(),
                    value,
                },
            });
            if let Update::Added(value) | Update::Replaced(Some(value)) = update {
                mark_done(value, &mut patches);
            }
        });
        patches
    }
}

/// Marks the outermost whole strings and containers of a value that has just been sent.
fn mark_done(value: Node<'_>, patches: &mut Vec<Patch<'_>>) {
    if !value.is_done() {
        value.children().for_each(|child| mark_done(child, patches));
    } else if value.kind().is_container() || value.kind() == Kind::String {
        patches.push(Patch::Done { path: value.path() });
    }
}
