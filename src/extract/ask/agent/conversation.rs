//! The turns of an agent so far, and their saved form.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Content, Error, ErrorKind, Message, Part, Prompt, Quoted, Role};

/// The version of the saved form that is written.
const VERSION: u64 = 1;

/// The turns so far. Any provider can go on with it.
///
/// Serde keeps all of it, signatures and attachments included, as `{"version": 1, "messages": [..]}`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub(super) messages: Vec<Message>,
}

impl Conversation {
    /// One with no turns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a turn or a call's result. Results may come in any order.
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// Its turns.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The saved form.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("messages are plain data")
    }

    /// Reads the saved form.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if it is damaged or of a version that this release does not know.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        serde_json::from_str(json.trim_start_matches('\u{FEFF}'))
            .map_err(|error| usage(format!("the conversation cannot be read: {error}")))
    }

    /// Its turns as providers want them: after calls, a result for each, in order and before anything else.
    pub(super) fn in_order(&self) -> Result<Vec<Message>, Error> {
        let mut turns = Vec::new();
        for group in self
            .messages
            .chunk_by(|_, next| next.role != Role::Assistant)
        {
            let (opening, after) = group.split_at(usize::from(group[0].role == Role::Assistant));
            turns.extend_from_slice(opening);
            let is_result = |part: &Part| matches!(part.content, Content::ToolResult(_));
            let mut results: Vec<&Part> = after
                .iter()
                .flat_map(|message| &message.parts)
                .filter(|part| is_result(part))
                .collect();
            for call in opening.iter().flat_map(Message::calls) {
                let at = results.iter().position(|part| matches!(&part.content, Content::ToolResult(result) if result.id == call.id));
                let missing = || {
                    usage(format!(
                        "the call {} of {} has no result; push one first",
                        Quoted(&call.id),
                        Quoted(&call.name)
                    ))
                };
                turns.push(Message::new(
                    Role::Tool,
                    [results.remove(at.ok_or_else(missing)?).clone()],
                ));
            }
            if !results.is_empty() {
                return Err(usage(
                    "a result is for no call of the turn before it, or for one that has another"
                        .into(),
                ));
            }
            let rest = after.iter().map(|message| {
                Message::new(
                    message.role,
                    message
                        .parts
                        .iter()
                        .filter(|part| !is_result(part))
                        .cloned(),
                )
            });
            turns.extend(rest.filter(|message| !message.parts.is_empty()));
        }
        match turns.last().map(|last| last.role) {
            Some(Role::User | Role::Tool) => Ok(turns),
            _ => Err(usage(
                "the conversation must end with a turn of the user's, or with results".into(),
            )),
        }
    }
}

fn usage(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl<P: Into<Prompt>> From<P> for Conversation {
    fn from(prompt: P) -> Self {
        Self {
            messages: prompt.into().0,
        }
    }
}

impl From<&Conversation> for Prompt {
    fn from(chat: &Conversation) -> Self {
        chat.messages().into()
    }
}

impl Extend<Message> for Conversation {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        self.messages.extend(messages);
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<M> {
    version: u64,
    #[serde(default)]
    messages: M,
}

impl Serialize for Conversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Saved {
            version: VERSION,
            messages: &self.messages,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Conversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;
        // The messages of another version may be of any form, so the version is read first.
        match Saved::<serde_json::Value>::deserialize(deserializer)? {
            Saved {
                version: VERSION,
                messages,
            } => serde_json::from_value(messages)
                .map(|messages| Self { messages })
                .map_err(D::Error::custom),
            Saved { version, .. } => Err(D::Error::custom(format_args!(
                "it is of version {version}, and this release of jsondrip knows only version {VERSION}"
            ))),
        }
    }
}
