//! Everything that a model is told about a bad reply.
//!
//! Each problem is a short instruction, which models follow far better than a validator's own
//! message. No code reads these words.

use super::{Bound, Expected, Finding, JsonType, Syntax, Unit};
use crate::error::excerpt;
use crate::value::{Kind, Node, Quoted, pointer};

const MAX_CHOICES: usize = 64;
const MAX_KEYS: usize = 16;
const MAX_KEY_CHARS: usize = 60;

pub(crate) const ASK_FOR_TEXT: &str = "Reply with only the corrected answer.";
pub(crate) const ASK_FOR_JSON: &str = "Reply with only the corrected JSON.";
pub(crate) const ASK_FOR_CALL: &str = "Make the call again, corrected.";

pub(crate) const ASK_FOR_CALLS: &str =
    "None of these calls has been run. Make them again, corrected.";

/// What an agent is told of its final answer, whose form `shape` asks for.
pub(crate) fn final_answer(shape: &str) -> String {
    format!(
        "Call the functions that you need. When you need no more, give your final answer. {shape}"
    )
}

/// What a follow-up's schema, and so its function, is called.
pub(crate) const MEND_TITLE: &str = "corrections";
pub(crate) const CONTINUATION_TITLE: &str = "continuation";
pub(crate) const ASK_FOR_PLACES: &str = "The rest is kept, so do not write it again.";
pub(crate) const ASK_FOR_WHOLE: &str = "Write the whole answer again, from its start.";

/// The turn that opens a restated mend.
pub(crate) const ASK_FOR_KEPT: &str = "What do you have so far?";

/// `rest` with the usual spaces, after which more mends work. Indentation would be copied and paid for.
pub(crate) fn kept_part(rest: Node<'_>) -> String {
    let indented = format!("{rest:#}").replace(",\n", ", \n");
    indented.lines().map(str::trim_start).collect()
}

/// The description of a restated mend, from those of the objects that its places are in.
pub(crate) fn part_of(notes: &[&str]) -> String {
    format!("a part of this: {}", notes.join("; "))
}

/// The description of a place. A model cannot count rows, so it is shown the `row` that the place is, or is in.
pub(crate) fn place_note(
    own: Option<String>,
    row: Option<Node<'_>>,
    is_row: bool,
    is_removable: bool,
) -> String {
    const MAX_ROW_CHARS: usize = 200;
    let row = row.map(|row| {
        format!(
            "{} {}",
            if is_row { "in place of" } else { "in" },
            excerpt(&row.to_string(), MAX_ROW_CHARS)
        )
    });
    let removal = is_removable.then(|| "null removes it".to_owned());
    own.into_iter()
        .chain(row)
        .chain(removal)
        .collect::<Vec<_>>()
        .join("; ")
}

/// A model takes a whole number or a wrong item after the seam for kept, unless it is told.
const GO_ON: &str = "Nothing after that is kept, so go on from there to the end";

/// What a model is told after a reply that was cut off.
pub(crate) fn go_on(seam: Option<String>) -> String {
    let opening = "Your reply was cut off. What you wrote is kept, so write only the rest.";
    seam.map_or_else(|| opening.into(), |seam| format!("{opening} {seam}"))
}

/// Asks for a value that was cut off, and has no seam.
pub(crate) fn write_again(name: &str) -> String {
    format!(
        "Only {} is not kept: write it again from its start, just as you began it.",
        Quoted(name)
    )
}

/// Asks for the place `name` from the member `key` on. That is in `inner`, if not in the place itself.
pub(crate) fn repeat_member(name: &str, inner: Option<Node<'_>>, key: &str) -> String {
    format!(
        "{}with all of {} again, just as you began it. {GO_ON}.",
        start_of(name, inner),
        Quoted(key)
    )
}

fn start_of(name: &str, inner: Option<Node<'_>>) -> String {
    match inner {
        Some(inner) => format!(
            "Start {} where the cut is, and start what was {} ",
            Quoted(name),
            self::name(Some(inner.root()), &inner.path())
        ),
        None => format!("Start {} ", Quoted(name)),
    }
}

