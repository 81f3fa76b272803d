//! Whether a reply is nothing but a call, as a chat template writes one.

use super::finder::Finder;

/// The words that templates put around a call, outside their tags.
const TEMPLATE_WORDS: &[&str] = &[
    "json",
    "function",
    "functions",
    "call",
    "assistant",
    "commentary",
    "final",
    "to",
];

impl Finder {
    /// Each word outside the documents that is no part of a chat template. For a call, that leaves the function's name at most.
    pub(crate) fn words_around_calls<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let starts = std::iter::once(self.prose.start)
            .chain(self.candidates.iter().map(|candidate| candidate.span.end));
        let ends = self
            .candidates
            .iter()
            .map(|candidate| candidate.span.start)
            .chain([text.len()]);
        starts
            .zip(ends)
            .flat_map(|(start, end)| words(text.get(start..end).unwrap_or_default()))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let outside_tags =
        text.split_inclusive(['>', ']'])
            .flat_map(|piece| match piece.rsplit_once(['<', '[']) {
                // `<function=lookup>` names the function, and `[ARGS]` does not.
                Some((before, tag))
                    if tag.ends_with('>')
                        && tag
                            .split_whitespace()
                            .skip(1)
                            .all(|word| word.contains(['=', '>']))
                        && !tag.starts_with('!') =>
                {
                    [before, tag.split_once('=').map_or("", |(_, name)| name)]
                }
                Some((before, tag)) if !tag.contains(|c: char| c.is_lowercase() || c == ' ') => {
                    [before, ""]
                }
                _ => [piece, ""],
            });
    let words = outside_tags
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')));
    words.filter(|word| {
        word.contains(char::is_alphabetic)
            && !TEMPLATE_WORDS
                .iter()
                .any(|known| known.eq_ignore_ascii_case(word))
    })
}

#[test]
fn templates_leave_only_the_name() {
    for (text, expected) in [
        ("<tool_call>\n```json", ""),
        ("[TOOL_CALLS]look_up[ARGS]", "look_up"),
        ("<function=look_up>", "look_up"),
        (
            "<|tool_call_begin|>functions.look_up:0<|tool_call_argument_begin|>",
            "look_up",
        ),
        (
            "<|channel|>commentary to=functions.look_up <|constrain|>json<|message|>",
            "look_up",
        ),
        ("I will NOT run", "I will NOT run"),
        ("<!-- do not -->", "do not"),
        ("不要执行", "不要执行"),
    ] {
        assert_eq!(words(text).collect::<Vec<_>>().join(" "), expected);
    }
}
