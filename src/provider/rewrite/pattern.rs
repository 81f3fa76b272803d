//! Patterns, as the grammars that constrain sampling can read them.

/// `pattern` with `\d`, `\w` and `\s` written as classes. llama.cpp drops its whole grammar at one of those.
pub(super) fn spelled_out(pattern: &str) -> String {
    let (mut spelled, mut in_class, mut chars) = (String::new(), false, pattern.chars());
    while let Some(c) = chars.next() {
        let Some(escaped) = (c == '\\').then(|| chars.next()).flatten() else {
            in_class = c == '[' || (in_class && c != ']');
            spelled.push(c);
            continue;
        };
        let members = match escaped.to_ascii_lowercase() {
            'd' => "0-9",
            'w' => "A-Za-z0-9_",
            's' => r" \t\n\r",
            _ => "",
        };
        spelled += &match (in_class, escaped.is_ascii_uppercase()) {
            _ if members.is_empty() => format!("\\{escaped}"),
            (false, false) => format!("[{members}]"),
            (false, true) => format!("[^{members}]"),
            (true, false) => members.into(),
            (true, true) => format!("\\{escaped}"),
        };
    }
    spelled
}

/// Whether a strict mode can enforce `pattern`: it has no look-around, word boundary or back-reference.
pub(super) fn is_plain(pattern: &str) -> bool {
    let pattern = pattern.replace(r"\\", "");
    let mut escaped = pattern.split('\\').skip(1);
    !["(?=", "(?!", "(?<"]
        .iter()
        .any(|look| pattern.contains(look))
        && !escaped.any(|rest| rest.starts_with(|c| matches!(c, 'b' | 'B' | '1'..='9')))
}

#[test]
fn shorthands_become_classes() {
    assert_eq!(
        spelled_out(r"^-?\d+(\.\d+)?[\w.]\S\\d$"),
        r"^-?[0-9]+(\.[0-9]+)?[A-Za-z0-9_.][^ \t\n\r]\\d$"
    );
    assert!(is_plain(r"^a\\b$") && !is_plain(r"(a)\1") && !is_plain("(?!a)"));
}
