//! Stepping down from a way of asking that the server does not take.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::modes::Method;
use super::{AnswerKind, Shape, Task};
use crate::provider::failure::Remedy;
use crate::{Error, Format, Mode, Protocol, ProviderError, Schema};

/// The ways of asking, best first. All of an extractor's questions share it.
pub(super) struct Ladder {
    task: Arc<Task>,
    protocol: Option<Protocol>,
    reads_schemas: bool,
    methods: Vec<Method>,
    /// The server has said that it takes none of the ways above this one.
    taken: AtomicUsize,
}

impl Ladder {
    pub fn new(
        task: Arc<Task>,
        protocol: Option<Protocol>,
        reads_schemas: bool,
    ) -> Result<Self, Error> {
        Ok(Self {
            methods: task.methods(protocol, reads_schemas)?,
            task,
            protocol,
            reads_schemas,
            taken: AtomicUsize::new(0),
        })
    }
}

/// One question's place on a ladder.
pub(super) struct Position {
    ladder: Arc<Ladder>,
    index: usize,
    /// Each step so far followed a refusal that named its cause, and so holds for later questions too.
    is_certain: bool,
}

impl Position {
    pub fn new(ladder: Arc<Ladder>) -> Self {
        Self {
            index: ladder.taken.load(Relaxed),
            ladder,
            is_certain: true,
        }
    }

    pub fn method(&self) -> &Method {
        &self.ladder.methods[self.index]
    }

    /// The ways of asking for the places in `schema`, from the like of this one down. `None` if none can say it.
    pub fn for_follow_up(&self, schema: &Schema) -> Option<Self> {
        let Ladder {
            task,
            protocol,
            reads_schemas,
            ..
        } = &*self.ladder;
        let task = Task {
            kind: AnswerKind::Json(Ok(schema.clone())),
            shape: Shape::Sketch,
            no_extra_keys: false,
            tools: None,
            // An agent's model takes tools, even if it names no protocol.
            mode: if task.tools.is_some() {
                Mode::Tool
            } else {
                task.mode
            },
            ..Task::clone(task)
        };
        let mut ladder = Ladder::new(Arc::new(task), *protocol, *reads_schemas).ok()?;
        let own = self.method();
        ladder
            .methods
            .retain(|method| asks_no_more(&method.format, &own.format));
        ladder
            .methods
            .iter_mut()
            .for_each(|method| method.follow(own));
        (!ladder.methods.is_empty()).then(|| Self::new(Arc::new(ladder)))
    }

    /// The server has taken this way.
    pub fn remember(&self) {
        if self.is_certain {
            self.ladder.taken.fetch_max(self.index, Relaxed);
        }
    }

    /// Moves to the next way that lacks what was refused. False if there is none, or the refusal is of something else.
    pub fn step_down(&mut self, refusal: &ProviderError) -> bool {
        let format = &self.method().format;
        // Some servers say no more than "Bad Request".
        let is_bare = refusal.message.split_whitespace().nth(2).is_none()
            || refusal.blames(&["an invalid argument"]);
        let is_certain = match refusal.remedy {
            Remedy::StepDown => true,
            Remedy::Change if refusal.is_about_length() => return false,
            Remedy::Change if refusal.blames(fields_of(format)) => true,
            Remedy::Change if is_bare => refusal.blames(&["support", "unsupported"]),
            _ => return false,
        };
        let blames_forcing = refusal.blames(&[
            "tool_choice",
            "tool choice",
            "toolchoice",
            "toolconfig",
            "force",
        ]);
        let blames_strictness = refusal.blames(&["strict", "schema", "grammar"]);
        let lacks_it = |other: &Method| match (demands(format), demands(&other.format)) {
            (Some(own), Some(other)) => {
                let wanted = Demands {
                    forced: own.forced && !blames_forcing,
                    strict: own.strict && (blames_forcing || !blames_strictness),
                };
                wanted != own && other == wanted
            }
            _ => true,
        };
        let below = &self.ladder.methods[self.index + 1..];
        // Where tools are all there is, an unforced call is the last thing to try.
        let unforced = || {
            below.iter().position(|other| {
                demands(format).is_some_and(|own| own.forced)
                    && demands(&other.format).is_some_and(|other| !other.forced)
            })
        };
        let Some(step) = below.iter().position(lacks_it).or_else(unforced) else {
            return false;
        };
        self.index += step + 1;
        self.is_certain &= is_certain;
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Demands {
    forced: bool,
    strict: bool,
}

fn demands(format: &Format) -> Option<Demands> {
    match format {
        Format::Tools { tools, forced, .. } => Some(Demands {
            forced: *forced,
            strict: tools.iter().any(|tool| tool.strict),
        }),
        _ => None,
    }
}

/// Whether a server that took `taken` after the ways above it may take `format`.
fn asks_no_more(format: &Format, taken: &Format) -> bool {
    let rank = |format: &Format| match format {
        Format::Schema(_) => 0,
        Format::Tools { forced: true, .. } => 1,
        Format::Tools { .. } => 2,
        Format::Json => 3,
        Format::Text => 4,
    };
    let is_stricter = demands(format)
        .zip(demands(taken))
        .is_some_and(|(own, taken)| own.strict && !taken.strict);
    rank(format) >= rank(taken) && !is_stricter
}

/// What the protocols call the parts of a request that ask for `format`.
fn fields_of(format: &Format) -> &'static [&'static str] {
    match format {
        Format::Text => &[],
        Format::Json => &["format", "json", "mime", "responsemime"],
        Format::Schema(_) => &[
            "format",
            "json",
            "mime",
            "schema",
            "grammar",
            "structured",
            "output_config",
            "outputconfig",
            "textformat",
            "guided",
            "responsejson",
            "responsemime",
        ],
        Format::Tools { .. } => &[
            "tool",
            "function",
            "schema",
            "grammar",
            "strict",
            "parametersjson",
        ],
    }
}
