//! Reasoning and prose around documents, and choosing the answer among them.

pub(crate) mod choose;
pub(crate) mod finder;
pub(crate) mod prose;
mod reread;
pub(crate) mod settle;
