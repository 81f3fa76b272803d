#![no_main]

use jsondrip_fuzz::{generate, promises, split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rng, reply) = split(input);
    promises::cuts_change_nothing(&generate::chunks(&mut rng, reply));
});
