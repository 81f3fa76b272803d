//! Working out a schema's shapes.

use hashbrown::HashMap;
use jsonschema::Draft;
use serde_json::{Map, Value};

use super::exact::{Exact, Remainder};
use super::refs;
use super::shape::{ANY, Branch, Extra, ObjectUnion, Property, ShapeId, Types, ValueShape};
use super::spelling::{Index, Spelling};
use crate::value::{Kind, pointer};

/// Past any of these, a part of the schema is treated as allowing anything.
const MAX_BRANCHES: usize = 1024;
const MAX_STEPS: usize = 200_000;
const MAX_CHAIN: usize = 64;

/// The shapes of a schema, with the root's first after [`ANY`], and the JSON Pointers that they cite.
pub(super) fn outline(
    schema: &Value,
    draft: Draft,
    add_aliases: impl FnOnce(&mut [ValueShape]),
) -> (Vec<ValueShape>, Vec<String>) {
    let mut outliner = Outliner {
        draft,
        locations: vec![(String::new(), schema)],
        location_ids: HashMap::from([(String::new(), 0)]),
        wanted: vec![Vec::new(), vec![0]],
        shape_ids: HashMap::from([(Vec::new(), ANY), (vec![0], 1)]),
        steps: if refs::is_dynamic(schema) {
            MAX_STEPS
        } else {
            0
        },
    };
    let mut shapes = Vec::new();
    while let Some(sources) = outliner.wanted.get(shapes.len()).cloned() {
        shapes.push(outliner.shape(sources));
    }
    add_aliases(&mut shapes);
    for id in 0..shapes.len() {
        shapes[id].union = object_union(&shapes, &shapes[id]);
        shapes[id].exact = Exact::of(&shapes, &shapes[id]);
    }
    (
        shapes,
        outliner
            .locations
            .into_iter()
            .map(|(pointer, _)| pointer)
            .collect(),
    )
}

fn object_union(shapes: &[ValueShape], shape: &ValueShape) -> Option<ObjectUnion> {
    let objects = || {
        shape
            .branches
            .iter()
            .enumerate()
            .filter(|(_, branch)| branch.types.has(Kind::Object))
    };
    let (_, second) = objects().nth(1)?;
    let member = |branch: &Branch, key: &str| &shapes[branch.member(key) as usize];
    let mut keys = second.properties.iter().map(|property| &property.name);
    let tag = keys
        .find(|key| objects().all(|(_, branch)| member(branch, key).is_only_names()))
        .map(|key| {
            let names = objects().flat_map(|(index, branch)| {
                member(branch, key)
                    .names
                    .iter()
                    .map(move |(_, spelling)| (spelling, index))
            });
            (key.clone(), Index::new(names))
        });
    let keys = objects().flat_map(|(index, branch)| {
        branch
            .properties
            .iter()
            .flat_map(|property| &property.spellings)
            .map(move |spelling| (spelling, index))
    });
    Some(ObjectUnion {
        by_key: Index::new(keys),
        lenient: objects()
            .filter(|(_, branch)| branch.required == 0)
            .map(|(index, _)| index)
            .collect(),
        tag,
    })
}

/// The subschemas whose own keywords all apply on one branch.
#[derive(Clone, Default)]
struct Parts {
    locations: Vec<usize>,
    /// Something that also applies was left out.
    incomplete: bool,
}

struct Outliner<'a> {
    draft: Draft,
    locations: Vec<(String, &'a Value)>,
    location_ids: HashMap<String, usize>,
    /// The sources of each shape, built or still to build.
    wanted: Vec<Vec<usize>>,
    shape_ids: HashMap<Vec<usize>, ShapeId>,
    steps: usize,
}

impl<'a> Outliner<'a> {
    fn locate(&mut self, pointer: String) -> Option<usize> {
        let value = self.locations[0].1.pointer(&pointer)?;
        Some(self.location_of(pointer, value))
    }

    fn location_of(&mut self, pointer: String, value: &'a Value) -> usize {
        *self
            .location_ids
            .entry(pointer)
            .or_insert_with_key(|pointer| {
                self.locations.push((pointer.clone(), value));
                self.locations.len() - 1
            })
    }

