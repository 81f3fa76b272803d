//! Replies to a request for a call.

use jsondrip::{ErrorKind, Extractor, Mode, Scripted};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    DeleteAccount { id: u32 },
    LookUp { id: u32 },
}

async fn in_tool_mode(reply: &str) -> Result<Action, ErrorKind> {
    let actions = Extractor::<Action>::new(Scripted::new([reply]))
        .mode(Mode::Tool)
        .attempts(1);
    actions
        .ask("Go")
        .await
        .map(|answer| answer.value)
        .map_err(|error| error.kind())
}

#[tokio::test]
async fn text_counts_as_a_call_only_if_it_is_nothing_else() {
    for reply in [
        r#"<think>Easy.</think><tool_call>{"name": "look_up", "arguments": {"id": 7}}</tool_call>"#,
        r#"[TOOL_CALLS][{"name": "look_up", "arguments": "{\"id\": 7}"}]"#,
        r#"[TOOL_CALLS]look_up[ARGS]{"id": 7}"#,
        "```json\n{\"look_up\": {\"id\": 7}}\n```",
    ] {
        assert_eq!(
            in_tool_mode(reply).await,
            Ok(Action::LookUp { id: 7 }),
            "{reply}"
        );
    }
    for (reply, kind) in [
        (
            r#"I will NOT run {"delete_account": {"id": 7}} until you confirm."#,
            ErrorKind::NoJson,
        ),
        (
            r#"不要执行{"delete_account": {"id": 7}}"#,
            ErrorKind::NoJson,
        ),
        (
            r#"{"name": "undo", "arguments": {"delete_account": {"id": 7}}}"#,
            ErrorKind::Invalid,
        ),
        (
            r#"<function=undo>{"delete_account": {"id": 7}}</function>"#,
            ErrorKind::NoJson,
        ),
        (
            r#"{"name": "look_up", "arguments": {"id": 7}}{"name": "look_"#,
            ErrorKind::Truncated,
        ),
        (
            r#"{"name": "look_up", "arguments": {"id": 7, "id": 8}}"#,
            ErrorKind::Ambiguous,
        ),
    ] {
        assert_eq!(in_tool_mode(reply).await, Err(kind), "{reply}");
    }
}
