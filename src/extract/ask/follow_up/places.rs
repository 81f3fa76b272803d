//! The places that a follow-up asks for: their names, their schema, and their values in its reply.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::Schema;
use crate::problem::wording;
use crate::schema::{Copier, Declared, Inside};
use crate::value::{Kind, Node, pointer};

/// Anthropic takes no longer key in a tool's schema.
const LONGEST_NAME: usize = 64;

/// A value of a draft, or a member that it lacks, with what the schema says of it.
#[derive(Clone)]
pub(super) struct Spot<'a> {
    pub node: Option<Node<'a>>,
    pub parent: Option<Node<'a>>,
    pub declared: Declared<'a>,
    pub path: String,
    pub key: String,
    /// The path with dots.
    pub name: String,
    /// It is a member that the schema does not require.
    pub is_optional: bool,
}

impl<'a> Spot<'a> {
    pub fn root(root: Node<'a>, schema: &'a Schema) -> Option<Self> {
        Some(Self {
            node: Some(root),
            parent: None,
            declared: Declared::root(schema)?,
            path: String::new(),
            key: String::new(),
            name: String::new(),
            is_optional: false,
        })
    }

    /// The value at the JSON Pointer `path` from here.
    pub fn at(&self, path: &str) -> Option<Self> {
        pointer::segments(path)?
            .try_fold(self.clone(), |spot, key| spot.child(&spot.inside()?, &key))
    }

    pub fn inside(&self) -> Option<Inside<'a>> {
        self.declared.inside(self.node?)
    }

    /// The member or item at `key`. `None` for an item that is not there.
    pub fn child(&self, inside: &Inside<'a>, key: &str) -> Option<Self> {
        let parent = self.node?;
        let (node, declared) = if parent.kind() == Kind::Array {
            let index = pointer::index(key)?;
            (Some(parent.at(index)?), inside.item(index))
        } else {
            (parent.get(key), inside.member(key))
        };
        // The provider has taken the schema's own keys, but a map's come from the model.
        let is_plain = |c: char| inside.declares(key) || c.is_ascii_alphanumeric() || c == '-';
        let dot = if self.parent.is_some() { "." } else { "" };
        let mut path = self.path.clone();
        pointer::push_key(&mut path, key);
        Some(Self {
            node,
            parent: Some(parent),
            declared,
            path,
            key: key.into(),
            name: format!("{}{dot}{}", self.name, key.replace(|c| !is_plain(c), "_")),
            is_optional: parent.kind() == Kind::Object && !inside.requires(key),
        })
    }

    pub fn is_item(&self) -> bool {
        self.parent
            .is_some_and(|parent| parent.kind() == Kind::Array)
    }

    /// About how many bytes the model writes for this place.
    pub fn bytes(&self) -> usize {
        self.name.len() - self.key.len().min(self.name.len())
            + self.node.map_or(self.key.len(), Node::bytes)
    }
}

/// What the model is to write for a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Value,
    /// A value, or `null` to take the old one out.
    ValueOrRemoval,
    /// A value, unless the schema does not require one.
    Unwritten,
    /// A list or object from its seam on.
    Rest,
}

#[derive(Clone)]
pub(super) struct Place {
    pub path: String,
    /// Its key in the follow-up, and what the problems call it.
    names: [String; 2],
    /// The tape indexes in the draft of the value and of what holds it, and its key there.
    pub node: Option<u32>,
    pub parent: Option<u32>,
    pub key: String,
    pub form: Form,
}

