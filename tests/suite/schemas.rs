//! Schemas as people write and keep them.

use jsondrip::{Extractor, Format, Mode, Schema, Scripted};
use serde_json::{Value, json};

use crate::reader;

/// The prompt and the schema that a model is given in native mode.
async fn asked(schema: &Value) -> (String, Value) {
    let model = Scripted::new(["{}"]);
    let extractor =
        Extractor::<Value>::with_schema(model.clone(), Schema::new(schema.clone()).unwrap());
    let _ = extractor.mode(Mode::Native).attempts(1).ask("Go").await;
    let request = model.requests().remove(0);
    let Format::Schema(tool) = request.format else {
        panic!("{request:?}")
    };
    (request.messages[0].text.clone(), tool.schema)
}

#[tokio::test]
async fn every_form_of_reference_is_followed_by_coercion_the_prompt_and_the_provider() {
    let size = json!({"type": "object", "properties": {"cm": {"type": "integer"}}});
    let anchored = json!({"$anchor": "size", "type": "object", "properties": size["properties"]});
    let scoped = json!({"$id": "https://example.com/size", "$ref": "#/$defs/inner", "$defs": {"inner": size}});
    for (reference, name, definition) in [
        ("#/$defs/Gr%C3%B6%C3%9Fe", "Größe", &size),
        ("#/$defs/Order%20line", "Order line", &size),
        ("#/$defs/a~1b", "a/b", &size),
        ("#size", "any", &anchored),
        ("https://example.com/size", "any", &scoped),
    ] {
        let schema = json!({"type": "object", "properties": {"size": {"$ref": reference}}, "$defs": {name: definition}});
        let value = reader(schema.clone()).read_str(r#"{"size": {"cm": "1"}}"#);
        assert_eq!(value.unwrap(), json!({"size": {"cm": 1}}), "{reference}");
        let (prompt, sent) = asked(&schema).await;
        assert!(prompt.contains(r#""cm" (optional, integer)"#), "{prompt}");
        assert!(
            !jsonschema::is_valid(&sent, &json!({"size": {"cm": "x"}})),
            "{sent}"
        );
    }
}
