//! The record of everything that was changed on the way to a value.

use std::fmt;

use crate::Position;

macro_rules! repair_kinds {
    ($($(#[doc = $doc:literal])* $variant:ident $name:literal,)*) => {
        /// What was repaired or coerced. `docs/repairs.md` has an example of each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum RepairKind {
            $($(#[doc = $doc])* $variant,)*
        }

        impl RepairKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in reports, such as `trailing_comma`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

repair_kinds! {
    /// Prose, a fence, tags or reasoning around the document were skipped.
    SurroundingText "surrounding_text",
    /// A comment was skipped.
    Comment "comment",
    /// A comma before a closing bracket was skipped.
    TrailingComma "trailing_comma",
    /// A comma was missing between two values.
    MissingComma "missing_comma",
    /// A second comma was skipped.
    DoubledComma "doubled_comma",
    /// A string was in single quotes.
    SingleQuotes "single_quotes",
    /// A string was in curly or full-width quotes.
    CurlyQuotes "curly_quotes",
    /// A string was in backticks.
    Backticks "backticks",
    /// A string was in triple quotes.
    TripleQuotes "triple_quotes",
    /// A bracket, colon or comma was full-width.
    FullWidth "full_width",
    /// A space that JSON does not allow was skipped.
    InvisibleSpace "invisible_space",
    /// A key had no quotes.
    BareKey "bare_key",
    /// A string had no quotes.
    BareWord "bare_word",
    /// A number was spelled as JSON does not allow, such as `+1`, `.5`, `0x1F` or `1_000`.
    NumberSpelling "number_spelling",
    /// `True`, `False`, `None`, or a literal in capitals.
    PythonLiteral "python_literal",
    /// A tuple was read as a list.
    Tuple "tuple",
    /// A string held a raw line break or other control character.
    ControlCharacter "control_character",
    /// A quote inside a string was not escaped.
    InnerQuote "inner_quote",
    /// A string of several lines had no closing quote before the next key.
    MissingQuote "missing_quote",
    /// An unknown escape kept its backslash, or `\'` lost it.
    UnknownEscape "unknown_escape",
    /// A backslash that JSON would read as an escape was kept, as in `\frac` or `C:\temp`.
    KeptBackslash "kept_backslash",
    /// An object was in doubled braces.
    DoubledBraces "doubled_braces",
    /// A closing bracket too many was skipped.
    StrayCloser "stray_closer",
    /// A number came as a string.
    StringToNumber "string_to_number",
    /// A boolean came as a string.
    StringToBoolean "string_to_boolean",
    /// A string came as a number, whose digits were kept.
    NumberToString "number_to_string",
    /// An integer came with a fraction of zero, or an exponent.
    WholeNumber "whole_number",
    /// An optional property that cannot be null came as `null`, and was left out.
    NullAsAbsent "null_as_absent",
    /// An enum member came in another case, or with other separators.
    EnumSpelling "enum_spelling",
    /// A declared key came in another case, or with other separators.
    KeySpelling "key_spelling",
    /// One item came where a list was wanted.
    OneItemList "one_item_list",
    /// An object or list came as a string of JSON.
    JsonInString "json_in_string",
    /// An object or list came inside a wrapper.
    Unwrapped "unwrapped",
    /// The answer came as the arguments of a call that was written as text.
    CallEnvelope "call_envelope",
    /// Several objects in a row were read as a list.
    JsonLines "json_lines",
    /// The whole reply was a member of an enum, and no JSON.
    BareMember "bare_member",
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl serde::Serialize for RepairKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// One repair or coercion, and where it was made.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// What was changed.
    pub kind: RepairKind,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
}

/// Where a [`Repair`] was made.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A coercion: a JSON Pointer into the accepted value.
    Path(String),
    /// A repair of syntax: a place in the reply's text.
    #[serde(untagged)]
    Text(Position),
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Text(position) => write!(f, "{} at {position}", self.kind),
            Place::Path(path) if path.is_empty() => write!(f, "{} at the root", self.kind),
            Place::Path(path) => write!(f, "{} at {path}", self.kind),
        }
    }
}
