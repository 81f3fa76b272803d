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
        // Noise only ever adds time, so the table has the best pass.
        let mut time = |name: &str, pass: &mut dyn FnMut()| {
            let mut passes = Vec::new();
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|count| {
                    let timed = |_| {
                        let start = Instant::now();
                        pass();
                        passes.push(start.elapsed());
                        passes[passes.len() - 1]
                    };
                    (0..count).map(timed).sum()
                });
            });
            passes.into_iter().min()
        };
        let own = time("jsondrip", ours)?;
        let best = peers
            .iter_mut()
            .filter_map(|(name, pass)| Some((time(name, *pass)?, *name)))
            .min();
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
