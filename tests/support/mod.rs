//! What the test programs share. Each uses a part of it.

#![allow(dead_code)]

pub mod awkward;
pub mod bodies;
pub mod generate;
pub mod promises;
pub mod schemas;
pub mod server;
pub mod simulated;
pub mod unions;
