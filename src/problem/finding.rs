//! Each thing that can be found wrong, with what is needed to say it.

use std::fmt::Display;

use super::ProblemKind;
use crate::Position;

/// A problem before it has a place and words. A `Display` is a value from the schema, as JSON.
#[derive(Clone, Copy)]
pub(crate) enum Finding<'a> {
    NoJson,
    NoText,
    Unfinished {
        has_inner_quote: bool,
    },
    /// `near` is the text from `position` on.
    Syntax {
        cause: Syntax,
        position: Position,
        near: &'a str,
    },
    SeveralAnswers,
    SeparateItems,
    SeveralCalls,
    /// These functions were offered, and the reply is prose.
    NoCall(&'a [&'a str]),
    /// These functions were offered, and another was called.
    UnknownFunction(&'a [&'a str]),
    /// This function takes no arguments, and was given some.
    UnwantedArguments(&'a str),
    /// The provider itself turned the output down, with this message.
    TurnedDown(&'a str),
    EndlessWhitespace,
    EndlessKeys,
    Echo,
    Placeholder,
    TextTooLong(usize, Unit),

    Missing,
    Unexpected,
    /// A key that starts like this cannot become a declared one.
    UnexpectedKey(&'a str),
    /// The object has none of these keys.
    NoDeclaredKey(&'a [&'a str]),
    /// The object has the key of no branch of its union.
    NoBranchKey(&'a [&'a str]),
    RepeatedKey,
    /// The object has this key in more than one spelling, or only in a wrong one.
    Misspelled(&'a str),
    RepeatedItems,
    NotOneOf {
        members: &'a [&'a dyn Display],
        types: &'a [JsonType],
    },
    Number(Bound, &'a dyn Display),
    TooFew(u64, Unit),
    TooMany(u64, Unit),
    Pattern(&'a str),
    Format(&'a str),
    FitsSeveralShapes,
    /// Nothing more exact is known.
    Unfit,
    /// In the words of the validator, or of a Rust type.
    Other(&'a str),
    More,
}

/// Why text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Expected(Expected),
    Ellipsis,
    CommentForData,
    EmptySlot,
    NotJson,
    Arithmetic,
    Placeholder,
    LeadingZero,
    SplitNumber,
    UnclearWord,
    NotATuple,
    LoneSurrogate,
    UnclearBackslash,
    UnclearQuote,
    ClosedEarly,
    Fragment,
    XmlParameter,
    NotUtf8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Key,
    Colon,
    Value,
    ValueBeforeFence,
    CommaOrBrace,
    CommaOrBracket,
    DoubleBrace,
    End,
    Escape,
    EscapedControl,
    HexDigits,
    Character,
}

#[derive(Clone, Copy)]
pub(crate) enum Bound {
    AtLeast,
    AtMost,
    Above,
    Below,
    MultipleOf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Characters,
    Words,
    Items,
    Keys,
}

#[derive(Clone, Copy)]
pub(crate) enum JsonType {
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
    Null,
}

impl Finding<'_> {
    pub(super) fn kind(self) -> ProblemKind {
        match self {
            Self::NoJson
            | Self::NoText
            | Self::NoCall(_)
            | Self::UnknownFunction(_)
            | Self::UnwantedArguments(_)
            | Self::TurnedDown(_) => ProblemKind::NoAnswer,
            Self::Unfinished { .. } => ProblemKind::Unfinished,
            Self::Syntax {
                cause: Syntax::Placeholder,
                ..
            } => ProblemKind::Placeholder,
            Self::Syntax { .. } => ProblemKind::Syntax,
            Self::SeveralAnswers
            | Self::SeparateItems
            | Self::SeveralCalls
            | Self::RepeatedKey
            | Self::Misspelled(_) => ProblemKind::Ambiguous,
            Self::EndlessWhitespace | Self::EndlessKeys => ProblemKind::Runaway,
            Self::Echo => ProblemKind::Echo,
            Self::Placeholder => ProblemKind::Placeholder,
            Self::Missing => ProblemKind::Missing,
            Self::Unexpected | Self::UnexpectedKey(_) => ProblemKind::Unexpected,
            Self::NotOneOf { .. } | Self::NoDeclaredKey(_) | Self::NoBranchKey(_) => {
                ProblemKind::WrongValue
            }
            Self::TextTooLong(..) | Self::Number(..) | Self::TooFew(..) | Self::TooMany(..) => {
                ProblemKind::OutOfRange
            }
            Self::Pattern(_) | Self::Format(_) => ProblemKind::Format,
            Self::RepeatedItems | Self::FitsSeveralShapes | Self::Unfit | Self::Other(_) => {
                ProblemKind::Unfit
            }
            Self::More => ProblemKind::More,
        }
    }
}
