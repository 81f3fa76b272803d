//! Reading an HTTP response whose status is not success.

use std::time::{Duration, SystemTime};

use futures::StreamExt;

use super::failure::{ProviderError, Remedy};
use super::receiver::Redact;

/// Only this much of an error's body is read.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) async fn read_failure(response: reqwest::Response, redact: &Redact) -> ProviderError {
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
    let mut text = String::from_utf8_lossy_owned(body);
    redact(&mut text);
    let text = match text.trim() {
        _ if status.is_redirection() => {
            "a redirect, which is never followed; set the base URL to its target"
        }
        "" => status.canonical_reason().unwrap_or("an error"),
        text => text,
    };
    let mut failure = ProviderError::from_response(status.as_u16(), text);
    // JSON may have hidden a key behind escapes.
    failure.redact(redact);
    failure.request_id = request_id(&headers).map(Into::into);
    let header = |name: &str| headers.get(name)?.to_str().ok();
    // AWS names the kind of its own errors, and each of its 403s is about the caller.
    failure.is_about_account |= status == 403 && header("x-amzn-errortype").is_some();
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
    (failure.remedy, failure.retry_after) = (remedy, hint.or(failure.retry_after));
    failure
}

pub(super) fn request_id(headers: &reqwest::header::HeaderMap) -> Option<String> {
    let names = [
        "x-request-id",
        "request-id",
        "apim-request-id",
        "x-amzn-requestid",
    ];
    names
        .iter()
        .find_map(|&name| Some(headers.get(name)?.to_str().ok()?.to_owned()))
}
