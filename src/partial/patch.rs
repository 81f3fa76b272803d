//! What changed between two snapshots, at a cost that follows the change and not the document.

use std::fmt;

use crate::value::{Growth, Kind, Node, Quoted, Snapshot};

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
        match (earlier.root(), self.root()) {
            (None, None) => {}
            (None, Some(root)) => add(root, &mut patches),
            (Some(_), Some(_)) if self.continues(earlier) => {
                self.growth_since(earlier, |step| match step {
                    Growth::Text(string, value) => patches.push(Patch::Append {
                        path: string.path(),
                        value,
                    }),
                    Growth::Value(value) => add(value, &mut patches),
                    Growth::End(value) => patches.push(Patch::Done { path: value.path() }),
                })
            }
            (Some(before), Some(root)) => differ(before, root, &mut patches),
            (Some(_), None) => patches.push(Patch::Replace {
                path: String::new(),
                value: None,
            }),
        }
        patches
    }
}

fn add<'a>(value: Node<'a>, patches: &mut Vec<Patch<'a>>) {
    patches.push(Patch::Add {
        path: value.path(),
        value,
    });
    mark_done(value, patches);
}

/// Marks the outermost whole strings and containers of a value that has just been sent.
fn mark_done(value: Node<'_>, patches: &mut Vec<Patch<'_>>) {
    if !value.is_done() {
        value.children().for_each(|child| mark_done(child, patches));
    } else if value.kind().is_container() || value.kind() == Kind::String {
        patches.push(Patch::Done { path: value.path() });
    }
}

/// Turns `before` into `after`, which is on another tape. What is the same in both is left alone.
fn differ<'a>(before: Node<'_>, after: Node<'a>, patches: &mut Vec<Patch<'a>>) {
    let more_text = || {
        after
            .as_str()?
            .strip_prefix(before.text())
            .filter(|more| more.is_empty() || !before.is_done())
    };
    let is_same_kind = before.kind() == after.kind() && (after.is_done() || !before.is_done());
    let is_kept = is_same_kind
        && match after.kind() {
            Kind::Array | Kind::Object => differ_inside(before, after, patches),
            Kind::String => more_text()
                .inspect(|&value| {
                    if !value.is_empty() {
                        patches.push(Patch::Append {
                            path: after.path(),
                            value,
                        });
                    }
                })
                .is_some(),
            _ => before.text() == after.text(),
        };
    if !is_kept {
        patches.push(Patch::Replace {
            path: after.path(),
            value: Some(after),
        });
        mark_done(after, patches);
    } else if after.is_done() && !before.is_done() {
        patches.push(Patch::Done { path: after.path() });
    }
}

/// False, with nothing added, unless `after` starts with the children of `before`. No operation removes or moves one.
fn differ_inside<'a>(before: Node<'_>, after: Node<'a>, patches: &mut Vec<Patch<'a>>) -> bool {
    let pairs = before.children().zip(after.children());
    if after.len() < before.len()
        || !pairs
            .clone()
            .all(|(old, new)| old.key_bytes() == new.key_bytes())
    {
        return false;
    }
    pairs.for_each(|(old, new)| differ(old, new, patches));
    after
        .children()
        .skip(before.len())
        .for_each(|child| add(child, patches));
    true
}
