//! The tags and tokens that models put around their reasoning and their answer.

use crate::parse::cursor::{Ahead, Cursor, Wait};

/// One way of marking reasoning. Case is ignored.
pub(crate) struct Reasoning {
    start: &'static str,
    /// They all begin with the same byte.
    ends: &'static [&'static str],
    opened: Opened,
}

#[derive(PartialEq, Eq)]
enum Opened {
    /// In the reply, or else by the chat template, so that the end alone makes a draft of all before it.
    Anywhere,
    /// In the reply, since the end has other uses.
    InReply,
    /// By the reply's first word, when a server has stripped the special tokens around it.
    AsFirstWord,
    /// By a phrase that opens the reply.
    AtStart,
}

const fn reasoning(
    start: &'static str,
    ends: &'static [&'static str],
    opened: Opened,
) -> Reasoning {
    Reasoning {
        start,
        ends,
        opened,
    }
}

#[rustfmt::skip]
const REASONING: &[Reasoning] = &[
    // DeepSeek, Qwen, GLM, and prompts that ask for a tag.
    reasoning("<think>", &["</think>"], Opened::Anywhere),
    reasoning("<thinking>", &["</thinking>"], Opened::Anywhere),
    reasoning("<thought>", &["</thought>"], Opened::Anywhere),
    reasoning("<reasoning>", &["</reasoning>"], Opened::Anywhere),
    reasoning("<scratchpad>", &["</scratchpad>"], Opened::Anywhere),
    reasoning("<reflection>", &["</reflection>"], Opened::InReply),
    reasoning("<inner_monologue>", &["</inner_monologue>"], Opened::Anywhere),
    // Mistral, Seed, MiniMax, LongCat, Kimi.
    reasoning("[think]", &["[/think]"], Opened::Anywhere),
    reasoning("<seed:think>", &["</seed:think>"], Opened::Anywhere),
    reasoning("<mm:think>", &["</mm:think>"], Opened::Anywhere),
    reasoning("<longcat_think>", &["</longcat_think>"], Opened::Anywhere),
    reasoning("◁think▷", &["◁/think▷"], Opened::Anywhere),
    // OpenThinker, Command, Apertus, Solar.
    reasoning("<|begin_of_thought|>", &["<|end_of_thought|>"], Opened::Anywhere),
    reasoning("<|start_thinking|>", &["<|end_thinking|>"], Opened::Anywhere),
    reasoning("<|inner_prefix|>", &["<|inner_suffix|>"], Opened::Anywhere),
    reasoning("<|think|>", &["<|end|>"], Opened::InReply),
    // Gemma, MedGemma.
    reasoning("<|channel>thought", &["<channel|>"], Opened::Anywhere),
    reasoning("<unused94>thought", &["<unused95>"], Opened::Anywhere),
    // Prompts that ask for a fence.
    reasoning("```think", &["\n```\n", "\n```\r\n"], Opened::InReply),
    reasoning("```thought", &["\n```\n", "\n```\r\n"], Opened::InReply),
    reasoning("```reasoning", &["\n```\n", "\n```\r\n"], Opened::InReply),
    // Apriel, Ollama's command, Open WebUI, and prompts in Chinese.
    reasoning("here are my reasoning steps:", &["[begin final response]"], Opened::AtStart),
    reasoning("thinking...\n", &["...done thinking."], Opened::AtStart),
    reasoning("<details type=\"reasoning\"", &["</details>"], Opened::InReply),
    reasoning("<思考>", &["</思考>"], Opened::Anywhere),
    // gpt-oss.
    reasoning("<|channel|>analysis", &["<|end|>", "<|channel|>final"], Opened::InReply),
    reasoning("analysis", &["assistantfinal", "assistantcommentary"], Opened::AsFirstWord),
];

/// What is left of a chat template before the answer.
const ANSWER_TOKENS: &[&str] = &[
    "<|start|>assistant",
    "<|channel|>final",
    "<|message|>",
    "<|start_response|>",
    "<|begin_of_solution|>",
    "<|begin_of_box|>",
];

/// Whether a marker other than the reply's first word may start with `c`.
pub(crate) fn may_start_with(c: char) -> bool {
    matches!(c, '<' | '[' | '◁' | '`')
}

/// Whether a marker that only opens a reply may start with `c`.
pub(super) fn may_open_with(c: char) -> bool {
    matches!(c.to_ascii_lowercase(), 'a' | 'h' | 't')
}

/// Steps over the start of reasoning, if one comes next.
pub(crate) fn eat_start(
    at: &mut Cursor<'_>,
    is_first_word: bool,
) -> Ahead<Option<&'static Reasoning>> {
    for marker in REASONING {
        let mut after = *at;
        if (matches!(marker.opened, Opened::Anywhere | Opened::InReply) || is_first_word)
            && after.eat_any(&[marker.start])?.is_some()
            && (marker.opened != Opened::AsFirstWord
                || after.peek()?.is_some_and(char::is_uppercase))
        {
            *at = after;
            return Ok(Some(marker));
        }
    }
    Ok(None)
}

/// Steps over the end of reasoning that the chat template may have opened.
pub(crate) fn eat_lone_end(at: &mut Cursor<'_>) -> Ahead<bool> {
    for marker in REASONING
        .iter()
        .filter(|marker| marker.opened == Opened::Anywhere)
    {
        if at.eat_any(marker.ends)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn eat_answer_token(at: &mut Cursor<'_>) -> Ahead<bool> {
    Ok(at.eat_any(ANSWER_TOKENS)?.is_some())
}

impl Reasoning {
    /// `skipped` without the end of the reasoning, if it has that.
    #[cfg(feature = "schema")]
    pub fn without_end<'a>(&self, skipped: &'a str) -> &'a str {
        let before = |end: &&str| {
            let (before, last) = skipped.split_at_checked(skipped.len().checked_sub(end.len())?)?;
            last.eq_ignore_ascii_case(end).then_some(before)
        };
        self.ends.iter().find_map(before).unwrap_or(skipped)
    }

    /// Moves `at` past the end of the reasoning or, if that has not come, as far as is safe.
    pub fn skip(&self, at: &mut Cursor<'_>) -> Ahead<()> {
        loop {
            let found = memchr::memchr(self.ends[0].as_bytes()[0], at.rest().as_bytes());
            at.pos += found.unwrap_or(at.rest().len());
            found.ok_or(Wait)?;
            if at.eat_any(self.ends)?.is_some() {
                return Ok(());
            }
            *at = at.past(at.current()?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marker_hides_a_draft_and_an_open_one_is_a_cut() {
        let read = |reply: String| {
            crate::Parser::ended(&reply)
                .finish()
                .map(|document| document.to_string())
                .map_err(|error| error.kind())
        };
        for Reasoning {
            start,
            ends,
            opened,
        } in REASONING
        {
            assert!(
                start.starts_with(may_start_with)
                    || (!matches!(opened, Opened::Anywhere | Opened::InReply)
                        && start.starts_with(may_open_with))
            );
            assert_eq!(
                read(format!(r#"{start}Say {{"a": 0}}"#)),
                Err(crate::ErrorKind::Truncated),
                "{start}"
            );
            for end in *ends {
                assert_eq!(
                    read(format!(r#"{start}Say {{"a": 0}}{end}{{"a": 1}}"#)).as_deref(),
                    Ok(r#"{"a":1}"#),
                    "{start}"
                );
                let alone = read(format!(r#"Say {{"a": 0}}{end}{{"a": 1}}"#));
                assert_eq!(alone.is_ok(), *opened == Opened::Anywhere, "{end}");
            }
        }
    }
}
