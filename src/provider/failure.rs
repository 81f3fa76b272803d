//! What a provider's error says, and what is worth doing about it.

use std::time::Duration;

use crate::error::excerpt;
use crate::problem::Finding;
use crate::value::Node;
use crate::{Error, ErrorKind};

const MAX_MESSAGE_CHARS: usize = 1000;

/// What can mend a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    None,
    /// The same request, after a wait.
    Resend,
    /// A plainer way of asking for the shape.
    StepDown,
    /// Telling the model: the provider itself found its output wrong.
    AskAgain,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub status: Option<u16>,
    pub remedy: Remedy,
    pub retry_after: Option<Duration>,
    /// The output that the provider turned down.
    pub generation: Option<String>,
}

const NO_MONEY: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_error",
];
const HOPELESS: &[&str] = &[
    "API_KEY_INVALID",
    "invalid_api_key",
    "authentication_error",
    "context_length_exceeded",
    "model_not_found",
];
const PASSING: &[&str] = &[
    "rate_limit_exceeded",
    "slow_down",
    "server_error",
    "rate_limit_error",
    "api_error",
    "timeout_error",
    "overloaded_error",
];
const BAD_OUTPUT: &[&str] = &[
    "tool_use_failed",
    "json_validate_failed",
    "schema_enforcement_failed",
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
];
/// Servers that cannot take a schema or a tool do not all say so with a 400.
const UNSUPPORTED: &[&str] = &[
    "--jinja",
    "response_format",
    "json_schema",
    "grammar",
    "support tool",
    "tool_choice",
];

impl Failure {
    pub fn new(message: impl Into<String>, remedy: Remedy) -> Self {
        Self {
            kind: ErrorKind::Provider,
            message: message.into(),
            status: None,
            remedy,
            retry_after: None,
            generation: None,
        }
    }

    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            ..Self::new(message, Remedy::None)
        }
    }

    /// A finish reason that is not a normal one, with no error to go with it.
    pub fn ended_with(reason: &str) -> Self {
        let remedy = if BAD_OUTPUT.contains(&reason) {
            Remedy::AskAgain
        } else if reason == "error" {
            Remedy::Resend
        } else {
            Remedy::None
        };
        Self::new(format!("the reply ended with {reason}"), remedy)
    }

    /// Reads an error in any provider's form. `status` is that of the response, unless it was 200.
    pub fn read(body: Node<'_>, status: Option<u16>) -> Self {
        let body = body.at(0).unwrap_or(body);
        let error = body
            .get("error")
            .filter(|error| !error.is_null())
            .unwrap_or(body);
        let text = |node: Option<Node<'_>>| node.and_then(Node::as_str).map(str::to_owned);
        let message = text(Some(error))
            .or_else(|| text(error.get("message")))
            .or_else(|| text(error.get("detail")));
        let message = message.unwrap_or_else(|| error.to_string());

        let details = || error.get("details").into_iter().flat_map(Node::children);
        let codes = [
            error.get("code"),
            error.get("type"),
            error.pointer("/details/error_code"),
        ]
        .into_iter();
        let codes: Vec<&str> = codes
            .chain(details().map(|detail| detail.get("reason")))
            .filter_map(|code| code?.as_str())
            .collect();
        let has = |known: &[&str]| codes.iter().any(|code| known.contains(code));
        let mut violations = details()
            .filter_map(|detail| detail.get("violations"))
            .flat_map(Node::children);
        let is_daily_quota = violations.any(|violation| {
            text(violation.get("quotaId")).is_some_and(|id| id.contains("PerDay"))
        });
        let own_status = ["code", "status_code"]
            .iter()
            .find_map(|key| u16::try_from(error.get(key)?.as_number()?.as_u64()?).ok());

        let remedy = match status.or(own_status) {
            _ if has(NO_MONEY) || has(HOPELESS) || is_daily_quota || has(&["content_filter"]) => {
                Remedy::None
            }
            _ if message.contains("credit balance") => Remedy::None,
            _ if has(BAD_OUTPUT) => Remedy::AskAgain,
            Some(404 | 500 | 501) if UNSUPPORTED.iter().any(|sign| message.contains(sign)) => {
                Remedy::StepDown
            }
            Some(status) => remedy_for(status),
            None if has(PASSING) => Remedy::Resend,
            None => Remedy::None,
        };
        let delay = details().find_map(|detail| {
            detail
                .get("retryDelay")?
                .as_str()?
                .strip_suffix('s')?
                .parse()
                .ok()
        });
        Self {
            kind: if has(&["content_filter"]) {
                ErrorKind::Refused
            } else {
                ErrorKind::Provider
            },
            message,
            status,
            remedy,
            retry_after: delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            generation: text(error.get("failed_generation")),
        }
    }

    pub fn into_error(self) -> Error {
        let message = excerpt(self.message.trim(), MAX_MESSAGE_CHARS);
        let mut error = match (self.remedy, self.status) {
            (Remedy::AskAgain, _) => Error::new(
                ErrorKind::Invalid,
                "the provider turned the model's output down",
            )
            .with_finding(Finding::TurnedDown(&message)),
            (_, Some(status)) => Error::new(
                self.kind,
                format!("the provider answered {status}: {message}"),
            ),
            (_, None) => Error::new(self.kind, message),
        };
        error.0.failure = Some(self);
        error
    }
}

pub(crate) fn remedy_for(status: u16) -> Remedy {
    match status {
        400 | 422 => Remedy::StepDown,
        408 | 409 | 429 | 500.. => Remedy::Resend,
        _ => Remedy::None,
    }
}

impl Error {
    /// A failure of a model's provider that is final, for a [`Model`](crate::Model) of your own.
    pub fn provider(message: impl Into<String>) -> Self {
        Failure::new(message, Remedy::None).into_error()
    }

    /// A failure that may pass, such as a lost connection. An extractor sends the request again.
    pub fn transient(message: impl Into<String>) -> Self {
        Failure::new(message, Remedy::Resend).into_error()
    }

    /// The HTTP status, if the provider turned the request down.
    pub fn status(&self) -> Option<u16> {
        self.0.failure.as_ref()?.status
    }
}

/// An error's message with those of its causes, which for a network error say what happened.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let messages =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    messages.collect::<Vec<_>>().join(": ")
}
