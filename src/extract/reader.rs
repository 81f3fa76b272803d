//! Reading a reply that someone else asked for.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use futures::Stream;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::live::{Drive, Live, Step};
use super::packing::Plan;
use super::reading::{Ended, Reading, Stop};
use crate::provider::receiver::Form;
use crate::provider::source::{self, BodySource, Source};
use crate::schema::{Rules, typed};
use crate::{
    Delta, Document, Error, Options, Parser, Protocol, ReplyReader, Report, Schema, StreamItem,
};

/// Finds, repairs, coerces and validates the `T` in a whole reply.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Order { item: String, qty: u32 }
///
/// let order: Order = jsondrip::from_str("Sure! {'Item': 'hinge', qty: \"12\",}")?;
/// assert_eq!((order.item.as_str(), order.qty), ("hinge", 12));
/// # Ok::<(), jsondrip::Error>(())
/// ```
///
/// # Errors
///
/// If the reply holds no one acceptable answer.
pub fn from_str<T: DeserializeOwned + JsonSchema + 'static>(reply: &str) -> Result<T, Error> {
    thread_local! {
        /// A program mostly reads one type again and again, and the shared cache costs a lock and several counts.
        static LAST: Cell<Option<(TypeId, Box<Plan>)>> = const { Cell::new(None) };
    }
    let last = LAST.try_with(Cell::take).ok().flatten();
    let plan = match last.filter(|(of, _)| *of == TypeId::of::<T>()) {
        Some((_, plan)) => plan,
        None => Box::new(Plan::new(Some(&Schema::to_read::<T>()?), Rules::default())),
    };
    let value = read_whole(&plan, reply).map(|(value, _)| value);
    let _ = LAST.try_with(|last| last.set(Some((TypeId::of::<T>(), plan))));
    value
}

/// Follows a stream of text pieces: strings, bytes, or `Result`s of either. Needs no particular runtime.
pub fn from_text<'a, T>(pieces: impl Stream<Item: StreamItem> + Send + 'a) -> Live<'a, T>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    Reader::new().read_text(pieces)
}

/// Follows the bytes of a response body in any known [`Protocol`]. Needs no particular runtime.
pub fn from_body<'a, T>(body: impl Stream<Item: StreamItem> + Send + 'a) -> Live<'a, T>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    Reader::new().read_body(body)
}

/// Follows events that `eventsource_stream` has framed, in any known [`Protocol`].
#[cfg(feature = "eventsource")]
pub fn from_events<'a, T>(
    events: impl Stream<Item = Result<eventsource_stream::Event, impl std::fmt::Display>> + Send + 'a,
) -> Live<'a, T>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    Reader::new().read_events(events)
}

/// [`from_str`], [`from_text`] and [`from_body`] with a schema given at run time, or other settings. Cheap to clone.
///
/// ```
/// use jsondrip::{Reader, Schema};
/// use serde_json::{Value, json};
///
/// let reader = Reader::<Value>::with_schema(Schema::new(json!({"type": "array", "items": {"type": "integer"}}))?);
/// assert_eq!(reader.read_str(r#"["1", 2.0]"#)?, json!([1, 2]));
/// # Ok::<(), jsondrip::Error>(())
/// ```
pub struct Reader<T> {
    schema: Result<Schema, Error>,
    plan: Arc<Plan>,
    protocol: Option<Protocol>,
    of: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + JsonSchema + 'static> Reader<T> {
    /// Reads by the schema of `T`. `serde_json::Value` takes any JSON.
    pub fn new() -> Self {
        Self::of(Schema::to_read::<T>(), Options::new(), None)
    }
}

impl<T: DeserializeOwned> Reader<T> {
    /// Reads by `schema`.
    pub fn with_schema(schema: Schema) -> Self {
        Self::of(Ok(schema), Options::new(), None)
    }

    fn of(schema: Result<Schema, Error>, options: Options, protocol: Option<Protocol>) -> Self {
        let plan = Arc::new(Plan::new(
            schema.as_ref().ok(),
            Rules {
                options,
                null_means_absent: false,
            },
        ));
        Self {
            schema,
            plan,
            protocol,
            of: PhantomData,
        }
    }

    /// Sets strictness and limits.
    pub fn options(self, options: Options) -> Self {
        Self::of(self.schema, options, self.protocol)
    }

