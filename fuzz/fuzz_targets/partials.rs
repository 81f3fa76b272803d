#![no_main]

use std::sync::LazyLock;

use jsondrip::Schema;
use jsondrip_fuzz::{generate, promises, split};
use serde_json::json;

static SCHEMAS: LazyLock<[Schema; 3]> = LazyLock::new(|| {
    let item = json!({"type": ["object", "integer"], "properties": {"a": {"type": "integer"}}});
    [
        json!(true),
        json!({"type": "array", "items": item}),
        json!({"type": "string"}),
    ]
    .map(|json| Schema::new(json).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rng, reply) = split(input);
    let (schema, chunks) = (
        generate::pick(&mut rng, &*SCHEMAS),
        generate::chunks(&mut rng, reply),
    );
    promises::partials_only_grow(&schema, &chunks);
    promises::items_add_up(&schema, generate::pick(&mut rng, &["", "/a"]), &chunks);
});
