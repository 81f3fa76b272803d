//! Offering an enum's variants as separate functions.

use serde_json::{Map, Value, json};

use crate::extract::packing::Variant;
use crate::provider::rewrite::{identifier, merged};
use crate::schema::refs::target_name;

/// One variant as a function, before its schema is rewritten for a provider.
pub(super) struct Offer {
    pub name: String,
    pub description: Option<String>,
    pub parameters: Value,
    pub variant: Variant,
}

/// A function for each variant of the tagged enum at `schema`, or `None` if it is no such enum.
pub(super) fn variants(root: &Value, schema: &Value) -> Option<Vec<Offer>> {
    let offers = of_branches(root, merged(root, schema, 0).get("anyOf")?.as_array()?)?;
    let has_arguments = offers
        .iter()
        .any(|offer| !matches!(offer.variant, Variant::Unit(_)));
    has_arguments.then_some(offers)
}

/// An agent's tools, from the schema of a list of its calls: one for each variant of a tagged enum, or one for a struct.
pub(super) fn tools(root: &Value) -> Option<Vec<Offer>> {
    let call = root.get("items")?;
    let mut only = merged(root, call, 0);
    match only.get("anyOf").and_then(Value::as_array) {
        // With no tag, a call of one function could be read as another.
        Some(branches) => of_branches(root, branches).filter(|offers| {
            offers
                .iter()
                .all(|offer| !matches!(offer.variant, Variant::Whole))
        }),
        None => {
            only.entry("title")
                .or_insert_with(|| target_name(call).into());
            of_branch(root, only)
        }
    }
}

/// `None` unless each has a name of its own.
fn of_branches(root: &Value, branches: &[Value]) -> Option<Vec<Offer>> {
    let mut offers = Vec::new();
    for branch in branches {
        offers.extend(of_branch(root, merged(root, branch, 0))?);
    }
    let mut names: Vec<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
    names.sort_unstable();
    let are_distinct = names.array_windows().all(|[a, b]| a != b);
    are_distinct.then_some(offers)
}

fn of_branch(root: &Value, branch: Map<String, Value>) -> Option<Vec<Offer>> {
    let offer = |name: &str, parameters: Value, variant| {
        let description = branch
            .get("description")
            .or(merged(root, &parameters, 0).get("description"))
            .and_then(Value::as_str)
            .map(str::to_owned);
        Offer {
            name: identifier(name, "answer"),
            description,
            parameters,
            variant,
        }
    };
    if let Some(names) = constants(&branch) {
        let no_arguments =
            json!({"type": "object", "properties": {}, "additionalProperties": false});
        return Some(
            names
                .into_iter()
                .map(|name| offer(name, no_arguments.clone(), Variant::Unit(name.into())))
                .collect(),
        );
    }
    let properties = branch.get("properties")?.as_object()?;
    let tag =
        properties.iter().find_map(
            |(key, property)| match constants(property.as_object()?)?[..] {
                [name] => Some((key, name)),
                _ => None,
            },
        );
    let is_closed = branch
        .get("additionalProperties")
        .is_some_and(|extra| extra == false);
    Some(vec![match (tag, properties.iter().next()) {
        (Some((key, name)), _) => offer(
            name,
            branch.clone().into(),
            Variant::Tagged(key.clone(), name.into()),
        ),
        (None, Some((key, content))) if properties.len() == 1 && is_closed => {
            offer(key, content.clone(), Variant::Keyed(key.clone()))
        }
        _ => offer(
            branch.get("title")?.as_str()?,
            branch.clone().into(),
            Variant::Whole,
        ),
    }])
}

/// The strings that a schema allows, if it lists them.
fn constants(schema: &Map<String, Value>) -> Option<Vec<&str>> {
    let members = schema
        .get("const")
        .map(std::slice::from_ref)
        .or_else(|| Some(schema.get("enum")?.as_array()?))?;
    members.iter().map(Value::as_str).collect()
}
