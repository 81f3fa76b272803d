//! Values without quotes or brackets: numbers and literals in other spellings, and bare words.

use super::grammar::{Grammar, State};
use super::scan;
use super::syntax::Halt;
use super::tolerance::Step;
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, Quotes, is_space, narrow};
use crate::problem::{Expected, Syntax};
use crate::value::Kind;

/// What a sketch writes in place of a scalar.
pub(crate) const TYPE_NAMES: &[&str] = &[
    "string", "str", "number", "integer", "int", "float", "boolean", "bool", "any",
];

impl Grammar {
    pub(crate) fn word(&mut self, at: Cursor<'_>) -> Step {
        let token = token(at)?;
        let scalar = match literal(token) {
            Some((kind, json)) => Some((kind, json.to_owned(), RepairKind::PythonLiteral)),
            None => number(token).map(|json| (Kind::Number, json, RepairKind::NumberSpelling)),
        };
        match scalar {
            Some((kind, json, repair)) if json == token || !self.options.strict => {
                self.tape.scalar(kind, &json);
                if json != token {
                    self.repairs.push((repair, at.pos));
                }
                if json != token && kind == Kind::Number {
                    self.tape.mark_respelled();
                }
                self.evidence += 1;
                (self.pos, self.state) = (at.pos + token.len(), State::AfterValue);
                Ok(())
            }
            _ if self.options.strict || self.depth == 0 => Err(self.unexpected(at)),
            _ => self.bare_word(at),
        }
    }

    fn bare_word(&mut self, at: Cursor<'_>) -> Step {
        let mut end = at;
        let mut brackets = 0;
        loop {
            let c = end.current()?;
            let spaced = end.previous().is_some_and(is_space);
            match narrow(c) {
                '(' => brackets += 1,
                ')' if brackets > 0 => brackets -= 1,
                ',' | ']' | '}' | ')' | '\n' | '\r' => break,
                // In `Suite # 5` the sign may be text.
                '#' if spaced && end.at_comment()? => return Err(unclear(at)),
                '/' if spaced && end.at_comment()? => break,
                // These belong to the document's structure, so the word cannot be told from it.
                ':' if !end
                    .past(c)
                    .current()
                    .map(|next| next == '/' || next.is_ascii_digit())? =>
                {
                    return Err(unclear(at));
                }
                '{' | '[' | '"' | '“' | '”' | '`' => return Err(unclear(at)),
                _ => {}
            }
            end = end.past(c);
        }
        let word = at.text[at.pos..end.pos].trim_end_matches(is_space);
        if word.is_empty() {
            return Err(self.unexpected(at));
        }
        let in_list = if self.frame.is_object() {
            None
        } else {
            self.objection_in_list(word, at, end)?
        };
        if let Some(cause) = objection(word).or(in_list) {
            self.refuse(cause, at.pos)?;
        }
        self.tape.scalar(Kind::String, word);
        self.repairs.push((RepairKind::BareWord, at.pos));
        self.container_evidence = 0;
        (self.pos, self.state) = (at.pos + word.len(), State::AfterValue);
        Ok(())
    }

    /// Why the bare word between `start` and `end` may not be an item.
    fn objection_in_list(
        &self,
        word: &str,
        start: Cursor<'_>,
        end: Cursor<'_>,
    ) -> Ahead<Option<Syntax>> {
        let before = start
            .before()
            .trim_end()
            .strip_suffix(',')
            .unwrap_or_default()
            .trim_end();
        let after_quote = before.ends_with(|c| Quotes::opened_by(c).is_some());
        let after_other = self.tape.children() > 0
            && (self.tape.last_kind() != Some(Kind::String) || before.ends_with([']', '}']));
        // `[1, 2, and so on]`, `["x", 等等]`, `[x, y, usw.]` and `["a", rest omitted]` stand for items that are not there.
        let is_phrase =
            word.contains(' ') && (after_quote || !word.starts_with(char::is_uppercase));
        let is_last =
            self.tape.children() > 0 && end.peek_past_space()?.is_some_and(|c| self.closes(c));
        if after_other
            || ((is_phrase || is_last) && after_quote)
            || word.contains(['、', '،'])
            || (is_last && (is_phrase || word.ends_with('.')))
        {
            return Ok(Some(Syntax::UnclearWord));
        }
        // `$1,200` is one amount.
        let is_split = word.ends_with(|c: char| c.is_ascii_digit())
            && end.current()? == ','
            && end.past(',').current()?.is_ascii_digit();
        Ok(is_split.then_some(Syntax::UnclearWord))
    }
}

fn unclear(at: Cursor<'_>) -> Halt {
    let cause = match at.rest().chars().next() {
        Some('`') => Syntax::Expected(Expected::ValueBeforeFence),
        Some('<') => Syntax::Placeholder,
        _ => Syntax::UnclearWord,
    };
    Halt::Syntax(cause, at.pos)
}

