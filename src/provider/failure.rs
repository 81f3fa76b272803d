//! What a provider's error says, and what is worth doing about it.

use std::error::Error as StdError;
use std::time::Duration;

use crate::error::{Cause, excerpt};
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
    /// Another request. Only the message can tell whether the mode is what is wrong with this one.
    Change,
    /// A plainer way of asking for the shape.
    StepDown,
    /// Telling the model: the provider itself found its output wrong.
    AskAgain,
}

/// A failure of a provider or of the network, which says what is worth doing next.
///
/// A [`Model`](crate::Model) of your own turns one into an [`Error`] with `into()` or `?`.
///
/// ```
/// use jsondrip::{Error, ProviderError};
///
/// let busy = ProviderError::from_response(429, r#"{"error": {"message": "Slow down"}}"#);
/// let error = Error::from(busy.with_retry_after(std::time::Duration::from_secs(3)));
/// assert_eq!(error.to_string(), "the provider answered 429: Slow down");
/// ```
#[derive(Clone, Debug)]
pub struct ProviderError {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) status: Option<u16>,
    pub(crate) remedy: Remedy,
    pub(super) is_about_account: bool,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) request_id: Option<Box<str>>,
    /// The field of the request that the provider blames.
    pub(crate) param: Option<Box<str>>,
    /// The output that the provider turned down.
    pub(crate) generation: Option<String>,
    source: Option<Cause>,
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
const NO_ACCESS: &[&str] = &[
    "API_KEY_INVALID",
    "invalid_api_key",
    "authentication_error",
    "permission_error",
    "model_not_found",
];
/// What a 403 names when it is about the caller. Others are about one request, which a moderator or a firewall stopped.
const CREDENTIALS: &[&str] = &[
    "api key",
    "authenticat",
    "bearer token",
    "credential",
    "security token",
];
const PASSING: &[&str] = &[
    "rate_limit_exceeded",
    "slow_down",
    "server_error",
    "rate_limit_error",
    "api_error",
    "timeout_error",
    "overloaded_error",
    "server_is_overloaded",
    "service_unavailable_error",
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

impl ProviderError {
    /// A failure that is final.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Provider,
            message: message.into(),
            status: None,
            remedy: Remedy::None,
            is_about_account: false,
            retry_after: None,
            request_id: None,
            param: None,
            generation: None,
            source: None,
        }
    }

    /// A failure that may pass, such as a lost connection. An extractor sends the request again.
    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            remedy: Remedy::Resend,
            ..Self::new(message)
        }
    }

    /// The server does not take the request's [`Format`](crate::Format). An extractor steps down to its next mode.
    pub fn unsupported_mode(message: impl Into<String>) -> Self {
        Self {
            remedy: Remedy::StepDown,
            ..Self::new(message)
        }
    }

    /// A response that is no success. Its body is text, or an error in any known provider's form.
    pub fn from_response(status: u16, body: &str) -> Self {
        let json = body
            .trim_start()
            .starts_with(['{', '['])
            .then(|| crate::parse_partial(body));
        match json.as_ref().and_then(|json| json.root()) {
            Some(error) => Self::read(error, Some(status)),
            None => Self {
                status: Some(status),
                remedy: remedy_for(status, body),
                ..Self::new(body)
            },
        }
    }

    /// Sets how long the provider asks to wait before the next request.
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..self
        }
    }

    /// Sets the provider's id for the request.
    pub fn with_request_id(self, id: impl Into<String>) -> Self {
        Self {
            request_id: Some(id.into().into()),
            ..self
        }
    }

    /// Sets what `source()` gives.
    pub fn with_source(self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self {
            source: Some(source.into().into()),
            ..self
        }
    }

    /// The HTTP status, if the provider turned the request down.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// Whether the key, the account's money or the model's name is what is wrong, so that every request would fail alike.
    pub fn is_about_account(&self) -> bool {
        self.is_about_account
            || matches!(self.status, Some(401 | 402))
            || (self.status == Some(403) && self.blames(CREDENTIALS))
    }

    /// How long the provider asks to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The provider's id for the request, which its support asks for.
    pub fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            ..Self::new(message)
        }
    }

    /// A fault of the network, with the messages of all its causes, which say what happened.
    pub(crate) fn of_network(what: &str, cause: Box<dyn StdError + Send + Sync>) -> Self {
        Self::transient(format!("{what}: {}", with_causes(&*cause))).with_source(cause)
    }

    /// `error`, if it is one of ours.
    pub(super) fn unboxed(
        error: Box<dyn StdError + Send + Sync>,
    ) -> Result<Self, Box<dyn StdError + Send + Sync>> {
        match error.downcast::<Error>() {
            Ok(ours) => Ok(ours
                .provider_error()
                .cloned()
                .unwrap_or_else(|| Self::of_kind(ours.kind(), ours.message()))),
            Err(other) => other.downcast().map(|failure| *failure),
        }
    }

    /// Whether only the waiting failed, and the provider has said nothing against the reply.
    pub(super) fn is_of_the_line(&self) -> bool {
        (self.remedy == Remedy::Resend && self.status.is_none()) || self.kind == ErrorKind::Deadline
    }

    pub(super) fn redact(&mut self, redact: &super::receiver::Redact) {
        self.generation
            .iter_mut()
            .chain([&mut self.message])
            .for_each(|text| redact(text));
    }

    /// Whether the prompt, or the room left after it, is what is wrong.
    pub(crate) fn is_about_length(&self) -> bool {
        self.blames(&[
            "context length",
            "context window",
            "context size",
            "context limit",
            "is too long",
        ])
    }

    /// Whether a word of the provider's complaint starts with any of these, which are in lower case.
    pub(crate) fn blames(&self, words: &[&str]) -> bool {
        let said = format!(
            "{} {}",
            self.param.as_deref().unwrap_or_default(),
            self.message
        )
        .to_lowercase();
        let starts_word = |(at, _): (usize, &str)| !said[..at].ends_with(char::is_alphanumeric);
        words
            .iter()
            .any(|word| said.match_indices(word).any(starts_word))
    }

    /// A finish reason by which the provider says that the model's own output was wrong.
    pub(crate) fn bad_output(reason: &str) -> Self {
        Self {
            remedy: Remedy::AskAgain,
            ..Self::ended_with(reason)
        }
    }

    /// A finish reason that is not a normal one, with no error to go with it.
    pub(crate) fn ended_with(reason: &str) -> Self {
        let remedy = match reason {
            "error" | "insufficient_system_resource" | "network_error" => Remedy::Resend,
            _ if BAD_OUTPUT.contains(&reason) => Remedy::AskAgain,
            _ => Remedy::None,
        };
        Self {
            remedy,
            ..Self::new(format!("the reply ended with {reason}"))
        }
    }

    /// Reads an error in any provider's form. `status` is that of the response, unless it was 200.
    pub(crate) fn read(body: Node<'_>, status: Option<u16>) -> Self {
        let error = unwrapped(body);
        let text = |node: Option<Node<'_>>| node.and_then(Node::as_str).map(str::to_owned);
        let message = text(Some(error))
            .or_else(|| text(error.get("message")))
            .or_else(|| text(error.get("Message")))
            .or_else(|| text(error.get("detail")));
        let mut message = message.unwrap_or_else(|| error.to_string());
        // OpenRouter passes the real provider's answer on as a string.
        let raw = error
            .pointer("/metadata/raw")
            .map(|raw| raw.as_str().map_or_else(|| raw.to_string(), str::to_owned));
        let passed_on = raw
            .as_deref()
            .filter(|raw| raw.trim_start().starts_with(['{', '[']))
            .map(crate::parse_partial);
        let passed_on = passed_on
            .as_ref()
            .and_then(|body| body.root())
            .map(unwrapped);
        if let Some(real) = text(passed_on.and_then(|error| error.get("message"))).or(raw) {
            message = format!("{message}: {real}");
        }

        let details = || error.get("details").into_iter().flat_map(Node::children);
        let codes = [
            error.get("code"),
            error.get("type"),
            error.pointer("/details/error_code"),
            passed_on.and_then(|error| error.get("code")),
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

        let is_about_account =
            has(NO_MONEY) || has(NO_ACCESS) || is_daily_quota || message.contains("credit balance");
        let remedy = match status.or(own_status) {
            _ if is_about_account || has(&["content_filter", "context_length_exceeded"]) => {
                Remedy::None
            }
            _ if has(BAD_OUTPUT) => Remedy::AskAgain,
            Some(status) => remedy_for(status, &message),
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
            status,
            remedy,
            is_about_account,
            retry_after: delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            param: text(error.get("param")).map(Into::into),
            generation: text(error.get("failed_generation")),
            ..Self::new(message)
        }
    }
}

