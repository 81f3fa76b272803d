//! Replacing, removing and adding values of a draft.

use std::collections::{HashMap, HashSet};

use crate::schema::Edited;
use crate::value::{Kind, Node};

/// Changes to a draft, by tape index.
#[derive(Default)]
pub(super) struct Edits<'a> {
    replaced: HashMap<u32, Option<Node<'a>>>,
    added: HashMap<u32, Vec<(&'a str, Node<'a>)>>,
    /// The containers that hold a change.
    above: HashSet<u32>,
}

impl<'a> Edits<'a> {
    pub fn is_empty(&self) -> bool {
        self.above.is_empty()
    }

    /// `None` removes the value.
    pub fn replace(&mut self, old: Node<'a>, new: Option<Node<'a>>) {
        self.note_change_in(old.parent());
        self.replaced.insert(old.index(), new);
    }

    pub fn add(&mut self, object: Node<'a>, key: &'a str, value: Node<'a>) {
        self.note_change_in(Some(object));
        self.added
            .entry(object.index())
            .or_default()
            .push((key, value));
    }

    fn note_change_in(&mut self, container: Option<Node<'a>>) {
        let containers = std::iter::successors(container, |node| node.parent());
        self.above.extend(containers.map(Node::index));
    }

    pub fn apply(&self, node: Node<'a>) -> Option<Edited<'a>> {
        if let Some(new) = self.replaced.get(&node.index()) {
            return new.map(Edited::Same);
        }
        Some(match node.kind() {
            _ if !self.above.contains(&node.index()) => Edited::Same(node),
            Kind::Array => Edited::List(
                node.children()
                    .filter_map(|item| self.apply(item))
                    .collect(),
            ),
            _ => {
                let own = node
                    .members()
                    .filter_map(|(key, value)| Some((key, self.apply(value)?)));
                let added = self.added.get(&node.index()).into_iter().flatten();
                Edited::Object(
                    own.chain(added.map(|&(key, value)| (key, Edited::Same(value))))
                        .collect(),
                )
            }
        })
    }
}