/// The text up to the next space, punctuation or comment.
pub(crate) fn token(at: Cursor<'_>) -> Ahead<&str> {
    let mut end = at;
    loop {
        end.take_while(|c| {
            !is_space(c)
                && !matches!(
                    narrow(c),
                    ',' | '[' | ']' | '{' | '}' | ')' | '"' | '“' | '`' | '<' | '/' | '#'
                )
        })?;
        match end.peek()? {
            Some(c @ ('/' | '#')) if !end.at_comment()? => end = end.past(c),
            _ => return Ok(&at.text[at.pos..end.pos]),
        }
    }
}

/// The kind and JSON of `true`, `False`, `None` and the like.
pub(crate) fn literal(word: &str) -> Option<(Kind, &'static str)> {
    match word {
        "true" | "True" | "TRUE" => Some((Kind::Bool, "true")),
        "false" | "False" | "FALSE" => Some((Kind::Bool, "false")),
        "null" | "Null" | "NULL" | "None" => Some((Kind::Null, "null")),
        _ => None,
    }
}

/// The JSON for a number in JSON5's or Python's spelling, or in full-width digits.
fn number(word: &str) -> Option<String> {
    let word: String = word.chars().map(narrow).collect();
    let (sign, unsigned) = match word.strip_prefix('-') {
        Some(unsigned) => ("-", unsigned),
        None => ("", word.strip_prefix('+').unwrap_or(&word)),
    };
    if let Some(hex) = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        // Anything longer is an address or a hash.
        let value = u64::from_str_radix(hex, 16)
            .ok()
            .filter(|_| hex.len() <= 16 && !hex.starts_with('+'))?;
        return Some(format!("{sign}{value}"));
    }
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    // `1_000` is a number, but `2024_01` is a name.
    let in_thousands =
        !whole.starts_with('_') && whole.split('_').skip(1).all(|group| group.len() == 3);
    if !in_thousands || whole.starts_with('-') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let zero = if whole.is_empty() { "0" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!(
        "{sign}{zero}{}{point}{fraction}{exponent}",
        whole.replace('_', "")
    ))
    .filter(|json| scan::is_number(json))
}

pub(crate) fn is_ellipsis(text: &str) -> bool {
    ["..", "…", "⋯", "・・", "。。", "··", "．．"]
        .iter()
        .any(|dots| text.starts_with(dots))
}

/// Why a bare word may not be read as a string.
fn objection(word: &str) -> Option<Syntax> {
    const NO_VALUES: &[&str] = &[
        "nan",
        "infinity",
        "inf",
        "undefined",
        "nil",
        "none",
        "null",
        "true",
        "false",
        "nul",
        "tru",
        "fals",
    ];

    let among =
        |names: &[&str], word: &str| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    let is_url = word.contains("://") && !word.contains(is_space);
    let unsigned = word.trim_start_matches(['+', '-']);

    if word.contains("..") || word.contains(['…', '⋯']) || among(&["etc", "etc."], word) {
        Some(Syntax::Ellipsis)
    } else if word.starts_with('<') || among(TYPE_NAMES, word) || word.starts_with("string ") {
        Some(Syntax::Placeholder)
    } else if among(NO_VALUES, unsigned.rsplit('.').next().unwrap_or(unsigned)) {
        Some(Syntax::NotJson)
    } else if is_url {
        None
    } else if unsigned.starts_with(|c: char| c == '.' || narrow(c).is_ascii_digit()) {
        numeric_objection(word)
    } else if word.contains(['(', '*', '+', '=', '<', '>', '|', '^', '\\', ';', ':'])
        || [" - ", " / ", " '", "//"]
            .iter()
            .any(|operator| word.contains(operator))
        || word.ends_with(|c| Quotes::opened_by(c).is_some())
        || word.starts_with(['«', '»', '‹', '„', '「', '『'])
        || word.contains(char::is_control)
        || !word.contains(char::is_alphanumeric)
    {
        Some(Syntax::UnclearWord)
    } else {
        None
    }
}

/// Of the words that start like a number, only dates, times, versions, ids and amounts with a unit
/// are text. `3-5` and `1/2` could be sums.
fn numeric_objection(word: &str) -> Option<Syntax> {
    let pattern: String = word
        .chars()
        .take(11)
        .map(|c| if c.is_ascii_digit() { '0' } else { c })
        .collect();
    let only = |extra: &str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || extra.contains(c))
    };
    let is_date = pattern.starts_with("0000-00-00") && only("-:.+ ");
    let is_time = (pattern.starts_with("0:00") || pattern.starts_with("00:00")) && only(":. ");
    let is_version = word.matches('.').count() >= 2 && only(".-") && !word.contains(".000");
    let has_letters =
        word.contains(|c: char| c == '%' || (c.is_alphabetic() && !matches!(c, 'e' | 'E' | 'x')));
    let is_uuid = word.len() == 36 && word.matches('-').count() == 4;
    if is_date || is_time || is_version || ((has_letters || is_uuid) && only("-._% ")) {
        None
    } else if word.trim_start_matches('-').starts_with('0') && only("-.") {
        Some(Syntax::LeadingZero)
    } else {
        Some(Syntax::Arithmetic)
    }
}