/// The error object in a body, which may be in a list and under `error`.
fn unwrapped(body: Node<'_>) -> Node<'_> {
    let body = body.at(0).unwrap_or(body);
    body.get("error")
        .filter(|error| !error.is_null())
        .unwrap_or(body)
}

fn remedy_for(status: u16, message: &str) -> Remedy {
    match status {
        404 | 500 | 501 if UNSUPPORTED.iter().any(|sign| message.contains(sign)) => {
            Remedy::StepDown
        }
        // llama.cpp, with no model for images.
        500 if message.contains("mmproj") => Remedy::None,
        400 | 422 => Remedy::Change,
        408 | 409 | 429 | 500.. => Remedy::Resend,
        _ => Remedy::None,
    }
}

impl std::fmt::Display for ProviderError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(status) = self.status {
            write!(f, "the provider answered {status}: ")?;
        }
        f.write_str(&excerpt(self.message.trim(), MAX_MESSAGE_CHARS))
    }
}

impl StdError for ProviderError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Sources cannot be compared, and are left out.
impl PartialEq for ProviderError {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.status, self.remedy, &self.message)
            == (other.kind, other.status, other.remedy, &other.message)
    }
}

impl From<ProviderError> for Error {
    fn from(failure: ProviderError) -> Self {
        let error = match failure.remedy {
            Remedy::AskAgain => Self::new(
                ErrorKind::Invalid,
                "the provider turned the model's output down",
            )
            .with_finding(Finding::TurnedDown(&excerpt(
                failure.message.trim(),
                MAX_MESSAGE_CHARS,
            ))),
            _ => Self::new(failure.kind, failure.to_string()),
        };
        error.with_source(failure.source.clone()).attach(failure)
    }
}

impl Error {
    /// Short for [`ProviderError::new`].
    pub fn provider(message: impl Into<String>) -> Self {
        ProviderError::new(message).into()
    }

    /// Short for [`ProviderError::transient`].
    pub fn transient(message: impl Into<String>) -> Self {
        ProviderError::transient(message).into()
    }

    /// What the provider or the network did, if the failure was theirs.
    pub fn provider_error(&self) -> Option<&ProviderError> {
        self.attached()
    }

    /// The HTTP status, if the provider turned the request down.
    pub fn status(&self) -> Option<u16> {
        self.provider_error()?.status
    }
}

/// An error's message with those of its causes, which for a network error say what happened.
pub(crate) fn with_causes(error: &(dyn StdError + 'static)) -> String {
    let messages =
        std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    messages.collect::<Vec<_>>().join(": ")
}
