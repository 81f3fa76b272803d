//! `--output report`.

use std::ops::Range;

use jsondrip::{
    Answer, Attempt, Change, Error, Finish, FollowUpKind, Kind, Mode, Node, Options, Parser,
    Problem, Repair, Reply, StepDown, ToolCall, Usage,
};
use serde::Serialize;
use serde_json::value::RawValue;

/// Which of the optional parts a report has.
#[derive(Clone, Copy)]
pub struct Sections {
    pub reply: bool,
    pub attempts: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure<'a>>,
    repairs: &'a [Repair],
    fault_at: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<ReplyParts<'a>>,
    #[serde(flatten)]
    run: Option<Run<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    kind: &'static str,
    message: String,
    problems: &'a [Problem],
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<jsondrip::Position>,
    partial: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Kept>,
}

/// The longest list of an answer that was not accepted.
#[derive(Serialize)]
struct Kept {
    path: String,
    valid: Vec<Box<RawValue>>,
    invalid: Vec<BadItem>,
    unfinished: Option<Box<RawValue>>,
    whole: bool,
}

#[derive(Serialize)]
struct BadItem {
    index: usize,
    value: Box<RawValue>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Changed<'a> {
    Value {
        path: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        before: Option<Box<RawValue>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        after: Option<Box<RawValue>>,
    },
    Items {
        path: &'a str,
        added: &'a Range<usize>,
    },
}

#[derive(Serialize)]
struct ReplyParts<'a> {
    text: &'a str,
    reasoning: &'a str,
    refusal: &'a str,
    tool_calls: Vec<Call<'a>>,
    finish: Finish,
    provider_finish: Option<&'a str>,
    usage: Option<Usage>,
}

#[derive(Serialize)]
struct Call<'a> {
    name: &'a str,
    arguments: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments_raw: Option<&'a str>,
}

#[derive(Serialize)]
struct Run<'a> {
    attempts: Vec<Try<'a>>,
    interrupted: Vec<Try<'a>>,
    step_downs: &'a [StepDown],
    usage: Option<Usage>,
    known_usage: Option<Usage>,
    seconds: f64,
}

#[derive(Serialize)]
struct Try<'a> {
    text: &'a str,
    error: Option<&'static str>,
    problems: &'a [Problem],
    repairs: &'a [Repair],
    fault_at: Option<usize>,
    stopped_early: bool,
    follow_up: Option<FollowUpKind>,
    places: &'a [String],
    changes: Vec<Changed<'a>>,
    mode: Option<Mode>,
    model: Option<&'a str>,
    request_id: Option<&'a str>,
    finish: Finish,
    usage: Option<Usage>,
}

pub fn write<T>(
    outcome: &Result<Answer<T>, Error>,
    sections: Sections,
) -> serde_json::Result<String> {
    let (record, value, error) = match outcome {
        Ok(answer) => (&answer.report, Some(raw(&answer.document)), None),
        Err(error) => {
            let (kind, partial) = (error.kind().as_str(), raw(error.partial()));
            let failure = Failure {
                kind,
                message: error.to_string(),
                problems: error.problems(),
                position: error.position(),
                partial,
                items: kept(error),
            };
            (error.report(), None, Some(failure))
        }
    };
    let last = record.attempts.last();
    let run = sections.attempts.then(|| Run {
        attempts: record.attempts.iter().map(attempt).collect(),
        interrupted: record.interrupted.iter().map(attempt).collect(),
        step_downs: &record.step_downs,
        usage: known(record.usage),
        known_usage: known(record.known_usage),
        seconds: record.duration.as_secs_f64(),
    });
    let reply = last
        .filter(|_| sections.reply)
        .map(|last| reply(&last.reply));
    let repairs = outcome
        .as_ref()
        .map_or(&[][..], |answer| answer.document.repairs());
    let fault_at = last.and_then(|last| last.fault_at);
    serde_json::to_string(&Report {
        value,
        error,
        repairs,
        fault_at,
        reply,
        run,
    })
}

/// A value with every number's own digits.
fn raw(value: impl ToString) -> Box<RawValue> {
    RawValue::from_string(value.to_string()).expect("a value is written as JSON")
}

/// The list with the most items among those that no other list holds.
fn longest_list(value: Node<'_>) -> Option<Node<'_>> {
    let own = (value.kind() == Kind::Array).then_some(value);
    own.or_else(|| {
        value
            .members()
            .filter_map(|(_, member)| longest_list(member))
            .max_by_key(|list| list.len())
    })
}

fn kept(error: &Error) -> Option<Kept> {
    let list = longest_list(error.draft()?.root()?)?;
    let (path, items) = (list.path(), list.children().collect::<Vec<_>>());
    let kept = error.items::<crate::Unread>(&path)?;
    Some(Kept {
        path,
        valid: kept
            .valid
            .iter()
            .map(|&(index, _)| raw(items[index]))
            .collect(),
        invalid: kept
            .invalid
            .into_iter()
            .map(|(index, value)| BadItem {
                index,
                value: raw(value),
            })
            .collect(),
        unfinished: kept.unfinished.map(raw),
        whole: kept.is_whole,
    })
}

fn change(change: &Change) -> Option<Changed<'_>> {
    match change {
        Change::Value {
            path,
            before,
            after,
        } => Some(Changed::Value {
            path,
            before: before.as_ref().map(raw),
            after: after.as_ref().map(raw),
        }),
        Change::Items { path, added } => Some(Changed::Items { path, added }),
        _ => None,
    }
}

fn known(usage: Usage) -> Option<Usage> {
    usage.is_known().then_some(usage)
}

fn reply(reply: &Reply) -> ReplyParts<'_> {
    ReplyParts {
        text: &reply.text,
        reasoning: &reply.reasoning,
        refusal: &reply.refusal,
        tool_calls: reply.tool_calls.iter().map(call).collect(),
        finish: reply.finish,
        provider_finish: reply.provider_finish.as_deref(),
        usage: known(reply.usage),
    }
}

fn call(call: &ToolCall) -> Call<'_> {
    let mut parser = Parser::with_options(Options::new().strict(true));
    let document = parser
        .push(call.arguments_json())
        .and_then(|()| parser.finish());
    let arguments = document.ok().map(raw);
    Call {
        name: &call.name,
        arguments_raw: arguments.is_none().then_some(&call.arguments),
        arguments,
    }
}

fn attempt(attempt: &Attempt) -> Try<'_> {
    Try {
        text: &attempt.text,
        error: attempt.error.map(|kind| kind.as_str()),
        problems: &attempt.problems,
        repairs: &attempt.repairs,
        fault_at: attempt.fault_at,
        stopped_early: attempt.stopped_early,
        follow_up: attempt.follow_up,
        places: &attempt.places,
        changes: attempt.changes.iter().filter_map(change).collect(),
        mode: attempt.mode,
        model: attempt.model.as_deref(),
        request_id: attempt.request_id.as_deref(),
        finish: attempt.reply.finish,
        usage: known(attempt.reply.usage),
    }
}
