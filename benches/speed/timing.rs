//! Running criterion, and keeping each result for the table of ratios.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};

use crate::documents::Sample;

pub struct Suite {
    criterion: Criterion,
    rows: Vec<String>,
}

/// What a timing is divided by.
#[derive(Clone, Copy)]
pub enum Per {
    Token(usize),
    Byte(usize),
    Run,
}

impl Per {
    pub fn token(samples: &[Sample]) -> Self {
        Self::Token(samples.iter().map(|sample| sample.tokens().len()).sum())
    }

    pub fn byte(samples: &[Sample]) -> Self {
        Self::Byte(samples.iter().map(|sample| sample.text.len()).sum())
    }

    fn show(self, time: Duration) -> String {
        match self {
            Self::Token(tokens) => format!("{:.1} ns", time.as_secs_f64() * 1e9 / tokens as f64),
            Self::Run => format!("{:.1} ms", time.as_secs_f64() * 1e3),
            Self::Byte(bytes) => format!("{:.0} MB/s", bytes as f64 / time.as_secs_f64() / 1e6),
        }
    }
}

pub type Contender<'a> = (&'a str, &'a mut dyn FnMut());

fn timed(pass: &mut dyn FnMut()) -> Duration {
    let start = Instant::now();
    pass();
    start.elapsed()
}

/// How long two contenders take turns.
const TURNS: Duration = Duration::from_millis(800);

/// The best pass of each. Noise only ever adds time, and with turns it falls on both alike.
fn in_turns(mut passes: [&mut dyn FnMut(); 2]) -> [Duration; 2] {
    let (start, mut best) = (Instant::now(), [Duration::MAX; 2]);
    while start.elapsed() < TURNS {
        for (pass, best) in passes.iter_mut().zip(&mut best) {
            // The first pass clears away what the other left in the caches and the allocator.
            *best = timed(pass).min(timed(pass)).min(*best);
        }
    }
    best
}

impl Suite {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(10)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(100));
        Self {
            criterion: criterion
                .measurement_time(Duration::from_millis(400))
                .configure_from_args(),
            rows: Vec::new(),
        }
    }

    /// Times ours and its peers, and adds a row that compares it with the fastest of them.
    pub fn race(
        &mut self,
        path: &str,
        input: &str,
        per: Per,
        ours: &mut dyn FnMut(),
        peers: &mut [Contender<'_>],
    ) {
        self.measure(path, input, per, ours, peers);
    }

    /// Like [`Suite::race`], and gives our time and the peer's, unless the filter leaves either out.
    pub fn measure(
        &mut self,
        path: &str,
        input: &str,
        per: Per,
        ours: &mut dyn FnMut(),
        peers: &mut [Contender<'_>],
    ) -> Option<[Duration; 2]> {
        let mut group = self.criterion.benchmark_group(format!("{path}/{input}"));
        group
            .sampling_mode(SamplingMode::Flat)
            .throughput(match per {
                Per::Token(tokens) => Throughput::Elements(tokens as u64),
                Per::Run => Throughput::Elements(1),
                Per::Byte(bytes) => Throughput::BytesDecimal(bytes as u64),
            });
        let mut time = |name: &str, pass: &mut dyn FnMut()| {
            let mut passes = Vec::new();
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|count| {
                    passes.extend((0..count).map(|_| timed(pass)));
                    passes.iter().rev().take(count as usize).sum()
                });
            });
            passes.into_iter().min()
        };
        let mut own = time("jsondrip", ours)?;
        let fastest = peers
            .iter_mut()
            .filter_map(|(name, pass)| Some((time(name, *pass)?, *name, pass)))
            .min_by_key(|&(time, ..)| time);
        let best = fastest.map(|(mut time, name, pass)| {
            if own + time < TURNS / 4 {
                [own, time] = in_turns([ours, *pass]);
            }
            (time, name)
        });
        let peer = best.map_or("| |".into(), |(peer, name)| {
            format!(
                "{name} {} | {:.2}x |",
                per.show(peer),
                peer.div_duration_f64(own)
            )
        });
        self.rows
            .push(format!("| {path} | {input} | {} | {peer}", per.show(own)));
        Some([own, best?.0])
    }

    pub fn print_table(self) {
        println!(
            "\n| Path | Input | jsondrip | Against | Ratio |\n| --- | --- | --- | --- | --- |\n{}",
            self.rows.join("\n")
        );
    }
}