/// Asks for the place `name` from the items of `run` on. They are in `inner`, if that is not the place itself.
pub(crate) fn repeat_seam(name: &str, inner: Option<Node<'_>>, run: &[Node<'_>]) -> String {
    let start = start_of(name, inner);
    let items = if run.len() == 1 {
        "this item"
    } else {
        "these items"
    };
    let run: Vec<String> = run.iter().map(ToString::to_string).collect();
    format!(
        "{start}with {items} again, unchanged. {GO_ON}:\n{}",
        run.join(",\n")
    )
}

/// The line above the list of problems.
pub(crate) fn heading(follows_reply: bool, stopped_early: bool) -> &'static str {
    match (follows_reply, stopped_early) {
        (true, true) => "Your reply was stopped before its end, because it needs these changes:",
        (true, false) => "Your reply needs these changes:",
        (false, true) => {
            "An earlier reply was stopped before its end, because it needed these changes:"
        }
        (false, false) => "An earlier reply needed these changes:",
    }
}

/// The result of the last call of a conversation.
pub(crate) fn verdict(is_accepted: bool) -> &'static str {
    if is_accepted {
        "Accepted."
    } else {
        "Not accepted."
    }
}

/// A call that cannot be sent back as one.
pub(crate) fn quoted_call(name: &str, arguments: &str) -> String {
    format!("You called {} with {}\n", Quoted(name), Quoted(arguments))
}

impl Finding<'_> {
    /// `name` is what to call the value that this is about.
    pub(super) fn instruction(self, name: &str) -> String {
        match self {
            Self::NoJson => "Write the answer as JSON.".into(),
            Self::NoText => "Write an answer.".into(),
            Self::Unfinished {
                has_inner_quote: true,
            } => "Write the whole JSON, and write each quote inside a string as \\\".".into(),
            Self::Unfinished { .. } => {
                "Write the whole JSON, down to its last closing bracket.".into()
            }
            Self::Syntax {
                cause,
                position,
                near,
            } => format!(
                "Fix the JSON at {position}{}: {}.",
                place(near),
                advice(cause)
            ),
            Self::SeveralAnswers => "Give exactly one JSON value.".into(),
            Self::SeparateItems => "Put all items in one JSON list, each written out.".into(),
            Self::SeveralCalls => "Make exactly one call.".into(),
            Self::NoCall(names) => {
                format!("Call {}, and write nothing else.", quoted(names, " or "))
            }
            Self::UnwantedArguments(name) => format!(
                "{} takes no arguments. Call it with none, or call another function.",
                quoted(&[name], "")
            ),
            Self::UnknownFunction([]) => "Call no function, and write the answer itself.".into(),
            Self::UnknownFunction(names) => {
                format!("Call {}, and no other function.", quoted(names, " or "))
            }
            Self::TurnedDown(why) => {
                format!("Write valid JSON of the shape that was asked for ({why}).")
            }
            Self::EndlessWhitespace => {
                "Write the JSON on one line, and stop after its last bracket.".into()
            }
            Self::EndlessKeys => format!("Write each key of {name} only once."),
            Self::Echo => "Write the values themselves, not the schema.".into(),
            Self::Placeholder => format!("Fill in {name} with real content, not placeholders."),
            Self::TextTooLong(most, unit) => format!(
                "Shorten the answer to at most {}.",
                count(most as u64, unit)
            ),

            Self::Missing => format!("Add {name}."),
            Self::Unexpected => format!("Remove {name}."),
            Self::UnexpectedKey(start) => format!(
                "Remove the key of {name} that starts with {}.",
                Quoted(&excerpt(start, MAX_KEY_CHARS))
            ),
            Self::NoDeclaredKey(keys) => format!(
                "Use the keys {}.",
                quoted(&keys[..keys.len().min(MAX_KEYS)], ", ")
            ),
            Self::NoBranchKey(keys) => format!(
                "Give {name} one of the keys {}.",
                quoted(&keys[..keys.len().min(MAX_CHOICES)], ", ")
            ),
            Self::RepeatedKey => format!("Write {name} only once."),
            Self::Misspelled(key) => {
                format!("Write {} only once, spelled exactly so.", Quoted(key))
            }
            Self::RepeatedItems => format!("Remove the repeated items of {name}."),
            Self::NotOneOf { members, types } => {
                format!("Change {name} to {}.", choices(members, types))
            }
            Self::Number(bound, limit) => {
                format!("Change {name} to {} {limit}.", comparison(bound))
            }
            Self::TooFew(least, unit @ Unit::Characters) => {
                format!("Lengthen {name} to at least {}.", count(least, unit))
            }
            Self::TooFew(least, unit) => format!("Give {name} at least {}.", count(least, unit)),
            Self::TooMany(most, unit @ Unit::Characters) => {
                format!("Shorten {name} to at most {}.", count(most, unit))
            }
            Self::TooMany(most, unit) => format!("Cut {name} to at most {}.", count(most, unit)),
            Self::Pattern(pattern) => format!("Change {name} to match the pattern {pattern}."),
            Self::Format(format) => format!("Change {name} to {}.", describe_format(format)),
            Self::FitsSeveralShapes => {
                format!("Change {name} to fit only one of its allowed shapes.")
            }
            Self::Unfit => format!("Change {name} to fit the shape that was asked for."),
            Self::Other(reason) => format!(
                "Change {name}: {}.",
                excerpt(reason, 200).replace(char::is_control, " ")
            ),
            Self::More => "Fix the other problems like these.".into(),
        }
    }
}

