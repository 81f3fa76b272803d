//! The promises, over generated input.

use jsondrip::{ErrorKind, Options, Schema};
use serde_json::{Value, json};

use crate::for_seeds;
use crate::support::generate::{Damage, chunks, container, pick, rough_reply, value, written};
use crate::support::promises::{self, parse};
use crate::support::schemas;

#[test]
fn where_chunks_fall_changes_nothing() {
    for_seeds(3000, |rng| {
        let reply = rough_reply(rng);
        promises::cuts_change_nothing(&chunks(rng, &reply));
    });
}

#[test]
fn valid_json_means_what_serde_json_says() {
    for_seeds(3000, |rng| {
        let value = value(rng, 3);
        let text = written(rng, &value, &[]);
        let document = parse(Options::new(), &chunks(rng, text.as_bytes())).unwrap();
        assert_eq!(document.deserialize::<Value>().unwrap(), value);
        assert_eq!(serde_json::to_string(&document).unwrap(), value.to_string());
        promises::agrees_with_serde_json(text.as_bytes());
        promises::agrees_with_serde_json(&rough_reply(rng));
    });
}

#[test]
fn partials_only_grow_and_patches_rebuild_them() {
    let any = Schema::new(json!(true)).unwrap();
    for_seeds(600, |rng| {
        let reply = rough_reply(rng);
        promises::partials_only_grow(&any, &chunks(rng, &reply));
    });
}

#[test]
fn coercion_keeps_the_promises_of_partials_and_items() {
    for_seeds(400, |rng| {
        let mut json = schemas::schema(rng);
        let path = pick(rng, &["", "/tags"]);
        let list = json!({"type": "array", "items": {"$ref": "#/$defs/node"}});
        json = if path.is_empty() {
            json!({"$defs": json["$defs"], "type": "array", "items": list["items"]})
        } else {
            json!({"$defs": json["$defs"], "type": "object", "properties": {"tags": list}})
        };
        let schema = Schema::new(json).unwrap();
        for _ in 0..4 {
            let instance = schemas::instance(rng, schema.json(), true);
            let reply = written(rng, &instance, &[]);
            let chunks = chunks(rng, reply.as_bytes());
            promises::partials_only_grow(&schema, &chunks);
            promises::items_add_up(&schema, path, &chunks);
        }
    });
}

/// An object, or a list that cannot be taken for prose.
fn document(rng: &mut fastrand::Rng) -> Value {
    let inner = container(rng, 2);
    if rng.bool() {
        json!({"key_0": inner, "key_1": value(rng, 1)})
    } else {
        json!(["first", inner])
    }
}

#[test]
fn a_damaged_document_gives_the_original_or_a_refusal() {
    let (mut tried, mut recovered) = (0, 0);
    for_seeds(6000, |rng| {
        let mixed = Damage::ALL
            .into_iter()
            .filter(|_| rng.u8(..3) == 0)
            .collect();
        let damage = if rng.bool() {
            vec![pick(rng, &Damage::ALL)]
        } else {
            mixed
        };
        let original = document(rng);
        let reply = written(rng, &original, &damage);
        tried += 1;
        if let Ok(document) = parse(Options::new(), &[reply.as_bytes()]) {
            assert_eq!(
                document.deserialize::<Value>().unwrap(),
                original,
                "{reply}"
            );
            recovered += 1;
        }
    });
    assert!(
        recovered * 100 > tried * 95,
        "only {recovered} of {tried} were recovered"
    );
}

#[test]
fn no_proper_prefix_of_a_container_is_accepted() {
    for_seeds(300, |rng| {
        let damage: Vec<Damage> = Damage::ALL[3..]
            .iter()
            .copied()
            .filter(|_| rng.u8(..6) == 0)
            .collect();
        let original = if rng.bool() {
            document(rng)
        } else {
            container(rng, 2)
        };
        let reply = written(rng, &original, &damage);
        for end in (1..reply.len()).step_by(1 + reply.len() / 300) {
            let prefix = &reply.as_bytes()[..end];
            let outcome = parse(Options::new(), &[prefix]).map(|document| document.to_string());
            assert!(
                outcome.is_err(),
                "{outcome:?} from {}",
                String::from_utf8_lossy(prefix)
            );
            if damage.is_empty() {
                assert_eq!(
                    outcome.unwrap_err().kind(),
                    ErrorKind::Truncated,
                    "{}",
                    String::from_utf8_lossy(prefix)
                );
            }
        }
    });
}

/// Strict mode has no coercion, so its verdict is the short way's or else jsonschema's.
#[test]
fn the_short_way_to_accept_agrees_with_jsonschema() {
    let mut verdicts = [0; 2];
    for_seeds(1000, |rng| {
        let schema = Schema::new(schemas::schema(rng)).unwrap();
        let oracle = jsonschema::validator_for(schema.json()).unwrap();
        let reader = jsondrip::Reader::<Value>::with_schema(schema.clone())
            .options(Options::new().strict(true));
        for is_sloppy in [false, false, false, true, true] {
            let instance = schemas::instance(rng, schema.json(), is_sloppy);
            let is_valid = oracle.is_valid(&instance);
            assert_eq!(
                reader.read_str(&instance.to_string()).is_ok(),
                is_valid,
                "{instance} {schema:?}"
            );
            verdicts[usize::from(is_valid)] += 1;
        }
    });
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}
