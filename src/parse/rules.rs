//! Decisions as ordered lists of named rules.
//!
//! Each decision of the parser is one [`rules!`] table. A rule is a pure test of the text around one
//! place, and the first that holds gives the verdict. To add one, add a line to its table and a row
//! to the table test beside it, which fails for a rule that has none.

use super::cursor::Ahead;

pub(super) trait Rule: Copy + PartialEq + std::fmt::Debug + 'static {
    /// What the rules look at.
    type Context<'a>;
    type Verdict;
    #[cfg(test)]
    const ALL: &'static [Self];

    /// The first rule that holds.
    fn first(context: &Self::Context<'_>) -> Ahead<Option<Self>>;

    fn verdict(self) -> Self::Verdict;

    fn decide(context: &Self::Context<'_>) -> Ahead<Option<Self::Verdict>> {
        Ok(Self::first(context)?.map(Self::verdict))
    }
}

/// `Name if test => verdict`, in order. A test may use `?` to wait for more text.
macro_rules! rules {
    ($(#[$doc:meta])* $name:ident($context:ident: $type:ident) -> $verdict:ty {
        $($(#[$rule_doc:meta])* $rule:ident if $test:expr => $outcome:expr,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum $name {
            $($(#[$rule_doc])* $rule,)*
        }

        impl $crate::parse::rules::Rule for $name {
            type Context<'a> = $type<'a>;
            type Verdict = $verdict;
            #[cfg(test)]
            const ALL: &'static [Self] = &[$(Self::$rule,)*];

            fn first($context: &$type<'_>) -> $crate::parse::cursor::Ahead<Option<Self>> {
                $(if $test {
                    return Ok(Some(Self::$rule));
                })*
                Ok(None)
            }

            fn verdict(self) -> $verdict {
                match self {
                    $(Self::$rule => $outcome,)*
                }
            }
        }
    };
}
pub(super) use rules;

/// Checks that each text, in which `‸` marks the place, meets its rule first, and that every rule has a row.
#[cfg(test)]
pub(super) fn check_table<R: Rule>(
    rows: &[(&str, Option<R>)],
    first: impl Fn(super::cursor::Cursor<'_>) -> Ahead<Option<R>>,
) {
    for (marked, expected) in rows {
        let (text, pos) = (
            &marked.replace('‸', ""),
            marked.find('‸').expect("each row marks its place"),
        );
        let found = first(super::cursor::Cursor {
            text,
            pos,
            ended: true,
        });
        assert_eq!(found.ok(), Some(*expected), "{marked}");
    }
    for rule in R::ALL {
        assert!(
            rows.iter().any(|(_, expected)| *expected == Some(*rule)),
            "{rule:?} has no row"
        );
    }
}
