//! Every interface beside its peer, in one run. `cargo bench --bench speed [-- FILTER]` ends with a table of ratios.

#[path = "../../tests/support/awkward.rs"]
mod awkward;
mod bodies;
mod command;
mod documents;
#[allow(dead_code)]
#[path = "../../tests/support/bodies.rs"]
mod events;
mod large;
mod peers;
mod plot;
mod tables;
mod timing;
#[path = "../../tests/support/unions.rs"]
mod unions;

use std::hint::black_box;

use bytes::Bytes;
use futures::executor::block_on;
use futures::{Stream, StreamExt, stream};
use jsondrip::{Extractor, Mode, Options, Parser, Partial, Protocol, Provider, Snapshot};
use serde_json::Value;

use crate::bodies::{Pipeline, body};
use crate::documents::{
    Record, Records, SHAPES, SIZES, Sample, fenced, flat, recorded, records, samples,
};
use crate::timing::{Contender, Per, Suite};

/// Pushes each token, and holds its snapshot until the next one has been taken.
#[inline]
fn follow<T>(samples: &[Sample], options: Options, mut read: impl FnMut(&Partial<T>, &Partial<T>)) {
    for sample in samples {
        let (mut parser, mut held) = (Parser::with_options(options), Partial::default());
        for token in sample.tokens() {
            parser.push(token).unwrap();
            let partial = Partial::new(parser.snapshot());
            read(&partial, &held);
            held = partial;
            black_box(&held);
        }
        assert!(held.is_done());
    }
}

fn hold(samples: &[Sample]) {
    follow::<()>(samples, Options::new(), |_, _| {});
}

fn drain(stream: impl Stream) {
    block_on(stream.for_each(|item| {
        black_box(item);
        std::future::ready(())
    }));
}

fn against_streaming_peers(
    suite: &mut Suite,
    path: &str,
    input: &str,
    samples: &[Sample],
    ours: &mut dyn FnMut(),
) {
    let (mut first, mut second) = (
        || peers::json_stream_parser(samples),
        || peers::jsonmodem(samples),
    );
    let mut peers: Vec<Contender<'_>> = vec![
        ("json-stream-parser", &mut first),
        ("jsonmodem", &mut second),
    ];
    // jsonmodem is quadratic in the length of a string, and takes 20 s for one of 2 MB.
    peers.truncate(if ["flat 2 MB", "code 2 MB"].contains(&input) {
        1
    } else {
        2
    });
    suite.race(path, input, Per::token(samples), ours, &mut peers);
}

fn each<T>(samples: &[Sample], read: impl Fn(&str) -> T) {
    samples
        .iter()
        .for_each(|sample| drop(black_box(read(&sample.text))));
}

fn whole(text: &str) -> jsondrip::Document {
    let mut parser = Parser::new();
    parser.push(text).unwrap();
    parser.finish().unwrap()
}

fn parser(suite: &mut Suite) {
    for (shape, generate) in SHAPES {
        for (label, size) in SIZES {
            let (samples, input) = (samples(generate, size), format!("{shape} {label}"));
            against_streaming_peers(suite, "token", &input, &samples, &mut || hold(&samples));
            let mut sonic = || {
                each(&samples, |text| {
                    sonic_rs::from_str::<sonic_rs::Value>(text).unwrap()
                })
            };
            suite.race(
                "whole",
                &input,
                Per::byte(&samples),
                &mut || each(&samples, whole),
                &mut [("sonic-rs", &mut sonic)],
            );
        }
    }
    let real = recorded();
    against_streaming_peers(suite, "token", "real tokens", &real, &mut || hold(&real));
    for (label, size) in SIZES {
        let samples = samples(fenced, size);
        let mut llm_json = || {
            each(&samples, |text| {
                llm_json::loads(text, &Default::default()).unwrap()
            })
        };
        suite.race(
            "fenced",
            &format!("records {label}"),
            Per::byte(&samples),
            &mut || each(&samples, whole),
            &mut [("llm_json", &mut llm_json)],
        );
    }
}

