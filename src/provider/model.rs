//! The seam between the retry loop and whatever talks to a model.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use futures::{Stream, StreamExt, stream};

use super::source::{BodySource, DeltaSource, Source, TextSource};
use super::{Delta, Protocol, Request, StreamItem};
use crate::{Error, Options};

/// Anything that answers requests. [`Provider`](crate::Provider) is the one over HTTP.
///
/// ```
/// use jsondrip::{Error, Model, Request, Response};
///
/// struct Parrot;
///
/// impl Model for Parrot {
///     async fn send(&self, request: Request) -> Result<Response, Error> {
///         let last = request.messages.last().map(|message| message.text.clone());
///         Ok(Response::text(futures::stream::iter(last)))
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Starts a reply. Fail with [`Error::transient`] if the same request is worth sending again, and
    /// with [`Error::provider`] if not.
    fn send(&self, request: Request) -> impl Future<Output = Result<Response, Error>> + Send;

    /// The protocol whose modes and schema subset this model has. With none, the shape is asked for in the prompt.
    fn protocol(&self) -> Option<Protocol> {
        None
    }

    /// Whether the model is sure to be shown a schema that is sent with a request. If not, the prompt describes it too.
    fn reads_schemas(&self) -> bool {
        false
    }
}

/// [`Model`], as an object.
pub(crate) trait AnyModel: Send + Sync {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, Error>>;
    fn protocol(&self) -> Option<Protocol>;
    fn reads_schemas(&self) -> bool;
}

impl<M: Model> AnyModel for M {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, Error>> {
        Box::pin(Model::send(self, request))
    }

    fn protocol(&self) -> Option<Protocol> {
        Model::protocol(self)
    }

    fn reads_schemas(&self) -> bool {
        Model::reads_schemas(self)
    }
}

/// Bodies that are still being received.
pub(crate) type SharedBodies = Arc<Mutex<crate::Bodies>>;

/// A reply that has started. Dropping it must end whatever is producing it.
pub struct Response {
    pub(crate) open: Box<dyn FnOnce(Options) -> Box<dyn Source> + Send>,
    pub(crate) bodies: Option<SharedBodies>,
    pub(crate) secrets: super::secrets::Secrets,
}

impl Response {
    fn new<S: Source + 'static>(open: impl FnOnce(Options) -> S + Send + 'static) -> Self {
        Self {
            open: Box::new(|options| Box::new(open(options))),
            bodies: None,
            secrets: Default::default(),
        }
    }

    /// Pieces of the reply's text. The end of the stream is a normal end.
    pub fn text(stream: impl Stream<Item: StreamItem> + Send + 'static) -> Self {
        Self::new(|_| TextSource::new(stream))
    }

    /// The bytes of a response body in `protocol`, or in any known one if that is `None`.
    pub fn body(
        protocol: impl Into<Option<Protocol>>,
        stream: impl Stream<Item: StreamItem> + Send + 'static,
    ) -> Self {
        let protocol = protocol.into();
        Self::new(move |options| BodySource::new(stream, protocol, options))
    }

    /// Pieces of any kind, for a client that also gives tool calls, usage or finish reasons.
    pub fn deltas(stream: impl Stream<Item = Result<Delta, Error>> + Send + 'static) -> Self {
        Self::new(|_| DeltaSource::new(stream))
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Response").finish_non_exhaustive()
    }
}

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
                    .map(|token| Delta::Text(token.iter().collect())),
            )
        })
    }

    /// Adds a reply of any pieces.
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
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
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