/// What to call the value at `path`, such as `"lines[0].quantity"`.
pub(super) fn name(root: Option<Node<'_>>, path: &str) -> String {
    if path.is_empty() {
        "the JSON".into()
    } else {
        Quoted(&spelled_path(root, path)).to_string()
    }
}

/// `path` with dots and square brackets.
pub(crate) fn spelled_path(root: Option<Node<'_>>, path: &str) -> String {
    let (mut name, mut parent) = (String::new(), root);
    for segment in pointer::segments(path).into_iter().flatten() {
        if parent.map_or(
            root.is_none() && pointer::index(&segment).is_some(),
            |parent| parent.kind() == Kind::Array,
        ) {
            name += &format!("[{segment}]");
            parent = parent
                .zip(pointer::index(&segment))
                .and_then(|(list, index)| list.at(index));
        } else {
            let dot = if name.is_empty() { "" } else { "." };
            name += &format!("{dot}{}", excerpt(&segment, MAX_KEY_CHARS));
            parent = parent.and_then(|object| object.get(&segment));
        }
    }
    name
}

fn place(near: &str) -> String {
    let near = excerpt(near, 20);
    match near.lines().next() {
        None => String::new(),
        Some("") => format!(", near {}", Quoted(&near)),
        Some(line) => format!(", near {}", Quoted(line)),
    }
}

fn advice(cause: Syntax) -> &'static str {
    match cause {
        Syntax::Expected(what) => expectation(what),
        Syntax::Ellipsis => "write out everything that the dots stand for",
        Syntax::CommentForData => {
            "write out everything that the comment stands for, and no comments"
        }
        Syntax::EmptySlot => "a value is missing here",
        Syntax::NotJson => {
            "JSON has no such value, so write a real one, or null if that is allowed"
        }
        Syntax::Arithmetic => "write one plain number, or put the text in double quotes",
        Syntax::Placeholder => "replace the placeholder with a real value",
        Syntax::LeadingZero => {
            "write the number without leading zeros or separators, or put it in double quotes"
        }
        Syntax::SplitNumber => "write each number without spaces, and put commas between numbers",
        Syntax::UnclearWord => "put the text in double quotes",
        Syntax::NotATuple => "remove the round brackets, or write a list in square ones",
        Syntax::LoneSurrogate => "write the character itself, not half of a surrogate pair",
        Syntax::UnclearBackslash => "write each backslash that is part of the text as \\\\",
        Syntax::UnclearQuote => {
            "close each string with \", and write a quote inside a string as \\\""
        }
        Syntax::ClosedEarly => "the JSON closed before this, so check its brackets and quotes",
        Syntax::Fragment => {
            "this is only a part of an object or list, so write the whole of it with its brackets"
        }
        Syntax::XmlParameter => {
            "write all the arguments as one JSON object, with no tags around them"
        }
        Syntax::NotUtf8 => "the text is not UTF-8",
    }
}

