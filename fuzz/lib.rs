//! The targets check the same promises as the property tests, with the same code.

#[path = "../tests/support/bodies.rs"]
pub mod bodies;
#[path = "../tests/support/generate.rs"]
pub mod generate;
#[path = "../tests/support/promises.rs"]
pub mod promises;
#[path = "../tests/support/schemas.rs"]
pub mod schemas;

/// The first byte of an input seeds every choice, so the rest can be plain text.
pub fn split(input: &[u8]) -> (fastrand::Rng, &[u8]) {
    let (seed, rest) = input.split_first().unwrap_or((&0, &[]));
    (fastrand::Rng::with_seed(u64::from(*seed)), rest)
}
