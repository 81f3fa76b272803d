//! A coerced value, described in terms of the original until it is written to a tape of its own.

use std::borrow::Cow;

use crate::value::{Kind, Node, Snapshot, Tape, pointer};
use crate::{Document, Place, Repair, RepairKind};

pub(crate) enum Edited<'a> {
    Same(Node<'a>),
    /// A value from another tape, with its repairs.
    Whole(Document),
    /// The text of anything but a string is its JSON.
    Scalar(Kind, Cow<'a, str>),
    List(Vec<Edited<'a>>),
    Object(Vec<(&'a str, Edited<'a>)>),
    Coerced(RepairKind, Box<Edited<'a>>),
    /// A member that is left out.
    Absent,
    /// A container that is still being written.
    Open(Box<Edited<'a>>),
}

impl<'a> Edited<'a> {
    /// A list of `items` to which more may be added.
    pub fn open_list(items: impl Iterator<Item = Node<'a>>) -> Snapshot {
        Self::List(items.map(Self::Same).collect())
            .open_if(true)
            .to_document()
            .value
    }

    pub fn open_if(self, is_open: bool) -> Self {
        if is_open {
            Self::Open(Box::new(self))
        } else {
            self
        }
    }

    pub fn coerced(self, kind: RepairKind) -> Self {
        Self::Coerced(kind, Box::new(self))
    }

    pub fn to_document(&self) -> Document {
        let mut writer = Writer {
            tape: Tape::new(),
            path: String::new(),
            repairs: Vec::new(),
            open: None,
        };
        writer.write(self);
        Document {
            value: writer.tape.finish(writer.open),
            repairs: writer.repairs,
        }
    }
}

struct Writer {
    tape: Tape,
    path: String,
    repairs: Vec<Repair>,
    /// The innermost value that is still being written.
    open: Option<u32>,
}

impl Writer {
    fn note(&mut self, kind: RepairKind) {
        self.repairs.push(Repair {
            kind,
            place: Place::Path(self.path.clone()),
        });
    }

    fn copy(&mut self, node: Node<'_>) {
        self.open = self.tape.copy(node).or(self.open);
    }

    fn write(&mut self, edited: &Edited<'_>) {
        let path_len = self.path.len();
        match edited {
            Edited::Same(node) => self.copy(*node),
            Edited::Open(inner) => {
                self.open = Some(self.tape.len());
                self.write(inner);
            }
            Edited::Whole(document) => {
                self.copy(document.root());
                self.repairs.extend(document.repairs.iter().map(|repair| {
                    let below = if let Place::Path(path) = &repair.place {
                        path
                    } else {
                        ""
                    };
                    Repair {
                        kind: repair.kind,
                        place: Place::Path(format!("{}{below}", self.path)),
                    }
                }));
            }
            Edited::Scalar(kind, text) => self.tape.scalar(*kind, text),
            Edited::List(items) => {
                self.tape.open(Kind::Array);
                for (index, item) in items.iter().enumerate() {
                    pointer::push_index(&mut self.path, index);
                    self.write(item);
                    self.path.truncate(path_len);
                }
                self.tape.close();
            }
            Edited::Object(members) => {
                self.tape.open(Kind::Object);
                for (key, value) in members {
                    pointer::push_key(&mut self.path, key);
                    if !matches!(value, Edited::Absent) {
                        self.tape.push_str(key);
                    }
                    self.write(value);
                    self.path.truncate(path_len);
                }
                self.tape.close();
            }
            Edited::Absent => self.note(RepairKind::NullAsAbsent),
            Edited::Coerced(kind, inner) => {
                self.note(*kind);
                self.write(inner);
            }
        }
    }
}
