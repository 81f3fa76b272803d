#![no_main]

use jsondrip_fuzz::{promises, split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| promises::agrees_with_serde_json(split(input).1));
