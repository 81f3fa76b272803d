//! Offering an enum's variants as separate functions.

use serde_json::{Map, Value, json};

use crate::extract::packing::Variant;
use crate::provider::rewrite::{identifier, merged};

/// One variant as a function, before its schema is rewritten for a provider.
pub(super) struct Offer {
    pub name: String,
    pub description: Option<String>,
    pub parameters: Value,
    pub variant: Variant,
}

/// A function for each variant of the tagged enum at `schema`, or `None` if it is no such enum.
pub(super) fn variants(root: &Value, schema: &Value) -> Option<Vec<Offer>> {
    let mut offers = Vec::new();
    for branch in merged(root, schema, 0).get("anyOf")?.as_array()? {
        offers.extend(of_branch(root, merged(root, branch, 0))?);
    }
    let mut names: Vec<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
    names.sort_unstable();
    let are_distinct = names.windows(2).all(|pair| pair[0] != pair[1]);
    let has_arguments = offers
        .iter()
        .any(|offer| !matches!(offer.variant, Variant::Unit(_)));
    (are_distinct && has_arguments).then_some(offers)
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
    let tag = properties
        .values()
        .find_map(|property| constants(property.as_object()?).filter(|names| names.len() == 1));
    let is_closed = branch
        .get("additionalProperties")
        .is_some_and(|extra| extra == false);
    Some(vec![match (tag, properties.iter().next()) {
        (Some(tag), _) => offer(tag[0], branch.clone().into(), Variant::Whole),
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
