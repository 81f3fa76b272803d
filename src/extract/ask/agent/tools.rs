//! Tools that are given as schemas.

use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, Schema};

/// The schema of a list of calls, each an object with the arguments under the tool's name.
pub(super) fn list_of_calls(tools: impl IntoIterator<Item = Schema>) -> Result<Schema, Error> {
    let (mut branches, mut definitions) = (Vec::new(), Map::new());
    for (index, tool) in tools.into_iter().enumerate() {
        let unnamed = || {
            Error::new(
                ErrorKind::Usage,
                format!(
                    "tool {} has no name: give its schema a title, or wrap it in a tool definition",
                    index + 1
                ),
            )
        };
        let (name, key) = (tool.name().ok_or_else(unnamed)?, format!("tool{index}"));
        let (mut arguments, place) = (tool.json().clone(), format!("#/$defs/{key}"));
        arguments.as_object_mut().into_iter().for_each(|keywords| {
            keywords.retain(|keyword, _| keyword != "$id" && keyword != "$schema")
        });
        move_references(&mut arguments, &place);
        definitions.insert(key, arguments);
        let mut branch = json!({"type": "object", "properties": {name: {"$ref": place}}, "required": [name], "additionalProperties": false});
        tool.description()
            .into_iter()
            .for_each(|description| branch["description"] = description.into());
        branches.push(branch);
    }
    if branches.is_empty() {
        return Err(Error::new(
            ErrorKind::Usage,
            "an agent needs at least one tool",
        ));
    }
    Schema::new(json!({"type": "array", "items": {"anyOf": branches}, "$defs": definitions}))
}

/// Makes the references of a schema hold when it stands at `place` in another.
fn move_references(schema: &mut Value, place: &str) {
    if let Some(pointer) = schema
        .get("$ref")
        .and_then(Value::as_str)
        .and_then(|target| target.strip_prefix('#'))
    {
        schema["$ref"] = format!("{place}{pointer}").into();
    }
    match schema {
        Value::Object(members) => members
            .values_mut()
            .for_each(|inner| move_references(inner, place)),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|inner| move_references(inner, place)),
        _ => {}
    }
}
