//! Schemas as people write and keep them.

use jsondrip::{ErrorKind, Extractor, Format, Mode, Schema, Scripted};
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
    (request.messages[0].text(), tool.schema)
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

#[test]
fn a_schema_is_found_in_each_providers_wrapper() {
    let order =
        json!({"type": "object", "properties": {"qty": {"type": "integer"}}, "required": ["qty"]});
    let function =
        json!({"name": "order", "description": "Orders.", "parameters": order, "strict": true});
    let format = json!({"type": "json_schema", "json_schema": {"name": "order", "schema": order}});
    for wrapped in [
        function.clone(),
        json!({"type": "function", "function": function}),
        json!([{"type": "function", "name": "order", "parameters": order}]),
        json!({"tools": [{"functionDeclarations": [function]}]}),
        json!({"name": "order", "input_schema": order, "cache_control": {"type": "ephemeral"}}),
        json!({"name": "order", "title": "Order", "inputSchema": order, "outputSchema": {"type": "string"}}),
        json!({"toolSpec": {"name": "order", "inputSchema": {"json": order}}}),
        json!({"response_format": format}),
        json!({"format": {"type": "json_schema", "name": "order", "schema": order}}),
        format,
    ] {
        let schema = Schema::new(wrapped.clone()).unwrap();
        assert_eq!(
            (schema.json(), schema.name()),
            (&order, Some("order")),
            "{wrapped}"
        );
    }
    let error = Schema::new(json!([function, function])).unwrap_err();
    assert_eq!(
        error.message(),
        "this is a list of 2 tools; give the one that is wanted"
    );
}

#[test]
fn other_dialects_mean_what_their_authors_meant() {
    let named = json!({"Size": {"type": "string", "enum": ["s"], "nullable": true}});
    for (schema, valid, invalid) in [
        (json!({"type": "integer", "nullable": true}), "null", "true"),
        (
            json!({"$ref": "#/components/schemas/Size", "components": {"schemas": named}}),
            "null",
            "true",
        ),
        (
            json!({"$ref": "#/$defs/n", "nullable": true, "$defs": {"n": {"type": "integer"}}}),
            "null",
            "true",
        ),
        (
            json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}),
            "0.5",
            "0",
        ),
        (
            json!({"type": "ARRAY", "items": {"type": "BOOLEAN"}, "maxItems": "1"}),
            "[true]",
            "[true, true]",
        ),
        (
            json!({"any_of": [{"type": "STRING", "max_length": 1}, {"type": "NULL"}]}),
            r#""a""#,
            r#""ab""#,
        ),
        (
            json!({"items": [{"type": "integer"}, {"type": "null"}], "additionalItems": false}),
            "[1, null]",
            "[1, null, 2]",
        ),
        (
            json!({"properties": {"nullable": {"const": {"type": "A"}}}}),
            r#"{"nullable": {"type": "A"}}"#,
            r#"{"nullable": 1}"#,
        ),
    ] {
        let reader = reader(schema.clone());
        assert_eq!(
            reader.read_str(valid).unwrap(),
            valid.parse::<Value>().unwrap(),
            "{schema}"
        );
        assert_eq!(
            reader.read_str(invalid).unwrap_err().kind(),
            ErrorKind::Invalid,
            "{schema}"
        );
    }
}

#[test]
fn a_schema_file_may_have_comments_and_trailing_commas() {
    let text = "// An order.\n{\"type\": \"string\", /* web */ \"pattern\": \"^http://a,]\",\n// The end.\n}";
    assert_eq!(
        text.parse::<Schema>().unwrap().json(),
        &json!({"type": "string", "pattern": "^http://a,]"})
    );
    let error = "{\n// a\n\"type\" 1}".parse::<Schema>().unwrap_err();
    assert!(error.message().contains("line 3"), "{error}");
}

#[test]
fn an_object_with_no_keyword_is_no_schema() {
    for json in [
        json!({"name": "string", "age": "integer"}),
        json!({"title": "Heat", "year": 1995}),
        json!({"propertys": {}}),
    ] {
        let error = Schema::new(json).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Usage && error.message().contains("not a keyword"),
            "{error}"
        );
    }
    for json in [
        json!({}),
        json!(true),
        json!({"title": "Anything", "x-team": "search"}),
    ] {
        assert_eq!(reader(json).read_str("[1, 2]").unwrap(), json!([1, 2]));
    }
}

#[test]
fn items_of_a_place_where_the_schema_has_no_list_are_an_error() {
    let schema = json!({"type": "object", "properties": {"rows": {"type": "array"}, "name": {"type": "string"}, "any": {}}});
    let first = |path| {
        let live = reader(schema.clone()).read_text(futures::stream::iter([
            r#"{"rows": [1], "any": {"a": [1]}}"#,
        ]));
        futures::executor::block_on_stream(live.items::<u8>(path))
            .next()
            .unwrap()
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        [first("/rows"), first("/any/a")],
        [Ok(jsondrip::Item::Ready(1)), Ok(jsondrip::Item::Ready(1))]
    );
    for path in ["/row", "/name", ""] {
        assert_eq!(
            first(path),
            Err(format!("the schema has no list at {path:?}"))
        );
    }
}

#[tokio::test]
async fn the_prompt_writes_a_shared_definition_once() {
    let level = |below: Value| json!({"type": "object", "properties": {"left": below, "right": below, "over": below}});
    let mut definitions = json!({"L5": {"type": "integer"}});
    for index in 0..5 {
        definitions[format!("L{index}")] =
            level(json!({"$ref": format!("#/$defs/L{}", index + 1)}));
    }
    let schema = json!({"$ref": "#/$defs/L0", "$defs": definitions});
    let (prompt, _) = asked(&schema).await;
    assert_eq!(prompt.matches(r#""left""#).count(), 5, "{prompt}");
    assert!(
        prompt.contains("\n- \"left\": optional, a value of type L1\n"),
        "{prompt}"
    );
    assert!(
        prompt.contains(
            "\nHere a value of type L4 is an object with the keys \"left\" (optional, integer), "
        ),
        "{prompt}"
    );
}
