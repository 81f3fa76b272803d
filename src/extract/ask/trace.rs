//! Spans with OpenTelemetry's `gen_ai` fields, and events. What a prompt or a reply says is at debug level only.

use tracing::field::Empty;
use tracing::{Span, debug, info, info_span};

use super::policy::{Decision, Policy};
use crate::provider::model::AnyModel;
use crate::{Attempt, Error, Format, Quoted, Request};

/// The span of one request.
pub(super) fn request(
    question: &Span,
    model: &dyn AnyModel,
    policy: &Policy,
    request: &Request,
) -> Span {
    let span = info_span!(
        parent: question,
        "attempt",
        number = policy.attempt(),
        mode = ?policy.method().mode,
        otel.kind = "client",
        otel.name = format!("chat {}", model.name().unwrap_or_default()).trim_end(),
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.vendor(),
        gen_ai.request.model = model.name(),
        "gen_ai.output.type" = if request.format == Format::Text { "text" } else { "json" },
        gen_ai.response.id = Empty,
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.reasoning.output_tokens = Empty,
        "error.type" = Empty,
    );
    for message in &request.messages {
        debug!(parent: &span, "{:?}: {}", message.role, Quoted(&message.text()));
    }
    span
}

pub(super) fn reply(span: &Span, attempt: &Attempt) {
    let (reply, usage) = (&attempt.reply, attempt.reply.usage);
    span.record("gen_ai.response.id", reply.id.as_deref());
    span.record("gen_ai.response.model", reply.model.as_deref());
    span.record(
        "gen_ai.response.finish_reasons",
        reply.provider_finish.as_deref(),
    );
    span.record("gen_ai.usage.input_tokens", usage.input);
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cached);
    span.record(
        "gen_ai.usage.cache_creation.input_tokens",
        usage.cache_written,
    );
    span.record("gen_ai.usage.output_tokens", usage.output);
    span.record("gen_ai.usage.reasoning.output_tokens", usage.reasoning);
    debug!(parent: span, finish = ?reply.finish, stopped_early = attempt.stopped_early, "reply: {}", Quoted(&attempt.text));
}

/// A provider's message and a problem may both quote the prompt.
pub(super) fn failure(span: &Span, error: &Error) {
    span.record("error.type", error.kind().as_str());
    debug!(parent: span, "not accepted: {}", Quoted(&error.to_string()));
}

pub(super) fn decision(span: &Span, policy: &Policy, decision: &Decision) {
    match decision {
        Decision::StepDown => info!(parent: span, to = ?policy.method().mode, "stepping down"),
        Decision::Resend(retry, wait) => {
            info!(parent: span, status = retry.error.status(), ?wait, "sending again")
        }
        Decision::AskAgain(retry) => {
            info!(parent: span, kind = retry.error.kind().as_str(), problems = retry.error.problems().len(), "asking again")
        }
        Decision::FollowUp(follow_up, wait) => {
            info!(parent: span, kind = ?follow_up.kind, places = follow_up.places.len(), ?wait, "following up")
        }
        Decision::GiveUp(_) => {}
    }
}
