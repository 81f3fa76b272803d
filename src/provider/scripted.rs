//! A model with set replies.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};

use super::{Delta, Finish, Model, Request, Response};
use crate::Error;

/// A model that gives set replies in order, for tests and demonstrations. Clones share the script.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), jsondrip::Error> {
/// use jsondrip::{Extractor, Scripted};
///
/// let model = Scripted::new(["Let me think.", "[2, 3, 5]"]);
/// let answer = Extractor::<Vec<u8>>::new(model.clone()).ask("Three primes?").await?;
/// assert_eq!(answer.value, [2, 3, 5]);
/// assert_eq!(model.requests().len(), 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scripted {
    script: Arc<Mutex<Script>>,
    pause: std::time::Duration,
}

#[derive(Debug, Default)]
struct Script {
    replies: VecDeque<Result<Vec<Delta>, Error>>,
    requests: Vec<Request>,
}

impl Scripted {
    /// A model that gives these texts, a few characters at a time, and then fails.
    pub fn new(replies: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        const TOKEN_CHARS: usize = 4;
        replies.into_iter().fold(Self::default(), |model, text| {
            let chars: Vec<char> = text.as_ref().chars().collect();
            model.then(
                chars
                    .chunks(TOKEN_CHARS)
                    .map(|token| Delta::Text(token.iter().collect()))
                    .chain([Delta::Finish(Finish::Stop)]),
            )
        })
    }

    /// Adds a reply of any pieces. It is cut off unless they hold a [`Delta::Finish`].
    pub fn then(self, deltas: impl IntoIterator<Item = Delta>) -> Self {
        self.script()
            .replies
            .push_back(Ok(deltas.into_iter().collect()));
        self
    }

    /// Adds a request that fails.
    pub fn then_fail(self, error: Error) -> Self {
        self.script().replies.push_back(Err(error));
        self
    }

    /// Waits this long before each piece.
    pub fn pause(self, pause: std::time::Duration) -> Self {
        Self { pause, ..self }
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        super::model::lock(&self.script)
    }
}

impl Model for Scripted {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let mut script = self.script();
        script.requests.push(request);
        let deltas = script
            .replies
            .pop_front()
            .unwrap_or_else(|| Err(Error::provider("the scripted model has no more replies")))?;
        let pause = self.pause;
        Ok(Response::deltas(stream::iter(deltas).then(
            move |delta| async move {
                if !pause.is_zero() {
                    tokio::time::sleep(pause).await;
                }
                Ok(delta)
            },
        )))
    }
}
