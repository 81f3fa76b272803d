//! Reading an HTTP response whose status is not success.

use std::time::{Duration, SystemTime};

use futures::StreamExt;

use super::failure::{Failure, Remedy, remedy_for};
use super::secrets::Secrets;

/// Only this much of an error's body is read.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) async fn read_failure(response: reqwest::Response, secrets: &Secrets) -> Failure {
    let (status, headers) = (response.status(), response.headers().clone());
    let (mut chunks, mut body) = (response.bytes_stream(), Vec::new());
    while let Some(Ok(chunk)) = if body.len() < MAX_ERROR_BYTES {
        chunks.next().await
    } else {
        None
    } {
        body.extend_from_slice(&chunk);
    }
    body.truncate(MAX_ERROR_BYTES);
    let text = String::from_utf8_lossy(&body);
    let json = crate::parse_partial(&*text);
    let mut failure = match json
        .root()
        .filter(|_| text.trim_start().starts_with(['{', '[']))
    {
        _ if status.is_redirection() => Failure::new(
            "a redirect, which is never followed; set the base URL to its target",
            Remedy::None,
        ),
        Some(error) => Failure::read(error, Some(status.as_u16())),
        None if text.trim().is_empty() => Failure::new(
            status.canonical_reason().unwrap_or("an error"),
            remedy_for(status.as_u16()),
        ),
        None => Failure::new(text, remedy_for(status.as_u16())),
    };
    secrets.redact_failure(&mut failure);
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let remedy = match header("x-should-retry") {
        Some("true") => Remedy::Resend,
        Some("false") if failure.remedy == Remedy::Resend => Remedy::None,
        _ => failure.remedy,
    };
    let seconds = |text: &str, unit: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok()
    };
    let until = |text: &str| {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    let hint = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    let hint = hint.or_else(|| {
        header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text)))
    });
    Failure {
        status: Some(status.as_u16()),
        remedy,
        retry_after: hint.or(failure.retry_after),
        ..failure
    }
}