    fn below(&mut self, location: usize, keys: &[&str]) -> Option<usize> {
        let (pointer, above) = &self.locations[location];
        let value = keys.iter().try_fold(*above, |value, key| match value {
            Value::Array(items) => items.get(pointer::index(key)?),
            _ => value.get(key),
        })?;
        let mut pointer = pointer.clone();
        keys.iter()
            .for_each(|key| pointer::push_key(&mut pointer, key));
        Some(self.location_of(pointer, value))
    }

    fn shape_id(&mut self, mut sources: Vec<usize>) -> ShapeId {
        sources.retain(|&source| !super::allows_anything(self.locations[source].1));
        sources.sort_unstable();
        sources.dedup();
        *self.shape_ids.entry(sources).or_insert_with_key(|sources| {
            self.wanted.push(sources.clone());
            (self.wanted.len() - 1) as ShapeId
        })
    }

    fn shape(&mut self, sources: Vec<usize>) -> ValueShape {
        let mut ways = vec![Parts::default()];
        for &source in &sources {
            let more = self.expand(source, &mut Vec::new());
            ways = self.cross(ways, more);
        }
        let branches: Vec<Branch> = ways.iter().map(|parts| self.branch(parts)).collect();
        let mut shape = ValueShape {
            sources,
            ..ValueShape::default()
        };
        for branch in &branches {
            shape.types = shape.types.or(branch.types);
            for name in branch.members.iter().flatten().filter_map(Value::as_str) {
                shape.names.push((name.into(), Spelling::of(name)));
            }
            if branch.members.is_none() {
                shape.open_types = shape.open_types.or(branch.types);
                let free = [Kind::Null, Kind::Bool, Kind::Number, Kind::String].into_iter();
                for kind in
                    free.filter(|&kind| branch.types.has(kind) && !branch.restricted.has(kind))
                {
                    let fraction = if kind == Kind::Number {
                        branch.types.and(Types::FRACTION)
                    } else {
                        Types::NONE
                    };
                    shape.free_types = shape.free_types.or(Types::of(kind)).or(fraction);
                }
                if branch.types.has(Kind::String) {
                    shape.max_length = shape.max_length.max(branch.max_length);
                }
            }
        }
        let names_scalars = |branch: &Branch| {
            branch.types != Types::ALL
                && (branch.types.has(Kind::Number) || branch.types.has(Kind::Bool))
        };
        shape.rereads_strings =
            !shape.free_types.has(Kind::String) && branches.iter().any(names_scalars);
        let is_record = |branch: &Branch| {
            !branch.properties.is_empty() && !matches!(branch.extra, Extra::Data(_))
        };
        let mut objects = branches
            .iter()
            .filter(|branch| branch.types.has(Kind::Object));
        shape.is_record = shape.types.has(Kind::Object) && objects.all(is_record);
        shape.names.sort_by(|a, b| a.0.cmp(&b.0));
        shape.names.dedup_by(|a, b| a.0 == b.0);
        ValueShape { branches, ..shape }
    }

    /// Every way of satisfying both.
    fn cross(&mut self, left: Vec<Parts>, right: Vec<Parts>) -> Vec<Parts> {
        if left.len() * right.len() > MAX_BRANCHES || self.steps >= MAX_STEPS {
            return left
                .into_iter()
                .map(|parts| Parts {
                    incomplete: true,
                    ..parts
                })
                .collect();
        }
        let pairs = left
            .iter()
            .flat_map(|left| right.iter().map(move |right| (left, right)));
        let merge = |(left, right): (&Parts, &Parts)| {
            self.steps += left.locations.len() + right.locations.len();
            Parts {
                locations: [&left.locations[..], &right.locations].concat(),
                incomplete: left.incomplete || right.incomplete,
            }
        };
        pairs.map(merge).collect()
    }

