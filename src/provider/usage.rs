//! Counts of tokens, with one meaning for every provider.

use serde::{Deserialize, Serialize};

/// Tokens, as the provider counted them. A count that never arrived is `None`, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// All of the prompt's tokens, cached or not.
    pub input: Option<u64>,
    /// Those of `input` that were read from a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    /// Those of `input` that were written to a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_written: Option<u64>,
    /// All of the reply's tokens.
    pub output: Option<u64>,
    /// Those of `output` that were reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<u64>,
}

impl Usage {
    /// Both totals.
    pub fn new(input: u64, output: u64) -> Self {
        Self {
            input: Some(input),
            output: Some(output),
            ..Self::default()
        }
    }

    /// Whether any count arrived.
    pub fn is_known(self) -> bool {
        self != Self::default()
    }

    /// The sum of the counts that are known, which is a lower bound. With `+`, one that is not makes the total unknown.
    #[must_use]
    pub fn plus_known(self, other: Self) -> Self {
        self.zip(other, sum_of_known)
    }

    /// These counts, with those of `earlier` where one is missing.
    pub(crate) fn or(self, earlier: Self) -> Self {
        self.zip(earlier, Option::or)
    }

    fn zip(self, other: Self, join: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        Self {
            input: join(self.input, other.input),
            cached: join(self.cached, other.cached),
            cache_written: join(self.cache_written, other.cache_written),
            output: join(self.output, other.output),
            reasoning: join(self.reasoning, other.reasoning),
        }
    }
}

pub(super) fn sum_of_known(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.or(b)
        .map(|_| a.unwrap_or(0).saturating_add(b.unwrap_or(0)))
}

/// A total is unknown if either side's is. Providers leave out a share that is zero, so a share is known with its total.
impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let mut sum = self.plus_known(other);
        if self.input.and(other.input).is_none() {
            (sum.input, sum.cached, sum.cache_written) = (None, None, None);
        }
        if self.output.and(other.output).is_none() {
            (sum.output, sum.reasoning) = (None, None);
        }
        sum
    }
}
