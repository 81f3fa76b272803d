use serde_json::json;

use super::super::{AnswerKind, Task};
use super::*;
use crate::{Format, Mode, Problem, Protocol, ProviderError, Schema};

fn ladder(mode: Mode) -> Arc<Ladder> {
    let schema = Schema::new(json!({"type": "object", "properties": {"a": {"type": "integer"}}}));
    let task = Task {
        mode,
        ..Task::new(AnswerKind::Json(schema))
    };
    Arc::new(Ladder::new(Arc::new(task), Some(Protocol::OpenAiChat), true).unwrap())
}

fn policy(effort: Effort, ladder: &Arc<Ladder>) -> Policy {
    Policy::new(effort, ladder.clone(), vec![Message::user("Go")])
}

fn attempt() -> Attempt {
    let mut reply = Reply::default();
    (reply.text, reply.size) = ("{}".into(), 2);
    Attempt::new(reply)
}

fn bad_reply(policy: &mut Policy, elapsed: Duration) -> Decision {
    let error = Error::new(ErrorKind::Invalid, "bad").with_problems([Problem::new("", "Mend it.")]);
    policy.reject(error, Some(attempt()), elapsed)
}

fn status(policy: &mut Policy, status: u16, message: &str) -> Decision {
    policy.reject(
        ProviderError::from_response(status, message).into(),
        None,
        Duration::ZERO,
    )
}

fn answer(policy: &mut Policy) -> Report {
    policy.accept(attempt(), &Document::new(crate::parse_partial("{}")));
    policy.take_report()
}

#[test]
fn each_attempt_has_its_own_network_retries() {
    let mut policy = policy(Effort::default(), &ladder(Mode::Prompt));
    for _ in 0..2 {
        std::assert_matches!(status(&mut policy, 503, "busy"), Decision::Resend(..));
        std::assert_matches!(status(&mut policy, 503, "busy"), Decision::Resend(..));
        assert!(
            matches!(bad_reply(&mut policy, Duration::ZERO), Decision::AskAgain(retry) if retry.text() == "{}")
        );
    }
    assert_eq!(policy.stop(), Stop::AtRunaway);
    let last: Vec<bool> = (0..3)
        .map(|_| matches!(status(&mut policy, 503, "busy"), Decision::GiveUp(_)))
        .collect();
    assert_eq!(last, [false, false, true]);
}

#[test]
fn nothing_is_sent_that_would_start_after_the_deadline() {
    let effort = Effort {
        deadline: Some(Duration::from_secs(10)),
        ..Effort::default()
    };
    let is_late = |decision| matches!(decision, Decision::GiveUp(error) if error.kind() == ErrorKind::Deadline);
    let mut told = policy(effort.clone(), &ladder(Mode::Prompt));
    assert!(!is_late(bad_reply(&mut told, Duration::from_secs(9))));
    assert!(is_late(bad_reply(&mut told, Duration::from_secs(10))));
    assert_eq!(told.take_report().attempts.len(), 2);
    let busy = ProviderError::transient("busy").with_retry_after(Duration::from_secs(11));
    assert!(is_late(policy(effort, &ladder(Mode::Prompt)).reject(
        busy.into(),
        None,
        Duration::ZERO
    )));
}

#[test]
fn a_refusal_of_something_else_is_final() {
    for message in [
        "prompt is too long: 210000 tokens > 200000 maximum",
        "This model's maximum context length is 8192 tokens, and your messages and functions have 9000",
        "Invalid value for 'top_p': must be at most 1",
        "Your prompt was flagged. For more information, see our policy",
    ] {
        for mode in [Mode::Auto, Mode::Tool] {
            assert!(
                matches!(
                    status(&mut policy(Effort::default(), &ladder(mode)), 400, message),
                    Decision::GiveUp(_)
                ),
                "{message}"
            );
        }
    }
}

#[test]
fn a_mode_is_remembered_only_if_the_server_named_what_it_does_not_take() {
    for (message, next) in [
        ("response_format is not available", Mode::Tool),
        (
            "Invalid schema for response_format 'a': In context=(), 'type' is missing",
            Mode::Tool,
        ),
        ("Bad Request", Mode::Native),
    ] {
        let ladder = ladder(Mode::Auto);
        let mut first = policy(Effort::default(), &ladder);
        std::assert_matches!(status(&mut first, 400, message), Decision::StepDown);
        let report = answer(&mut first);
        assert_eq!(
            (report.step_downs[0].from, report.attempts[0].mode),
            (Mode::Native, Some(Mode::Tool))
        );
        assert_eq!(policy(Effort::default(), &ladder).method().mode, next);
    }
}

#[test]
fn a_step_down_drops_just_what_was_refused() {
    let after = |messages: &[&str]| {
        let mut policy = policy(Effort::default(), &ladder(Mode::Auto));
        for message in ["json_schema is not available"].iter().chain(messages) {
            assert!(
                matches!(status(&mut policy, 400, message), Decision::StepDown),
                "{message}"
            );
        }
        match policy.request().format {
            Format::Tools { forced, tools, .. } => Some((forced, tools[0].strict)),
            _ => None,
        }
    };
    let (forced, complex) = (
        "Thinking mode does not support this tool_choice",
        "The schema is too complex for compilation",
    );
    assert_eq!(after(&[]), Some((true, true)));
    assert_eq!(after(&[forced]), Some((false, true)));
    assert_eq!(after(&[complex]), Some((true, false)));
    assert_eq!(after(&[forced, complex]), Some((false, false)));
    assert_eq!(after(&["this model does not support tools"]), None);
}
