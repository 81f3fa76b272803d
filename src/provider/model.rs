//! The seam between the retry loop and whatever talks to a model.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::Stream;
use futures::future::BoxFuture;

use super::receiver::{Form, Redact};
use super::source::{self, BodySource, Source};
use super::{Delta, Protocol, Request, StreamItem};
use crate::Error;

/// Anything that answers requests. `Provider` is the one over HTTP.
///
/// ```
/// use jsondrip::{Error, Model, Request, Response};
///
/// struct Parrot;
///
/// impl Model for Parrot {
///     async fn send(&self, request: Request) -> Result<Response, Error> {
///         let last = request.messages.last().map(|message| message.text());
///         Ok(Response::text(futures::stream::iter(last)))
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Starts a reply. Fail with a [`ProviderError`](crate::ProviderError), which says what is worth doing next.
    fn send(&self, request: Request) -> impl Future<Output = Result<Response, Error>> + Send;

    /// The protocol whose modes and schema subset this model has. With none, the shape is asked for in the prompt.
    fn protocol(&self) -> Option<Protocol> {
        None
    }

    /// Whether the model is sure to be shown a schema that is sent with a request. If not, the prompt describes it too.
    fn reads_schemas(&self) -> bool {
        false
    }

    /// The name of the model that is asked, for reports and traces.
    fn name(&self) -> Option<&str> {
        None
    }

    /// Who serves it, as OpenTelemetry's `gen_ai.provider.name` has it.
    fn vendor(&self) -> Option<&str> {
        None
    }
}

/// [`Model`], as an object.
pub(crate) trait AnyModel: Send + Sync {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, Error>>;
    fn protocol(&self) -> Option<Protocol>;
    fn reads_schemas(&self) -> bool;
    fn name(&self) -> Option<&str>;
    fn vendor(&self) -> Option<&str>;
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

    fn name(&self) -> Option<&str> {
        Model::name(self)
    }

    fn vendor(&self) -> Option<&str> {
        Model::vendor(self)
    }
}

/// Bodies that are still being received.
pub(crate) type SharedBodies = Arc<Mutex<crate::Bodies>>;

/// What our locks guard is whole after every step, so a panic elsewhere is no reason to fail.
pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A reply that has started. Dropping it must end whatever is producing it.
pub struct Response {
    pub(crate) source: Box<dyn Source>,
    pub(crate) form: Form,
    pub(crate) request_id: Option<String>,
    pub(crate) bodies: Option<SharedBodies>,
    pub(crate) redact: Option<Redact>,
}

impl Response {
    fn new(form: Form, source: impl Source + 'static) -> Self {
        Self {
            source: Box::new(source),
            form,
            request_id: None,
            bodies: None,
            redact: None,
        }
    }

    /// Sets the provider's id for the request.
    #[must_use]
    pub fn with_request_id(self, id: impl Into<String>) -> Self {
        Self {
            request_id: Some(id.into()),
            ..self
        }
    }

    /// Pieces of the reply's text. The end of the stream is a normal end.
    pub fn text(stream: impl Stream<Item: StreamItem> + Send + 'static) -> Self {
        Self::new(Form::Text, source::text(stream))
    }

    /// The bytes of a response body in `protocol`, or in any known one if that is `None`.
    pub fn body(
        protocol: impl Into<Option<Protocol>>,
        stream: impl Stream<Item: StreamItem> + Send + 'static,
    ) -> Self {
        Self::new(Form::Body(protocol.into()), BodySource::new(stream))
    }

    /// Pieces of any kind, for a client that also gives tool calls, usage or finish reasons. One must be a [`Delta::Finish`].
    pub fn deltas(stream: impl Stream<Item = Result<Delta, Error>> + Send + 'static) -> Self {
        Self::new(Form::Deltas, source::deltas(stream))
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Response").finish_non_exhaustive()
    }
}
