//! One turn of an agent, as it comes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{FutureExt, Stream, TryFutureExt};
use serde::de::DeserializeOwned;

use super::{Agent, Call, Calls, Conversation, Turn};
use crate::extract::ask::checks::Checks;
use crate::extract::live::Next;
use crate::extract::narrator::{Narration, Told};
use crate::extract::packing::Variant;
use crate::value::Node;
use crate::{Answer, Error, FollowUp, Live, Message, Partial, Retry, ToolCall};

/// Everything that a turn can tell, in the order in which it happens.
#[derive(Debug)]
#[non_exhaustive]
pub enum TurnEvent<T, A> {
    /// More of the model's reasoning.
    Reasoning(String),
    /// More prose: a remark beside calls, or an answer that is plain text.
    Text(String),
    /// A call has begun or grown. It is not validated, and may never be made: run only those in [`Turn::Calls`].
    Call(PartialCall<A>),
    /// An answer that is JSON has grown.
    Partial(Partial<T>),
    /// All of this turn so far is void, and the model is being asked again.
    Retry(Retry),
    /// The calls or the answer so far stand, and the model is being asked for some places in them.
    FollowUp(FollowUp),
    /// The outcome, which is the last event.
    Done(Box<Result<Turn<T, A>, Error>>),
}

/// A call as far as the model has written it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartialCall<A> {
    /// Its place among the calls of this turn.
    pub index: usize,
    /// The provider's id for it; empty if it gives none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// What will be [`Call::value`].
    pub value: Partial<A>,
}

/// The value of a turn's document.
enum Outcome<T, A> {
    Calls(Vec<A>),
    Answer(T),
}

/// The stream of [`Agent::stream`]. The conversation gains the turn when that is done, and nothing if this is dropped before.
#[must_use = "a stream does nothing until it is polled"]
pub struct TurnStream<'c, T, A> {
    live: Live<'static, Outcome<T, A>>,
    chat: &'c mut Conversation,
    unkey: Option<fn(A) -> A>,
}

impl<'c, T: DeserializeOwned + Send + 'static, A: DeserializeOwned + Send + 'static>
    TurnStream<'c, T, A>
{
    pub(super) fn new(agent: &Agent<T, A>, chat: &'c mut Conversation, is_narrated: bool) -> Self {
        let mut live = chat.in_order().map_or_else(Live::failed, |turns| {
            agent
                .extractor
                .question(turns)
                .stream_with(|checks, document, policy| {
                    if policy.is_of_calls {
                        let calls = Checks::default().run(document, policy.judge());
                        calls
                            .map_ok(|(calls, document)| (Outcome::Calls(calls), document))
                            .boxed()
                    } else {
                        let answer = checks.run(document, policy.judge());
                        answer
                            .map_ok(|(value, document)| (Outcome::Answer(value), document))
                            .boxed()
                    }
                })
        });
        live.narration = is_narrated.then_some(Narration::Everything);
        Self {
            live,
            chat,
            unkey: agent.unkey,
        }
    }
}

impl<T, A> TurnStream<'_, T, A> {
    /// Reads on to the end, and gives what [`TurnEvent::Done`] would.
    ///
    /// # Errors
    ///
    /// As [`Agent::turn`], or [`ErrorKind::Usage`](crate::ErrorKind::Usage) if that event has been taken.
    pub async fn finish(mut self) -> Result<Turn<T, A>, Error> {
        while let Some(event) = futures::StreamExt::next(&mut self).await {
            if let TurnEvent::Done(outcome) = event {
                return *outcome;
            }
        }
        Err(Error::new(
            crate::ErrorKind::Usage,
            "the turn's outcome was in its last event",
        ))
    }

    /// The name that the caller gave the tool, which a provider's rules may have changed.
    fn name_of(&self, call: &ToolCall) -> String {
        let function = self
            .live
            .plan
            .tools
            .as_ref()
            .and_then(|tools| tools.function(call));
        match function.map(|function| &function.variant) {
            Some(Variant::Keyed(name) | Variant::Tagged(_, name) | Variant::Unit(name)) => {
                name.clone()
            }
            _ => call.name.clone(),
        }
    }

    fn told(&self, told: Told) -> TurnEvent<T, A> {
        match told {
            Told::Reasoning(more) => TurnEvent::Reasoning(more),
            Told::Prose(more) => TurnEvent::Text(more),
            Told::Call(index, call, value) => {
                let arguments = || {
                    value
                        .root()
                        .and_then(Node::last)
                        .map(Node::to_snapshot)
                        .unwrap_or_default()
                };
                let value = Partial::new(self.unkey.map_or_else(|| value.clone(), |_| arguments()));
                TurnEvent::Call(PartialCall {
                    index,
                    name: self.name_of(&call),
                    id: call.id,
                    value,
                })
            }
        }
    }

    fn end(
        &mut self,
        Answer {
            value,
            document,
            report,
        }: Answer<Outcome<T, A>>,
    ) -> Turn<T, A> {
        self.chat.messages.clone_from(&report.clean_history);
        let values = match value {
            Outcome::Answer(value) => {
                return Turn::Answer(Answer {
                    value,
                    document,
                    report,
                });
            }
            Outcome::Calls(values) => values,
        };
        let turn = report.clean_history.last();
        let call = |(sent, value): (&ToolCall, A)| Call {
            id: sent.id.clone(),
            name: self.name_of(sent),
            value: self
                .unkey
                .into_iter()
                .fold(value, |value, unkey| unkey(value)),
            sent: sent.clone(),
        };
        let calls = turn
            .into_iter()
            .flat_map(Message::calls)
            .zip(values)
            .map(call)
            .collect();
        Turn::Calls(Calls {
            calls,
            text: turn.map(Message::text).unwrap_or_default(),
            report,
        })
    }
}

impl<T, A> Stream for TurnStream<'_, T, A> {
    type Item = TurnEvent<T, A>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            return Poll::Ready(Some(match ready!(self.live.poll_next_step(cx)) {
                Next::Told(told) => self.told(*told),
                Next::Retry(retry) => TurnEvent::Retry(*retry),
                Next::FollowUp(follow_up) => TurnEvent::FollowUp(*follow_up),
                Next::Partial(value) => {
                    let is_calls = matches!(
                        self.live.outcome(),
                        Some(Ok(Answer {
                            value: Outcome::Calls(_),
                            ..
                        }))
                    );
                    if is_calls || self.live.plan.plain.is_some() {
                        continue;
                    }
                    TurnEvent::Partial(Partial::new(value))
                }
                // The text may yet turn out to be a remark before calls.
                Next::Fault(_) => continue,
                Next::Done => {
                    let outcome = self
                        .live
                        .take_outcome()
                        .map(|outcome| outcome.map(|answer| self.end(answer)));
                    return Poll::Ready(outcome.map(|outcome| TurnEvent::Done(Box::new(outcome))));
                }
            }));
        }
    }
}

impl<T, A> std::fmt::Debug for TurnStream<'_, T, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TurnStream").finish_non_exhaustive()
    }
}
