//! What an accepted turn adds to a conversation.

use std::collections::HashSet;

use crate::extract::ask::modes::Method;
use crate::extract::ask::transcript::{Transcript, is_whole_object};
use crate::extract::packing::{Plan, Variant};
use crate::provider::rewrite::WRAPPER;
use crate::{Attempt, Content, Document, Message, Part, Reply, ToolCall};

/// The arguments of each call in `reply`, as `answer` has them. `None` if that is a list of other calls.
pub(in crate::extract::ask) fn arguments(
    tools: &Plan,
    reply: &Reply,
    answer: &Document,
) -> Option<Vec<String>> {
    let of_call = |(call, value)| {
        let function = tools.function(call)?;
        let arguments = function.variant.arguments(value)?;
        Some(match function.variant {
            Variant::Unit(_) => "{}".into(),
            _ if function.is_wrapped => format!("{{\"{WRAPPER}\":{arguments}}}"),
            _ => arguments.to_string(),
        })
    };
    let values = Some(answer.root()).filter(|values| values.len() == reply.tool_calls.len())?;
    reply
        .tool_calls
        .iter()
        .zip(values.children())
        .map(of_call)
        .collect()
}

/// The conversation with the turn whose reply was `first`, and which came to `answer`, perhaps after follow-ups.
pub(in crate::extract::ask) fn history(
    transcript: &Transcript,
    method: &Method,
    first: &Attempt,
    answer: &Document,
) -> Vec<Message> {
    let (mut turn, was_followed_up) = (Message::from(first.reply.clone()), first.error.is_some());
    let tools = method.plan.for_calls(&first.reply);
    if was_followed_up && tools.is_none() {
        turn = Message::assistant(answer.to_string());
    }
    // Signed reasoning holds only after the very turns that led to it, failed attempts included.
    let mut messages = transcript.lead_up(
        method,
        method.binds_reasoning && turn.parts.iter().any(Part::is_reasoning),
    );

    let earlier: HashSet<&str> = messages
        .iter()
        .flat_map(Message::calls)
        .map(|call| &*call.id)
        .collect();
    let mut made_up = (earlier.len()..)
        .map(ToolCall::made_up_id)
        .filter(|id| !earlier.contains(&**id));
    let (mut ids, mut accepted) = (
        HashSet::new(),
        tools
            .and_then(|tools| arguments(tools, &first.reply, answer))
            .into_iter()
            .flatten(),
    );
    for part in &mut turn.parts {
        let Content::ToolCall(call) = &mut part.content else {
            continue;
        };
        // A result finds its call by the id.
        if call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = made_up.next().unwrap_or_default();
        }
        if let Some(arguments) = accepted
            .next()
            .filter(|_| was_followed_up || !is_whole_object(call.arguments_json()))
        {
            call.arguments = arguments;
        }
    }
    messages.push(turn);
    messages
}
