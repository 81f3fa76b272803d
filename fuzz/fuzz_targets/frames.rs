//! Bedrock's binary frames. Random bytes never have the right checksums, so those are added here.

#![no_main]

use jsondrip_fuzz::{bodies, generate, promises, split};

const NAMES: [&str; 6] = [
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockDelta",
    "messageStop",
    "metadata",
    "throttlingException",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rng, payloads) = split(input);
    let mut body = Vec::new();
    for payload in payloads.split(|&byte| byte == b'\n') {
        let frame = match payload {
            // Headers and a length of any form.
            [0, headers, rest @ ..] => bodies::raw_frame(usize::from(*headers), rest),
            [1, rest @ ..] => rest.into(),
            [name, rest @ ..] => bodies::frame(
                &[
                    (":event-type", NAMES[usize::from(*name) % NAMES.len()]),
                    (":message-type", "event"),
                ],
                rest,
            ),
            [] => Vec::new(),
        };
        body.extend(frame);
    }
    promises::bodies_decode_alike(&generate::chunks(&mut rng, &body));
    jsondrip::Protocol::sniff(&body);
});
