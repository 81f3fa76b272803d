//! The part of a schema that applies to one value, and a new schema made of such parts.
//!
//! A part may allow more than the whole schema does there, which always has the last word.

use serde_json::{Value, json};

use super::Schema;
use super::refs::{is_dynamic, target, target_name};
use super::unions::Way;
use crate::value::{Kind, Node};

static ANYTHING: Value = Value::Bool(true);

/// What a schema says of one value.
#[derive(Clone, Copy)]
pub(crate) struct Declared<'s> {
    root: &'s Value,
    json: &'s Value,
}

/// What a schema says of the children of one list or object.
pub(crate) struct Inside<'s> {
    root: &'s Value,
    way: Way<'s>,
}

impl<'s> Declared<'s> {
    /// `None` if the parts of `schema` cannot be read alone.
    pub fn root(schema: &'s Schema) -> Option<Self> {
        let root = schema.json();
        (!is_dynamic(root)).then_some(Self { root, json: root })
    }

    /// `None` unless `node` is a container that is plainly meant for one branch.
    pub fn inside(self, node: Node<'_>) -> Option<Inside<'s>> {
        let mut ways = Way::all(self.root, self.json);
        ways.retain(|way| node.kind().is_container() && way.admits(node));
        if ways.len() > 1 {
            let signs: Vec<_> = ways
                .iter()
                .map(|way| way.distance(node).by_what_is_there())
                .collect();
            let nearest = *signs
                .iter()
                .min()
                .filter(|nearest| !nearest.has_wrong_tag)?;
            let mut signs = signs.into_iter();
            ways.retain(|_| signs.next() == Some(nearest));
        }
        let way = super::spelling::only(ways.into_iter())?;
        Some(Inside {
            root: self.root,
            way,
        })
    }

    pub fn is_forbidden(self) -> bool {
        *self.json == false
    }

    pub fn allows_null(self) -> bool {
        let is_open = |way: &Way<'_>| {
            way.types().has(Kind::Null)
                && way
                    .members()
                    .is_none_or(|members| members.contains(&Value::Null))
        };
        Way::all(self.root, self.json).iter().any(is_open)
    }

    /// Tells the parts of one schema apart.
    pub fn id(self) -> *const Value {
        self.json
    }
}

impl<'s> Inside<'s> {
    fn keyword(&self, name: &str) -> Option<&'s Value> {
        self.way.parts().iter().find_map(|part| part.get(name))
    }

    fn part(&self, json: Option<&'s Value>) -> Declared<'s> {
        Declared {
            root: self.root,
            json: json.unwrap_or(&ANYTHING),
        }
    }

    fn property(&self, key: &str) -> Option<&'s Value> {
        self.way
            .parts()
            .iter()
            .find_map(|part| part.get("properties")?.get(key))
    }

    fn undeclared(&self) -> Option<&'s Value> {
        self.keyword("additionalProperties")
            .or_else(|| self.keyword("unevaluatedProperties"))
    }

    pub fn member(&self, key: &str) -> Declared<'s> {
        let undeclared = || {
            self.undeclared()
                .filter(|_| self.keyword("patternProperties").is_none())
        };
        self.part(self.property(key).or_else(undeclared))
    }

    pub fn item(&self, index: usize) -> Declared<'s> {
        let (first, rest) = match self.keyword("items") {
            Some(first @ Value::Array(_)) => (Some(first), self.keyword("additionalItems")),
            rest => (self.keyword("prefixItems"), rest),
        };
        self.part(first.and_then(|first| first.get(index)).or(rest))
    }

    /// What the schema says of the container in words.
    pub fn descriptions(&self) -> impl Iterator<Item = &'s str> {
        let parts = self.way.parts().iter();
        parts.filter_map(|part| part.get("description")?.as_str())
    }

    /// Whether an item's meaning depends on its index.
    pub fn is_tuple(&self) -> bool {
        self.keyword("prefixItems").is_some() || self.keyword("items").is_some_and(Value::is_array)
    }

    /// Whether no item may stand twice.
    pub fn is_set(&self) -> bool {
        self.keyword("uniqueItems")
            .is_some_and(|unique| unique == true)
    }

    pub fn most_items(&self) -> Option<u64> {
        self.keyword("maxItems")?.as_u64()
    }

    pub fn keys(&self) -> impl Iterator<Item = &'s str> {
        self.way.keys()
    }

    pub fn declares(&self, key: &str) -> bool {
        self.property(key).is_some()
    }

    pub fn requires(&self, key: &str) -> bool {
        self.way.required().any(|required| required == key)
    }

    /// Whether its declared keys are all that an object here means.
    pub fn is_record(&self) -> bool {
        self.keys().next().is_some()
            && self
                .undeclared()
                .is_none_or(|undeclared| *undeclared == false)
            && self.keyword("patternProperties").is_none()
            && self.way.required().all(|key| self.declares(key))
            && !self.ties_members()
    }

    /// Whether an object here has keys of its own choice, with values of one kind.
    pub fn is_map(&self) -> bool {
        self.undeclared()
            .is_some_and(|each| each.as_object().is_some_and(|each| !each.is_empty()))
            || self.keyword("patternProperties").is_some()
    }

    /// Whether what one member may be depends on another.
    pub fn ties_members(&self) -> bool {
        [
            "if",
            "not",
            "dependentSchemas",
            "dependentRequired",
            "dependencies",
        ]
        .iter()
        .any(|keyword| self.keyword(keyword).is_some())
    }
}