    /// The ways through the unions and references at `location`. `chain` led here without a step into the value.
    fn expand(&mut self, location: usize, chain: &mut Vec<usize>) -> Vec<Parts> {
        let unknown = || {
            vec![Parts {
                locations: Vec::new(),
                incomplete: true,
            }]
        };
        let schema = self.locations[location].1;
        self.steps += 1;
        if self.steps >= MAX_STEPS || chain.len() >= MAX_CHAIN || chain.contains(&location) {
            return unknown();
        }
        let Some(keywords) = schema.as_object() else {
            return if schema == false {
                Vec::new()
            } else {
                vec![Parts::default()]
            };
        };
        chain.push(location);
        let mut ways = vec![Parts {
            locations: vec![location],
            incomplete: false,
        }];
        let reference = keywords.get("$ref").and_then(Value::as_str);
        let ignores_siblings = reference.is_some()
            && matches!(self.draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7);
        if reference.is_some() {
            let target =
                refs::target_pointer(schema).and_then(|pointer| self.locate(pointer.into()));
            let target = target.map_or_else(unknown, |target| self.expand(target, chain));
            ways = if ignores_siblings {
                target
            } else {
                self.cross(ways, target)
            };
        }
        for keyword in ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .filter(|_| !ignores_siblings)
        {
            let Some(list) = keywords.get(keyword).and_then(Value::as_array) else {
                continue;
            };
            let mut options = Vec::new();
            for index in 0..list.len() {
                let part = self.below(location, &[keyword, &index.to_string()]);
                let part = part.map_or_else(unknown, |part| self.expand(part, chain));
                if keyword == "allOf" {
                    ways = self.cross(ways, part)
                } else {
                    options.extend(part)
                }
            }
            if keyword != "allOf" {
                ways = self.cross(ways, options);
            }
        }
        chain.pop();
        ways
    }

    fn branch(&mut self, parts: &Parts) -> Branch {
        let schemas: Vec<(usize, &'a Value)> = parts
            .locations
            .iter()
            .map(|&at| (at, self.locations[at].1))
            .collect();
        // A schema has few keywords, so comparing them costs less than hashing each name that is looked for.
        let keywords = schemas
            .iter()
            .filter_map(|(_, schema)| schema.as_object())
            .flatten();
        let all = |wanted: &'static str| {
            keywords
                .clone()
                .filter_map(move |(keyword, value)| (keyword == wanted).then_some(value))
        };
        let least = |keyword| {
            all(keyword)
                .filter_map(Value::as_f64)
                .map(|limit| limit as usize)
                .min()
                .unwrap_or(usize::MAX)
        };

        let mut types = all("type").map(Types::listed).fold(Types::ALL, Types::and);
        let constants = all("const")
            .filter(|_| self.draft != Draft::Draft4)
            .map(std::slice::from_ref);
        let members = all("enum")
            .filter_map(Value::as_array)
            .map(Vec::as_slice)
            .chain(constants)
            .min_by_key(|list| list.len());
        if let Some(members) = members {
            types = types.and(members.iter().map(type_of).fold(Types::NONE, Types::or));
        }
        let unseen = if parts.incomplete {
            Types::ALL
        } else {
            Types::NONE
        };
        let remainder = Remainder::of(keywords.clone(), parts.incomplete);
        let restricted = keywords
            .clone()
            .map(|(keyword, value)| restricts(keyword, value))
            .fold(unseen, Types::or);

        let properties = self.properties(&schemas);
        let mut by_name: Vec<usize> = (0..properties.len()).collect();
        by_name.sort_by_key(|&index| &properties[index].name);
        let required = properties
            .iter()
            .take(64)
            .enumerate()
            .map(|(bit, property)| u64::from(property.required) << bit)
            .sum();
        let (prefix, items) = self.items(&schemas);
        Branch {
            types,
            members: members.map(<[Value]>::to_vec),
            extra: self.extra(&schemas, parts.incomplete),
            properties,
            by_name,
            required,
            prefix,
            items,
            max_length: least("maxLength"),
            max_items: least("maxItems"),
            max_properties: least("maxProperties"),
            format: all("format").find_map(Value::as_str).map(str::to_owned),
            is_decimal: types != Types::ALL
                && types.has(Kind::String)
                && types.overlaps(Types::FRACTION)
                && all("pattern").next().is_some(),
            restricted,
            remainder,
        }
    }

    /// The subschema that one part gives to keys it does not declare, unless patterns may take them.
    fn additional(&mut self, (location, schema): (usize, &Value)) -> Option<usize> {
        schema
            .get("patternProperties")
            .is_none()
            .then(|| self.below(location, &["additionalProperties"]))?
    }

