//! Telling a response body from a model's plain text.

use super::Protocol;
use crate::parse_partial;
use crate::value::{Kind, Node, Snapshot};

/// What the start of some bytes shows them to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sniffed {
    /// A stream in this protocol.
    Protocol(Protocol),
    /// Anything else.
    Text,
    /// More bytes are needed. If none come, it is text.
    Undecided,
}

const SSE_FIELDS: &[&str] = &["data:", "event:", "id:", "retry:", ":", "error: {"];
const OLLAMA_KEYS: &[&str] = &[
    "model",
    "created_at",
    "message",
    "done",
    "done_reason",
    "remote_model",
    "remote_host",
    "eval_count",
    "eval_duration",
    "load_duration",
    "prompt_eval_count",
    "prompt_eval_duration",
    "total_duration",
];
const MAX_PREFIX: usize = 1 << 20;

impl Protocol {
    /// Tells a provider's stream from text by its first bytes. A document that is not an event is
    /// known for text at its first key that no event has, so it is not held back.
    pub fn sniff(prefix: &[u8]) -> Sniffed {
        let mut framed = Self::ALL
            .iter()
            .map(|protocol| protocol.wire().sniff_frames(prefix));
        if let Some(sniffed) = framed.find(|&sniffed| sniffed != Sniffed::Text) {
            return sniffed;
        }
        let text = String::from_utf8_lossy(&prefix[..prefix.len().min(MAX_PREFIX)]);
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}');
        match if text.starts_with('{') {
            sniff_json_line(text)
        } else {
            sniff_sse(text)
        } {
            _ if text == "\u{FFFD}" && prefix.len() < 3 => Sniffed::Undecided,
            Sniffed::Undecided if prefix.len() >= MAX_PREFIX => Sniffed::Text,
            sniffed => sniffed,
        }
    }
}

fn sniff_sse(text: &str) -> Sniffed {
    let mut is_named = false;
    for line in text
        .split_inclusive(['\n', '\r'])
        .filter(|line| !line.trim().is_empty())
    {
        if !SSE_FIELDS
            .iter()
            .any(|field| line.starts_with(field) || field.starts_with(line))
        {
            return Sniffed::Text;
        }
        // Older builds of llama.cpp.
        if let Some(error) = line
            .strip_prefix("error: ")
            .map(parse_partial)
            .filter(Snapshot::is_done)
        {
            let is_llama_cpp = error.get("code").is_some() && error.get("message").is_some();
            return if is_llama_cpp {
                Sniffed::Protocol(Protocol::OpenAiChat)
            } else {
                Sniffed::Text
            };
        }
        is_named |= line.starts_with("event:");
        let Some(data) = line
            .strip_prefix("data:")
            .map(str::trim)
            .filter(|data| !data.is_empty())
        else {
            continue;
        };
        let event = parse_partial(data);
        return match event.root().and_then(Protocol::of_event) {
            Some(protocol) => Sniffed::Protocol(protocol),
            // A stream that opens with an error shows no more of its protocol than this.
            None if event.is_done() && event.get("error").is_some() => {
                Sniffed::Protocol(if is_named {
                    Protocol::Anthropic
                } else {
                    Protocol::OpenAiChat
                })
            }
            None if data.starts_with('{') && !event.is_done() && !line.ends_with(['\n', '\r']) => {
                Sniffed::Undecided
            }
            None => Sniffed::Text,
        };
    }
    Sniffed::Undecided
}

fn sniff_json_line(text: &str) -> Sniffed {
    const LONGEST_NAME: usize = 128;
    let line = text.lines().next().unwrap_or_default();
    let event = parse_partial(line);
    let fits = |(key, value): (&str, Node<'_>)| match key {
        "message" => value.kind() == Kind::Object,
        _ => {
            OLLAMA_KEYS.contains(&key)
                && !value.kind().is_container()
                && value.text().len() <= LONGEST_NAME
        }
    };
    let Some(root) = event.root() else {
        return Sniffed::Text;
    };
    if Protocol::of_event(root) == Some(Protocol::Ollama)
        && root.pointer("/message/role").is_some()
        && root.get("model").is_some()
    {
        Sniffed::Protocol(Protocol::Ollama)
    } else if root.members().all(fits) && !root.is_done() && line.len() == text.len() {
        Sniffed::Undecided
    } else {
        Sniffed::Text
    }
}