/// Copies parts of a schema into a new one, with everything that they refer to.
pub(crate) struct Copier<'s> {
    root: &'s Value,
    definitions: Vec<(&'s Value, String)>,
    keeps_least_sizes: bool,
}

impl<'s> Copier<'s> {
    pub fn new(from: Declared<'s>, keeps_least_sizes: bool) -> Self {
        Self {
            root: from.root,
            definitions: Vec::new(),
            keeps_least_sizes,
        }
    }

    /// The part itself, as an object of keywords.
    pub fn copy(&mut self, part: Declared<'s>) -> Value {
        match self.keywords(part.json) {
            Value::Bool(_) => json!({}),
            keywords => keywords,
        }
    }

    /// A reference to one copy of the part, which is kept under a name like `name`.
    pub fn share(&mut self, part: Declared<'s>, name: &str) -> Value {
        if part.json.is_boolean() || part.json.get("$ref").is_some() {
            return self.copy(part);
        }
        json!({"$ref": self.reference(part.json, name)})
    }

    fn reference(&mut self, json: &'s Value, name: &str) -> String {
        let known = self
            .definitions
            .iter()
            .position(|(known, _)| std::ptr::eq(*known, json));
        let index = known.unwrap_or_else(|| {
            let mut name = format!(
                "{:_<1}",
                name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            );
            while self.definitions.iter().any(|(_, taken)| *taken == name) {
                name += &self.definitions.len().to_string();
            }
            self.definitions.push((json, name));
            self.definitions.len() - 1
        });
        format!("#/$defs/{}", self.definitions[index].1)
    }

    fn keywords(&mut self, json: &Value) -> Value {
        let Some(keywords) = json.as_object() else {
            return json.clone();
        };
        let own = keywords.iter().filter(|(keyword, _)| {
            !matches!(
                keyword.as_str(),
                "$schema" | "$id" | "id" | "$anchor" | "$defs" | "definitions"
            )
        });
        let mut copy = own
            .map(|(keyword, value)| (keyword, value.clone()))
            .collect();
        self.redirect(&mut copy);
        copy
    }

    fn redirect(&mut self, json: &mut Value) {
        if let Some(referred) = target(self.root, json) {
            json["$ref"] = self
                .reference(referred, &target_name(json).unwrap_or("Answer".into()))
                .into();
        }
        match json {
            Value::Object(members) => {
                members.retain(|key, value| {
                    self.keeps_least_sizes
                        || !(matches!(&**key, "minItems" | "minProperties") && value.is_number())
                });
                members.values_mut().for_each(|inner| self.redirect(inner));
            }
            Value::Array(items) => items.iter_mut().for_each(|inner| self.redirect(inner)),
            _ => {}
        }
    }

    /// Compiles `schema`, which is made of the copies.
    pub fn finish(mut self, mut schema: Value) -> Option<Schema> {
        // A definition may refer to further ones.
        let mut written = 0;
        while let Some((json, name)) = self.definitions.get(written).cloned() {
            schema["$defs"][name] = self.keywords(json);
            written += 1;
        }
        if let Some(draft) = self.root.get("$schema") {
            schema["$schema"] = draft.clone();
        }
        Schema::new(schema).ok()
    }
}