    /// Reads bodies and events as this protocol, and does not tell it from the first event.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self {
            protocol: Some(protocol),
            ..self
        }
    }

    /// See [`from_str`].
    ///
    /// # Errors
    ///
    /// If the reply holds no one acceptable answer.
    pub fn read_str(&self, reply: &str) -> Result<T, Error> {
        self.read_document(reply).map(|(value, _)| value)
    }

    /// Like [`Reader::read_str`], and also gives the document with its repairs.
    ///
    /// # Errors
    ///
    /// If the reply holds no one acceptable answer.
    pub fn read_document(&self, reply: &str) -> Result<(T, Document), Error> {
        self.schema.as_ref().map_err(Error::clone)?;
        read_whole(&self.plan, reply)
    }

    /// See [`from_text`].
    pub fn read_text<'a>(&self, pieces: impl Stream<Item: StreamItem> + Send + 'a) -> Live<'a, T> {
        self.follow(Form::Text, source::text(pieces))
    }

    /// See [`from_body`].
    pub fn read_body<'a>(&self, body: impl Stream<Item: StreamItem> + Send + 'a) -> Live<'a, T> {
        self.follow(Form::Body(self.protocol), BodySource::new(body))
    }

    /// See [`from_events`].
    #[cfg(feature = "eventsource")]
    pub fn read_events<'a>(
        &self,
        events: impl Stream<Item = Result<eventsource_stream::Event, impl std::fmt::Display>>
        + Send
        + 'a,
    ) -> Live<'a, T> {
        let source = source::ItemSource::new(events, |event, receiver| {
            receiver.event(&event.map_err(|error| error.to_string())?.data);
            Ok(())
        });
        self.follow(Form::Body(self.protocol), source)
    }

    /// Follows the pieces from a client that has decoded its provider's protocol itself. One must be a [`Delta::Finish`].
    pub fn read_deltas<'a>(
        &self,
        deltas: impl Stream<Item = Result<Delta, Error>> + Send + 'a,
    ) -> Live<'a, T> {
        self.follow(Form::Deltas, source::deltas(deltas))
    }

    /// Starts on a reply that you push in yourself.
    ///
    /// # Errors
    ///
    /// If the schema cannot be used.
    pub fn start(&self) -> Result<ReplyReader<T>, Error> {
        Ok(ReplyReader::new(self.reading(Form::Text)?, self.protocol))
    }

    fn reading(&self, form: Form) -> Result<Box<Reading>, Error> {
        self.schema.as_ref().map_err(Error::clone)?;
        Ok(Reading::new(form, self.plan.clone(), Stop::Never, None))
    }

    fn follow<'a>(&self, form: Form, source: impl Source + 'a) -> Live<'a, T> {
        self.reading(form).map_or_else(Live::failed, |reading| {
            let only = OnlyReply {
                unread: Some((reading, Box::new(source))),
                ended: None,
                plan: self.plan.clone(),
                start: Instant::now(),
            };
            Live::driven(self.plan.clone(), only)
        })
    }
}

/// Drives one reply, whose verdict is final.
struct OnlyReply<'a> {
    unread: Option<(Box<Reading>, Box<dyn Source + 'a>)>,
    ended: Option<Ended>,
    plan: Arc<Plan>,
    start: Instant,
}

impl<'a, T: DeserializeOwned> Drive<'a, T> for OnlyReply<'a> {
    fn poll_step(&mut self, _: &mut Context<'_>, _: Option<u32>) -> Poll<Step<'a, T>> {
        if let Some((reading, source)) = self.unread.take() {
            return Poll::Ready(Step::Read(reading, source));
        }
        let ended = self
            .ended
            .take()
            .expect("a reply that is not being read has ended");
        let report = Report::default().ending_now(self.start.elapsed());
        Poll::Ready(Step::Done(Box::new(ended.into_answer(&self.plan, report))))
    }

    fn reply_ended(&mut self, ended: Ended, _: Box<dyn Source + 'a>) {
        self.ended = Some(ended);
    }
}

#[inline]
fn read_whole<T: DeserializeOwned>(plan: &Plan, reply: &str) -> Result<(T, Document), Error> {
    let mut parser = Parser::with_options(plan.options);
    let document = parser.push(reply).and_then(|()| {
        let bare = plan.with_judge(false, |judge| parser.bare_document(judge));
        bare.map_or_else(|| plan.conclude(&mut parser, false), Ok)
    });
    document
        .and_then(|document| Ok((typed(&document, plan.judge.as_ref())?, document)))
        .map_err(|mut error| {
            error.0.text = parser.text().to_owned();
            error
        })
}

impl<T: DeserializeOwned + JsonSchema + 'static> Default for Reader<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Reader<T> {
    fn clone(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            plan: self.plan.clone(),
            protocol: self.protocol,
            of: PhantomData,
        }
    }
}

impl<T> std::fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
