//! The wire protocols. Each is one file with a [`Wire`], and one row in the table below.

mod anthropic;
pub(super) mod attachments;
mod bedrock;
mod chat;
mod gemini;
pub(super) mod json;
mod ollama;
mod responses;
mod sniff;
mod vertex;

use std::fmt;

use serde_json::Value;
pub use sniff::Sniffed;

use self::attachments::Attachments;
use super::ProviderError;
use super::preset::Preset;
use super::request::{Request, Settings};
use super::rewrite::Dialect;
use super::writer::Writer;
use crate::value::Node;
use crate::{Error, ErrorKind};

macro_rules! protocols {
    ($($(#[$doc:meta])* $variant:ident $name:literal $wire:path,)*) => {
        /// A provider's wire protocol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Protocol {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Protocol {
            /// Every protocol.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name on the command line, such as `openai-chat`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(super) fn wire(self) -> &'static dyn Wire {
                match self {
                    $(Self::$variant => &$wire,)*
                }
            }
        }
    };
}

protocols! {
    /// OpenAI Chat Completions, which most other servers speak too.
    OpenAiChat "openai-chat" chat::Chat,
    /// OpenAI Responses.
    OpenAiResponses "openai-responses" responses::Responses,
    /// Anthropic Messages.
    Anthropic "anthropic" anthropic::Anthropic,
    /// Gemini's `generateContent`.
    Gemini "gemini" gemini::Gemini,
    /// Ollama's `/api/chat`.
    Ollama "ollama" ollama::Ollama,
    /// Amazon Bedrock's ConverseStream.
    Bedrock "bedrock" bedrock::Bedrock,
}

/// All that is particular to one protocol.
pub(super) trait Wire: Sync {
    /// The vendor whose protocol it is.
    fn preset(&self) -> &'static Preset;

    fn abilities(&self) -> Abilities;

    fn attachments(&self, settings: &Settings) -> Attachments;

    /// Where requests go, under a base URL with this path.
    fn route<'a>(&self, base: &'a str, settings: &Settings) -> Route<'a>;

    /// The header for a key, unless that is a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    fn headers(&self, _: &Settings) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value;

    /// Changes `settings` in the way that the server's refusal of a request asks for, if it does.
    fn adapt(&self, _refusal: &ProviderError, _: &mut Settings) {}

    /// Adds to a failure what the user can do about it.
    fn explain(&self, _: &mut ProviderError) {}

    /// Whether an event, or a whole body, is in this protocol.
    fn owns(&self, event: Node<'_>) -> bool;

    /// Whether events have a changing number of spaces before their last brace.
    fn pads_events(&self) -> bool {
        false
    }

    fn decoder(&self) -> Box<dyn Decode>;

    /// Whether a body that starts like this is in a binary framing of the protocol's own.
    fn sniff_frames(&self, _prefix: &[u8]) -> Sniffed {
        Sniffed::Text
    }

    /// The reader of that framing. No text starts with its first byte.
    fn frames(&self, _max_event_bytes: usize) -> Option<Box<dyn Frames>> {
        None
    }
}

/// A protocol's decoder. Errors look alike in all protocols, and have been noted before it is called.
pub(super) trait Decode: Send + Sync {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>);

    /// Whether a finish that has come is the last word, so that a body that is cut after it has lost nothing.
    fn is_finish_final(&self, _is_mid_event: bool) -> bool {
        true
    }
}

/// Cuts a binary body into events, and gives each as JSON.
pub(super) trait Frames: Send + Sync {
    /// Takes bytes up to the end of the next event. `None` if they ran out first.
    fn read(&mut self, bytes: &mut &[u8]) -> Result<Option<&[u8]>, Box<ProviderError>>;

    fn is_mid_event(&self) -> bool;
}

pub(super) struct Route<'a> {
    /// As much of the base URL's path as is kept.
    pub base: &'a str,
    pub segments: Vec<String>,
    pub query: Option<(&'static str, &'static str)>,
    /// A colon is a part of a name, and so is percent-encoded.
    pub encodes_colons: bool,
}

impl<'a> Route<'a> {
    fn new(base: &'a str, segments: &[&str]) -> Self {
        Self {
            base,
            segments: segments.iter().map(|&segment| segment.into()).collect(),
            query: None,
            encodes_colons: false,
        }
    }

    /// With `version` before the segments, unless the base ends in one or is a cloud platform's.
    fn versioned(base: &'a str, version: &str, segments: &[&str]) -> Self {
        let last = base.rsplit('/').next().unwrap_or_default();
        let has_version = last
            .strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let mut route = Self::new(base, segments);
        if !has_version && !base.contains("/publishers/") {
            route.segments.insert(0, version.into());
        }
        route
    }
}

/// What a protocol can be asked to enforce.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub native: Dialects,
    pub tools: Dialects,
    /// Native output must be an object, as arguments always must.
    pub needs_object: bool,
    pub json_mode: JsonMode,
    pub forces_calls: bool,
    /// Signed reasoning is valid only after the very messages that led to it.
    pub binds_reasoning: bool,
}

/// The schemas that a provider enforces, and those that it only takes.
#[derive(Clone, Copy)]
pub(crate) struct Dialects {
    pub strict: Option<&'static Dialect>,
    pub loose: Option<&'static Dialect>,
}

impl Dialects {
    const fn loose(dialect: &'static Dialect) -> Self {
        Self {
            strict: None,
            loose: Some(dialect),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JsonMode {
    None,
    Objects,
    Any,
}

impl Abilities {
    /// Native output only in the `strict` dialect, tools in any, and signed reasoning.
    fn strict_or_plain_tools(strict: &'static Dialect) -> Self {
        let strict = Some(strict);
        Self {
            native: Dialects {
                strict,
                loose: None,
            },
            tools: Dialects {
                strict,
                loose: Some(&Dialect::PLAIN),
            },
            needs_object: true,
            json_mode: JsonMode::None,
            forces_calls: true,
            binds_reasoning: true,
        }
    }

    /// What is assumed of a model with no protocol, once a mode is chosen for it.
    pub const PLAIN: Self = Self {
        native: Dialects::loose(&Dialect::PLAIN),
        tools: Dialects::loose(&Dialect::PLAIN),
        needs_object: false,
        json_mode: JsonMode::Any,
        forces_calls: true,
        binds_reasoning: false,
    };
}

impl Protocol {
    pub(crate) fn abilities(self) -> Abilities {
        self.wire().abilities()
    }

    /// The protocol that an event, or a whole body, is in.
    pub(super) fn of_event(event: Node<'_>) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|protocol| protocol.wire().owns(event))
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl std::str::FromStr for Protocol {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .iter()
            .copied()
            .find(|protocol| protocol.as_str() == name)
            .ok_or_else(|| {
                let names: Vec<&str> = Self::ALL.iter().map(|protocol| protocol.as_str()).collect();
                Error::new(
                    ErrorKind::Usage,
                    format!("the protocols are {}", names.join(", ")),
                )
            })
    }
}
