//! Reports as JSON, from which the package makes its records.

use jsondrip::{Attempt, Document, Error, Report};
use serde_json::{Value, json};

pub fn of_answer(report: &Report, document: &Document) -> String {
    let mut details = run(report);
    details["repairs"] = json!(document.repairs());
    details.to_string()
}

/// The partial values are text, so that their numbers keep every digit.
pub fn of_error(error: &Error) -> String {
    let mut details = run(error.report());
    details["text"] = error.text().into();
    details["problems"] = json!(error.problems());
    details["partial"] = error.draft().unwrap_or(error.partial()).to_string().into();
    details["status"] = error.status().into();
    details.to_string()
}

fn run(report: &Report) -> Value {
    json!({
        "attempts": Value::from_iter(report.attempts.iter().map(attempt)),
        "usage": report.usage,
        "known_usage": report.known_usage,
    })
}

fn attempt(attempt: &Attempt) -> Value {
    json!({
        "text": attempt.text,
        "reasoning": attempt.reply.reasoning,
        "finish": attempt.reply.finish,
        "usage": attempt.reply.usage,
        "error": attempt.error.map(|kind| kind.as_str()),
        "problems": attempt.problems,
        "follow_up": attempt.follow_up,
        "places": attempt.places,
        "mode": attempt.mode,
        "model": attempt.model,
        "request_id": attempt.request_id,
    })
}
