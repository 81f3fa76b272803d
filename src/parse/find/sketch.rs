//! Telling a document that shows the form of an answer from one that gives it.

use crate::parse::json::words::TYPE_NAMES;
use crate::value::{Kind, Node};

/// With these, a bare word may be meant as text, but a whole document of such words is not.
const OTHER_TYPE_NAMES: &[&str] = &["array", "list", "object", "null"];
/// A longer value is no placeholder.
const LONGEST: usize = 80;

/// A document in which every value stands for one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sketch {
    /// Values such as `___`, `...` and `<name>`.
    pub blanks: usize,
    /// Values such as `string`, which an answer may also hold.
    pub type_names: usize,
}

impl Sketch {
    /// False if the first scalar in `value` is plainly no placeholder, which is so for nearly every answer.
    #[inline]
    pub fn may_be(value: Node<'_>) -> bool {
        let leaf = std::iter::successors(Some(value), |node| node.children().next())
            .last()
            .unwrap_or(value);
        match leaf.kind() {
            Kind::Number | Kind::Bool => false,
            Kind::String => {
                let text = leaf.text();
                let word = &text[..text
                    .bytes()
                    .take(8)
                    .take_while(u8::is_ascii_alphabetic)
                    .count()];
                text.len() <= 2 * LONGEST
                    && (text.starts_with(['_', '.', '?', 'X', 'x', '…', '<', '[', '{', '＜', '【'])
                        || is_type_name(word)
                        || text.bytes().any(|byte| byte == b'|'))
            }
            _ => true,
        }
    }

    /// Reads the text and not the value, since a sketch is seldom valid JSON.
    pub fn of(mut text: &str) -> Option<Self> {
        let mut sketch = Self::default();
        while !text.is_empty() {
            // A placeholder may hold what would otherwise end a value: `<a, b>`, `"[name]"`.
            let (mut closer, mut previous, mut quotes) = (None, b' ', 0);
            let mut ends = text.bytes().take(2 * LONGEST).map(|byte| {
                quotes += usize::from(byte == b'"');
                closer = match (byte, std::mem::replace(&mut previous, byte)) {
                    (b'<', _) => Some(b'>'),
                    (b'[' | b'{', b'"') if quotes % 2 == 1 => Some(b'"'),
                    _ => closer.filter(|&closer| closer != byte),
                };
                closer.is_none() && matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b'\n')
            });
            let len = ends
                .position(|ends| ends)
                .or((text.len() <= LONGEST).then_some(text.len()))?;
            let piece = text[..len].split("//").next().unwrap_or_default();
            let is_in_angles = |colon: &(&str, &str)| colon.0.contains('<');
            let value = piece
                .split_once(':')
                .filter(|colon| !is_in_angles(colon))
                .map_or(piece, |(_, value)| value);
            match value.trim().trim_matches(['"', '\'']) {
                "null" => {}
                "" if !value.contains("\"\"") => {}
                value if is_blank(value) => sketch.blanks += 1,
                value if is_type(value) => sketch.type_names += 1,
                _ => return None,
            }
            text = text.get(len + 1..).unwrap_or_default();
        }
        (sketch != Self::default()).then_some(sketch)
    }
}

fn is_blank(value: &str) -> bool {
    let is_run = value.chars().count() >= 3 && value.chars().all(|c| matches!(c, '_' | '.' | '?'));
    // `XXX`, `xxxx-xx-xx`
    let is_crossed_out = ["XXX", "xxx"].iter().any(|run| {
        value.contains(run)
            && value
                .chars()
                .all(|c| run.contains(c) || !c.is_alphanumeric())
    });
    let brackets = [
        ("<", ">"),
        ("[", "]"),
        ("{{", "}}"),
        ("＜", "＞"),
        ("【", "】"),
    ];
    let name = brackets
        .iter()
        .find_map(|(open, close)| value.strip_circumfix(open, close));
    is_run
        || is_crossed_out
        || matches!(value, "…" | "……")
        || name.is_some_and(|name| {
            name.starts_with(|c: char| c.is_alphabetic() || matches!(c, ' ' | '.' | '_'))
                && !name.contains(['<', '@', '=', '[', '\\'])
                && !(value.starts_with('[') && name.contains([',', '-']))
        })
}

fn is_type_name(word: &str) -> bool {
    TYPE_NAMES
        .iter()
        .chain(OTHER_TYPE_NAMES)
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// `string`, `int | null`, `string (at most 5)`, or a choice such as `"a" | "b"`.
fn is_type(value: &str) -> bool {
    let is_name = |name: &str| is_type_name(name.trim().trim_end_matches('?'));
    let name = value.split(" (").next().unwrap_or(value);
    name.split('|').all(is_name) || name.split(" or ").all(is_name) || value.contains("\" | \"")
}

#[cfg(test)]
mod tests {
    use super::Sketch;

    #[test]
    fn a_sketch_has_only_placeholders() {
        for (text, counts) in [
            (r#"{"a": "___", "b": ["...", ...]}"#, Some((3, 0))),
            (
                "{\n  \"Ort\": <Name, oder: nichts>, // wo\n  \"n\": int | null\n}",
                Some((1, 1)),
            ),
            (
                r#"{"a": "string (at most 5)", "b": "x" | "y", "c": null}"#,
                Some((0, 2)),
            ),
            (
                r#"{"a": "[Nombre]", "b": "{{nom}}", "c": "【姓名】"}"#,
                Some((3, 0)),
            ),
            (r#"{"a": "XXX", "b": "xxxx-xx-xx"}"#, Some((2, 0))),
            (r#"{"a": "xXx", "b": "XX"}"#, None),
            (r#"{"a": "[1, 2]", "b": "[a-z]"}"#, None),
            (r#"{"a": "Heat", "b": <unknown>}"#, None),
            (r#"{"a": "", "b": "string"}"#, None),
            (r#"["</s>", "<a@example.com>"]"#, None),
            (r#"{"a": [], "b": null}"#, None),
        ] {
            assert_eq!(
                Sketch::of(text).map(|sketch| (sketch.blanks, sketch.type_names)),
                counts,
                "{text}"
            );
        }
    }
}
