//! Finding the answer in a reply: reasoning, tags and prose around documents.
//!
//! [`finder`] splits the reply into prose and candidates as it arrives, and [`choose`] picks among
//! them at the end. Neither decides anything about text itself. Four tables of rules do:
//!
//! | File | Decides |
//! | --- | --- |
//! | `opening` | Whether a bracket in prose starts a document |
//! | `ending` | Whether a value that has closed was a document, and a whole one |
//! | `objections` | Whether the text around an acceptable document keeps it from being the answer |
//! | `rivals` | Whether another document does |

mod brackets;
mod broken;
#[cfg(feature = "schema")]
mod calls;
pub(crate) mod candidate;
pub(crate) mod choose;
mod ending;
pub(crate) mod finder;
pub(crate) mod markers;
mod objections;
mod opening;
mod prose;
mod reread;
mod rivals;
mod sketch;
#[cfg(feature = "schema")]
mod unfinished;