fn expectation(what: Expected) -> &'static str {
    match what {
        Expected::Key => "expected a key in double quotes",
        Expected::Colon => "expected a colon after the key",
        Expected::Value => "expected a value",
        Expected::ValueBeforeFence => "expected a value, and the closing brackets before the fence",
        Expected::CommaOrBrace => "expected a comma or }",
        Expected::CommaOrBracket => "expected a comma or ]",
        Expected::DoubleBrace => "expected }} to match {{",
        Expected::End => "expected nothing after the value",
        Expected::Escape => "expected a valid escape",
        Expected::EscapedControl => "expected an escape in place of the control character",
        Expected::HexDigits => "expected four hexadecimal digits after \\u",
        Expected::Character => "expected the character itself in place of this escape",
    }
}

fn quoted(names: &[&str], separator: &str) -> String {
    names
        .iter()
        .map(|name| Quoted(name).to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

pub(crate) fn count(count: u64, unit: Unit) -> String {
    let unit = match unit {
        Unit::Characters => "character",
        Unit::Words => "word",
        Unit::Items => "item",
        Unit::Keys => "key",
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

fn comparison(bound: Bound) -> &'static str {
    match bound {
        Bound::AtLeast => "at least",
        Bound::AtMost => "at most",
        Bound::Above => "more than",
        Bound::Below => "less than",
        Bound::MultipleOf => "a multiple of",
    }
}

fn choices(members: &[&dyn std::fmt::Display], types: &[JsonType]) -> String {
    let listed: Vec<String> = members
        .iter()
        .take(MAX_CHOICES)
        .map(ToString::to_string)
        .collect();
    let one_of = if members.len() > 1 { "one of " } else { "" };
    let more = if members.len() > MAX_CHOICES {
        " and the other allowed values"
    } else {
        ""
    };
    let members = (!members.is_empty()).then(|| format!("{one_of}{}{more}", listed.join(", ")));
    let types = types
        .iter()
        .map(|&json_type| describe_type(json_type).to_owned());
    members
        .into_iter()
        .chain(types)
        .collect::<Vec<_>>()
        .join(" or ")
}

fn describe_type(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Null => "null",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Number => "a number",
        JsonType::String => "a string",
        JsonType::Array => "a list",
        JsonType::Object => "an object",
    }
}

pub(crate) fn describe_format(format: &str) -> String {
    match format {
        "date" => "a date as YYYY-MM-DD".into(),
        "date-time" => "a date and time as YYYY-MM-DDThh:mm:ssZ".into(),
        "time" => "a time as hh:mm:ssZ".into(),
        // The names that schemars gives to chrono's and jiff's types.
        "partial-date-time" => "a date and time as YYYY-MM-DDThh:mm:ss, with no time zone".into(),
        "partial-time" => "a time as hh:mm:ss, with no time zone".into(),
        "zoned-date-time" => "a date and time as YYYY-MM-DDThh:mm:ss+hh:mm[Area/City]".into(),
        // The names that ajv gives to these with or without a zone.
        "iso-date-time" => {
            "a date and time as YYYY-MM-DDThh:mm:ss, with its offset if that is known".into()
        }
        "iso-time" => "a time as hh:mm:ss, with its offset if that is known".into(),
        "duration" | "iso-duration" => "a duration as in ISO 8601, such as PT1H30M".into(),
        "email" => "an email address".into(),
        "uri" | "url" => "a full URL".into(),
        other => format!("a valid {other}"),
    }
}
