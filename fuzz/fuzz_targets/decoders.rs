#![no_main]

use eventsource_stream::Eventsource;
use futures::executor::block_on_stream;
use jsondrip_fuzz::{generate, promises, split};

/// The oracle panics on a byte-order mark, and knows nothing of the bare JSON and `error:` lines that providers send.
fn is_standard(body: &str) -> bool {
    let is_field = |line: &str| {
        line.is_empty()
            || ["data", "event:", "id:", ":"]
                .iter()
                .any(|name| line.starts_with(name))
    };
    body.split(['\n', '\r']).all(is_field)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rng, body) = split(input);
    let chunks = generate::chunks(&mut rng, body);
    promises::bodies_decode_alike(&chunks);
    jsondrip::Protocol::sniff(body);
    if let Some(body) = str::from_utf8(body).ok().filter(|body| is_standard(body)) {
        // The oracle drops an event that has no blank line after it.
        let oracle = futures::stream::iter([Ok::<_, ()>(format!("{body}\n\n\n"))]).eventsource();
        let expected: Vec<Vec<u8>> = block_on_stream(oracle)
            .map(|event| event.unwrap().data.into())
            .collect();
        assert_eq!(jsondrip::__framed_events(chunks), expected);
    }
});