    fn properties(&mut self, schemas: &[(usize, &'a Value)]) -> Vec<Property> {
        let declared = schemas
            .iter()
            .filter_map(|(_, schema)| schema.get("properties")?.as_object())
            .flat_map(Map::keys);
        let required = schemas
            .iter()
            .filter_map(|(_, schema)| schema.get("required")?.as_array())
            .flatten();
        let required: Vec<&str> = required.filter_map(Value::as_str).collect();
        let is_required: std::collections::HashSet<&str> = required.iter().copied().collect();
        let mut seen = std::collections::HashSet::new();
        let names = declared
            .map(String::as_str)
            .chain(required)
            .filter(|&name| seen.insert(name));
        let property = |name: &str| {
            self.steps += schemas.len();
            let sources = schemas.iter().filter_map(|&part| {
                self.below(part.0, &["properties", name])
                    .or_else(|| self.additional(part))
            });
            let sources = sources.collect();
            Property {
                name: name.into(),
                spellings: vec![Spelling::of(name)],
                shape: self.shape_id(sources),
                required: is_required.contains(name),
            }
        };
        names.map(property).collect()
    }

    fn extra(&mut self, schemas: &[(usize, &'a Value)], incomplete: bool) -> Extra {
        let sources: Vec<usize> = schemas
            .iter()
            .filter_map(|&part| self.additional(part))
            .collect();
        let describes_more = |(_, schema): &(usize, &Value)| {
            [
                "patternProperties",
                "additionalProperties",
                "unevaluatedProperties",
            ]
            .iter()
            .any(|keyword| {
                schema
                    .get(keyword)
                    .is_some_and(|inner| !super::allows_anything(inner) && inner != false)
            })
        };
        if sources
            .iter()
            .any(|&source| self.locations[source].1 == false)
        {
            Extra::Forbidden
        } else if incomplete || schemas.iter().any(describes_more) {
            Extra::Data(self.shape_id(sources))
        } else {
            Extra::Ignored
        }
    }

    fn items(&mut self, schemas: &[(usize, &'a Value)]) -> (Vec<ShapeId>, ShapeId) {
        let draft = self.draft;
        // The keyword for a part's first items and how many they are, then the one for the rest.
        let keywords = |schema: &Value| match (schema.get("items"), schema.get("prefixItems")) {
            (Some(Value::Array(first)), _) => ("items", first.len(), "additionalItems"),
            (_, Some(Value::Array(first))) if draft == Draft::Draft202012 => {
                ("prefixItems", first.len(), "items")
            }
            _ => ("", 0, "items"),
        };
        let mut at_index = |index: usize| {
            let sources = schemas
                .iter()
                .filter_map(|&(location, schema)| match keywords(schema) {
                    (first, count, _) if index < count => {
                        self.below(location, &[first, &index.to_string()])
                    }
                    (_, _, rest) => self.below(location, &[rest]),
                });
            let sources = sources.collect();
            self.shape_id(sources)
        };
        let count = schemas
            .iter()
            .map(|(_, schema)| keywords(schema).1)
            .max()
            .unwrap_or(0);
        ((0..count).map(&mut at_index).collect(), at_index(count))
    }
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => Types::of(Kind::Null),
        Value::Bool(_) => Types::of(Kind::Bool),
        Value::Number(number) if number.is_f64() => Types::of(Kind::Number).or(Types::FRACTION),
        Value::Number(_) => Types::of(Kind::Number),
        Value::String(_) => Types::of(Kind::String),
        Value::Array(_) => Types::of(Kind::Array),
        Value::Object(_) => Types::of(Kind::Object),
    }
}

/// The types whose finished values need jsonschema's judgement because of this keyword.
fn restricts(keyword: &str, value: &Value) -> Types {
    match keyword {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            Types::of(Kind::Number)
        }
        "minLength" | "maxLength" | "pattern" | "format" => Types::of(Kind::String),
        "minItems" | "contains" | "unevaluatedItems" => Types::of(Kind::Array),
        "uniqueItems" if value == true => Types::of(Kind::Array),
        "minProperties"
        | "propertyNames"
        | "patternProperties"
        | "unevaluatedProperties"
        | "dependentRequired"
        | "dependentSchemas"
        | "dependencies" => Types::of(Kind::Object),
        "not" | "if" | "enum" | "const" => Types::ALL,
        _ => Types::NONE,
    }
}
