//! A request's body, which shares the bytes of its attachments.
//!
//! A protocol writes a short placeholder for each. The body is then sent in pieces: its JSON between
//! the placeholders, and each attachment's own base64.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;

use super::media::Data;
use super::{Media, Message};

/// Random, so that no text of a user's or a model's can pass for a placeholder.
static MARK: LazyLock<String> = LazyLock::new(|| {
    let random = || RandomState::new().hash_one(0);
    format!("{:016x}{:016x}", random(), random())
});

impl Media {
    /// What stands for its base64 in a body, or else its link.
    pub(super) fn placeholder(&self) -> String {
        match self.data() {
            Some(data) => format!("{}{:016x}", *MARK, Arc::as_ptr(data).addr()),
            None => self.link().unwrap_or_default().into(),
        }
    }

    /// Its link, or a `data:` URL.
    pub(super) fn url(&self) -> String {
        match self.link() {
            Some(link) => link.into(),
            None => format!(
                "data:{};base64,{}",
                self.kind().mime_type(),
                self.placeholder()
            ),
        }
    }
}

struct Shared(Arc<Data>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        self.0.base64.as_bytes()
    }
}

pub(super) struct Body<'r> {
    /// With placeholders.
    pub json: Bytes,
    media: Vec<&'r Media>,
}

impl<'r> Body<'r> {
    pub fn new(json: Vec<u8>, messages: &'r [Message]) -> Self {
        Self {
            json: json.into(),
            media: messages.iter().flat_map(Message::media).collect(),
        }
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.media.iter().filter_map(|media| media.link())
    }

    /// What is sent.
    pub fn pieces(&self) -> Vec<Bytes> {
        let by_placeholder: HashMap<Vec<u8>, _> = self
            .media
            .iter()
            .filter_map(|media| Some((media.placeholder().into(), media.data()?)))
            .collect();
        let (mut pieces, mut start) = (Vec::new(), 0);
        if let Some(len) = by_placeholder.keys().next().map(Vec::len) {
            for at in memchr::memmem::find_iter(&self.json, MARK.as_bytes()) {
                if let Some(&data) = self
                    .json
                    .get(at..at + len)
                    .and_then(|placeholder| by_placeholder.get(placeholder))
                {
                    pieces.extend([
                        self.json.slice(start..at),
                        Bytes::from_owner(Shared(data.clone())),
                    ]);
                    start = at + len;
                }
            }
        }
        pieces.push(self.json.slice(start..));
        pieces
    }

    /// The JSON, with the kind and size of each attachment in its place.
    pub fn to_show(&self) -> String {
        let hide = |json: String, media: &&Media| {
            let written = serde_json::Value::from(media.placeholder()).to_string();
            json.replace(&written[1..written.len() - 1], &format!("{media:?}"))
        };
        self.media
            .iter()
            .fold(String::from_utf8_lossy(&self.json).into_owned(), hide)
    }
}
