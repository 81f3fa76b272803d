#![no_main]

use std::sync::LazyLock;

use jsondrip::{Options, Schema};
use jsondrip_fuzz::{generate, promises, schemas, split};

static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..200)
        .map(|_| Schema::new(schemas::schema(&mut rng)).unwrap())
        .collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rng, reply) = split(input);
    let schema = generate::pick(&mut rng, &SCHEMAS);
    // Half of the replies are made to fit their schema, with the input as the seed.
    let made = rng.bool().then(|| {
        rng.seed(
            reply
                .iter()
                .fold(0, |seed: u64, &byte| seed.rotate_left(7) ^ u64::from(byte)),
        );
        let instance = schemas::instance(&mut rng, schema.json(), true);
        generate::written(&mut rng, &instance, &[])
    });
    let reply = made.as_ref().map_or(reply, String::as_bytes);
    let may_run_away =
        reply.len() > 1000 || reply.iter().filter(|&&byte| byte == b':').count() > 16;
    if !may_run_away {
        let options = Options::new().strict(rng.u8(..8) == 0);
        promises::watching_raises_no_false_alarm(
            &schema,
            options,
            &generate::chunks(&mut rng, reply),
        );
    }
});