fn live_values(suite: &mut Suite) {
    for (label, size) in SIZES {
        let (samples, input) = (samples(records, size), format!("records {label}"));
        let per = Per::token(&samples);
        let mut strict = || follow::<()>(&samples, Options::new().strict(true), |_, _| {});
        suite.race(
            "tolerance",
            &input,
            per,
            &mut || hold(&samples),
            &mut [("our strict mode", &mut strict)],
        );

        let tip = |partial: &Partial<Records>, _: &Partial<Records>| {
            black_box(
                partial
                    .view()
                    .records()
                    .and_then(|records| records.last())
                    .and_then(|record| record.summary()),
            );
        };
        against_streaming_peers(suite, "view", &input, &samples, &mut || {
            follow(&samples, Options::new(), tip)
        });
        let patches = |partial: &Partial<Records>, held: &Partial<Records>| {
            drop(black_box(partial.patches_since(held)))
        };
        against_streaming_peers(suite, "patches", &input, &samples, &mut || {
            follow(&samples, Options::new(), patches)
        });

        let watched = |sample| jsondrip::from_text::<Records>(stream::iter(Sample::tokens(sample)));
        let mut items = || {
            samples
                .iter()
                .for_each(|sample| drain(watched(sample).items::<Record>("/records")))
        };
        against_streaming_peers(suite, "items", &input, &samples, &mut items);
        against_streaming_peers(suite, "from_text", &input, &samples, &mut || {
            samples.iter().for_each(|sample| drain(watched(sample)))
        });

        against_streaming_peers(suite, "finish", &input, &samples, &mut || {
            let finish = |sample| block_on(watched(sample).finish()).unwrap();
            samples
                .iter()
                .for_each(|sample| drop(black_box(finish(sample))))
        });

        // The stream is dropped before its end, so that the final validation is not counted as watching.
        let open_ended = |sample| stream::iter(Sample::tokens(sample)).chain(stream::pending());
        let until_idle = |mut live: Box<dyn Stream<Item = Snapshot> + Unpin + '_>| {
            while let Some(partial) = futures::FutureExt::now_or_never(live.next()) {
                black_box(partial);
            }
        };
        let mut watching = || {
            samples.iter().for_each(|sample| {
                until_idle(Box::new(
                    jsondrip::from_text::<Records>(open_ended(sample)).map(Partial::into_snapshot),
                ))
            })
        };
        let mut unwatched = || {
            samples.iter().for_each(|sample| {
                until_idle(Box::new(
                    jsondrip::from_text::<Value>(open_ended(sample)).map(Partial::into_snapshot),
                ))
            })
        };
        suite.race(
            "watching",
            &input,
            per,
            &mut watching,
            &mut [("our stream with no schema", &mut unwatched)],
        );
    }
}

fn validated<T: serde::de::DeserializeOwned + schemars::JsonSchema + 'static>(
    suite: &mut Suite,
    input: &str,
    samples: &[Sample],
) {
    let validator = jsonschema::validator_for(schemars::schema_for!(T).as_value()).unwrap();
    let usual = |text: &str| {
        let value: Value = serde_json::from_str(text).unwrap();
        assert!(validator.is_valid(&value));
        value
    };
    let peer = "serde_json and jsonschema";
    let mut ours = || each(samples, |text| jsondrip::from_str::<T>(text).unwrap());
    suite.race(
        "from_str",
        input,
        Per::byte(samples),
        &mut ours,
        &mut [(peer, &mut || {
            each(samples, |text| {
                serde_json::from_value::<T>(usual(text)).unwrap()
            })
        })],
    );
    let mut bare = || each(samples, |text| serde_json::from_str::<T>(text).unwrap());
    let per = Per::byte(samples);
    suite.race(
        "from_str, bare peer",
        input,
        per,
        &mut ours,
        &mut [("serde_json", &mut bare)],
    );
    let reader = jsondrip::Reader::<serde::de::IgnoredAny>::with_schema(
        jsondrip::Schema::of::<T>().unwrap(),
    );
    let mut ours = || each(samples, |text| reader.read_str(text).unwrap());
    suite.race(
        "validation",
        input,
        Per::byte(samples),
        &mut ours,
        &mut [(peer, &mut || each(samples, usual))],
    );
}

fn protocols(suite: &mut Suite) {
    for &protocol in Protocol::ALL {
        for (label, size) in &SIZES[..2] {
            // Each token is an event of a few hundred bytes, so a tenth of the documents is plenty.
            let samples = samples(records, *size);
            let samples = &samples[..samples.len() / 10];
            let bodies: Vec<Vec<Bytes>> = samples
                .iter()
                .map(|sample| body(protocol, sample))
                .collect();
            race_bodies(
                suite,
                protocol,
                &format!("{protocol} {label}"),
                samples,
                &bodies,
            );
        }
    }
}

/// Chat bodies as a network cuts them, and with the answer in a call.
fn bodies_in_pieces(suite: &mut Suite) {
    let samples = samples(records, 20_000);
    let samples = &samples[..samples.len() / 10];
    let in_pieces = |size| {
        move |sample: &Sample| {
            let whole = body(Protocol::OpenAiChat, sample).concat();
            whole
                .chunks(size)
                .map(Bytes::copy_from_slice)
                .collect::<Vec<_>>()
        }
    };
    for (input, bodies) in [
        (
            "in 1,400 B pieces",
            samples.iter().map(in_pieces(1400)).collect::<Vec<_>>(),
        ),
        (
            "in 16 KB pieces",
            samples.iter().map(in_pieces(16 << 10)).collect(),
        ),
        ("of a tool call", samples.iter().map(bodies::call).collect()),
    ] {
        let input = format!("openai-chat 20 KB {input}");
        race_bodies(suite, Protocol::OpenAiChat, &input, samples, &bodies);
    }
}

fn race_bodies(
    suite: &mut Suite,
    protocol: Protocol,
    input: &str,
    samples: &[Sample],
    bodies: &[Vec<Bytes>],
) {
    let mut ours = || {
        for body in bodies {
            drain(jsondrip::from_body::<Value>(stream::iter(
                body.iter().cloned(),
            )));
        }
    };
    let mut pipeline = || {
        for body in bodies {
            let mut pipeline = Pipeline::new(protocol);
            body.iter().cloned().for_each(|chunk| pipeline.push(chunk));
        }
    };
    suite.race(
        "from_body",
        input,
        Per::token(samples),
        &mut ours,
        &mut [("pipeline", &mut pipeline)],
    );
}

