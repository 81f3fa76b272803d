//! `--output report`.

use jsondrip::{
    Answer, Attempt, Error, Finish, Mode, Options, Parser, Problem, Repair, Reply, StepDown,
    ToolCall, Usage,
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
        Ok(answer) => (
            &answer.report,
            Some(RawValue::from_string(answer.document.to_string())?),
            None,
        ),
        Err(error) => {
            let (kind, partial) = (
                error.kind().as_str(),
                RawValue::from_string(error.partial().to_string())?,
            );
            let failure = Failure {
                kind,
                message: error.to_string(),
                problems: error.problems(),
                position: error.position(),
                partial,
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
    let (repairs, fault_at) =
        last.map_or((&[][..], None), |last| (&last.repairs[..], last.fault_at));
    serde_json::to_string(&Report {
        value,
        error,
        repairs,
        fault_at,
        reply,
        run,
    })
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
    let arguments = document
        .ok()
        .and_then(|document| RawValue::from_string(document.to_string()).ok());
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
        mode: attempt.mode,
        model: attempt.model.as_deref(),
        request_id: attempt.request_id.as_deref(),
        finish: attempt.reply.finish,
        usage: known(attempt.reply.usage),
    }
}