impl Place {
    pub fn new(spot: &Spot<'_>, form: Form) -> Option<Self> {
        let root = spot.node.or(spot.parent)?.root();
        Some(Self {
            path: spot.path.clone(),
            names: [
                short_name(spot),
                wording::spelled_path(Some(root), &spot.path),
            ],
            node: spot.node.map(Node::index),
            parent: spot.parent.map(Node::index),
            key: spot.key.clone(),
            form,
        })
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// What `reply` gives for each place: under its name, or nested as in the answer itself.
    pub fn values<'a>(places: &[Self], reply: Node<'a>) -> Vec<Option<Node<'a>>> {
        let members: HashMap<&str, Node<'a>> = reply.members().collect();
        let value = |place: &Self| {
            let named = place
                .names
                .iter()
                .find_map(|name| members.get(&**name).copied());
            // An index would count from wherever the model chose to start its list.
            let nested =
                || pointer::segments(&place.path)?.try_fold(reply, |object, key| object.get(&key));
            let bare =
                || (place.form == Form::Rest && reply.kind() == Kind::Array).then_some(reply);
            named.or_else(nested).or_else(bare)
        };
        places.iter().map(value).collect()
    }
}

/// The places at `spots`, and the schema named `title` that asks for them. `None` if a name could stand for two.
/// If a place `is_partly_kept`, nothing in it has a least size.
pub(super) fn ask_for(
    title: &str,
    spots: &[(Spot<'_>, Form)],
    is_partly_kept: bool,
) -> Option<(Vec<Place>, Schema)> {
    let mut uses = HashMap::<_, usize>::new();
    spots
        .iter()
        .for_each(|(spot, _)| *uses.entry(spot.declared.id()).or_default() += 1);
    let mut copier = Copier::new(spots.first()?.0.declared, !is_partly_kept);
    let (mut properties, mut required, mut places) = (Map::new(), Vec::new(), Vec::new());
    let mut taken = HashSet::new();
    for (spot, form) in spots {
        let is_list = spot.node.is_some_and(|node| node.kind() == Kind::Array);
        let mut schema = match form {
            // The list's own bounds count the items that are kept too.
            Form::Rest if is_list => {
                json!({"type": "array", "items": copier.copy(spot.inside()?.item(0))})
            }
            _ if spot.declared.is_forbidden() => json!({"type": "null"}),
            // A strict mode counts an enum's members each time that they are written out.
            _ if uses[&spot.declared.id()] > 1 => copier.share(
                spot.declared,
                if spot.is_item() { "item" } else { &spot.key },
            ),
            _ => copier.copy(spot.declared),
        };
        let own = schema
            .get("description")
            .and_then(Value::as_str)
            .map(str::to_owned);
        if *form == Form::ValueOrRemoval && !spot.declared.is_forbidden() {
            schema.as_object_mut()?.shift_remove("description");
            schema = json!({"anyOf": [schema, {"type": "null"}]});
        }
        let row = std::iter::successors(spot.node.or(spot.parent), |node| node.parent())
            .find(|node| node.parent().is_some_and(|list| list.kind() == Kind::Array))
            .filter(|row| row.is_done());
        let is_row = row
            .zip(spot.node)
            .is_some_and(|(row, node)| row.index() == node.index());
        let note = wording::place_note(own, row, is_row, *form == Form::ValueOrRemoval);
        if !note.is_empty() {
            schema["description"] = note.into();
        }

        let root = spot.node.or(spot.parent)?.root();
        let place = Place::new(spot, *form)?;
        let names = &place.names;
        let is_other_key =
            |name: &String| name != &spot.key && root.get(name).is_some() && !spot.path.is_empty();
        let mut own = names.iter().take(if names[0] == names[1] { 1 } else { 2 });
        own.all(|name| !is_other_key(name) && taken.insert(name.clone()))
            .then_some(())?;
        let name = names[0].clone();
        if *form != Form::Unwritten || !spot.is_optional {
            required.push(name.clone());
        }
        properties.insert(name, schema);
        places.push(place);
    }
    let object = json!({"title": title, "type": "object", "properties": properties, "required": required, "additionalProperties": false});
    Some((places, copier.finish(object)?))
}

fn short_name(spot: &Spot<'_>) -> String {
    let name = match (&*spot.name, spot.node.map(Node::kind)) {
        ("", Some(Kind::Array)) => "items",
        ("", _) => "answer",
        (name, _) => name,
    };
    name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..].into()
}

/// Whether the JSON Pointer `path` is `outer`, or leads into it.
pub(super) fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