/// The address of `app`, on loopback.
fn serve(runtime: &tokio::runtime::Runtime, app: axum::Router) -> String {
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = axum::serve::ListenerExt::tap_io(listener, |tcp| tcp.set_nodelay(true).unwrap());
    runtime.spawn(axum::serve(listener, app).into_future());
    url
}

/// The whole loop against a loopback server, beside reqwest and the peers' pipeline.
fn over_http(suite: &mut Suite) {
    use std::sync::atomic::{AtomicUsize, Ordering};
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    for (label, size) in &SIZES[..2] {
        let samples = samples(records, *size);
        let samples = &samples[..samples.len() / 10];
        let bodies: Vec<Bytes> = samples
            .iter()
            .map(|sample| body(Protocol::OpenAiChat, sample).concat().into())
            .collect();
        let next = std::sync::Arc::new(AtomicUsize::new(0));
        let app = axum::Router::new().fallback(move || {
            std::future::ready(bodies[next.fetch_add(1, Ordering::Relaxed) % bodies.len()].clone())
        });
        let url = serve(&runtime, app);

        let extractor = Extractor::<Records>::new(Provider::openai_chat("any").base_url(&url))
            .mode(Mode::Prompt);
        let mut ours = || {
            samples.iter().for_each(|_| {
                drop(black_box(
                    runtime.block_on(extractor.ask("List them")).unwrap(),
                ))
            })
        };
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let fetch = || async {
            let (mut response, mut pipeline) = (
                client.post(&url).body("{}").send().await.unwrap(),
                Pipeline::new(Protocol::OpenAiChat),
            );
            while let Some(chunk) = response.chunk().await.unwrap() {
                pipeline.push(chunk);
            }
        };
        let mut pipeline = || samples.iter().for_each(|_| runtime.block_on(fetch()));
        suite.race(
            "ask over HTTP",
            &format!("records {label}"),
            Per::token(samples),
            &mut ours,
            &mut [("reqwest and pipeline", &mut pipeline)],
        );
    }
}

/// The time for one reply as it grows, beside parsing again at each token.
fn growth(suite: &mut Suite) {
    let point = |size: usize| {
        let samples = samples(records, size);
        let samples = &samples[..(50_000 / size).max(1)];
        let (input, mut jiter) = (format!("records {size} B"), || peers::jiter_again(samples));
        let times = suite.measure(
            "growth",
            &input,
            Per::token(samples),
            &mut || hold(samples),
            &mut [("jiter", &mut jiter)],
        )?;
        let bytes: usize = samples.iter().map(|sample| sample.text.len()).sum();
        Some((
            bytes / samples.len(),
            times.map(|time| time / samples.len() as u32),
        ))
    };
    if let Some(points) = [400, 1_600, 6_400, 25_600, 51_200]
        .map(point)
        .into_iter()
        .collect::<Option<Vec<_>>>()
    {
        plot::growth(&points, concat!(env!("CARGO_TARGET_TMPDIR"), "/growth.svg"));
    }
}

/// Each text at two sizes, which should go at one speed.
fn awkward_text(suite: &mut Suite) {
    let reader = awkward::reader();
    for (name, text) in awkward::TEXTS {
        for megabytes in [1, 10] {
            let text = text(megabytes * 1_000_000);
            let mut read = || {
                drop(black_box(block_on(
                    reader
                        .read_text(stream::iter(text.as_bytes().chunks(16)))
                        .finish(),
                )))
            };
            suite.race(
                "awkward",
                &format!("{name} {megabytes} MB"),
                Per::Byte(text.len()),
                &mut read,
                &mut [],
            );
        }
    }
}

/// From the schema's JSON to the problems, with nothing compiled beforehand.
fn wrong_under_unions(suite: &mut Suite) {
    for (name, schema, reply) in unions::cases() {
        let mut refuse = || {
            let reader = jsondrip::Reader::<Value>::with_schema(
                jsondrip::Schema::new(schema.clone()).unwrap(),
            );
            let live = reader.read_text(stream::iter(reply.as_bytes().chunks(4)));
            black_box(block_on(live.finish()).unwrap_err());
        };
        suite.race("diagnosis", name, Per::Run, &mut refuse, &mut []);
    }
}

fn main() {
    let mut suite = Suite::new();
    parser(&mut suite);
    live_values(&mut suite);
    validated::<Record>(&mut suite, "flat 400 B", &samples(flat, 400));
    for (label, size) in SIZES {
        validated::<Records>(
            &mut suite,
            &format!("records {label}"),
            &samples(records, size),
        );
    }
    tables::time(&mut suite);
    protocols(&mut suite);
    bodies_in_pieces(&mut suite);
    over_http(&mut suite);
    command::time(&mut suite);
    growth(&mut suite);
    awkward_text(&mut suite);
    wrong_under_unions(&mut suite);
    large::time(&mut suite);
    suite.print_table();
}
