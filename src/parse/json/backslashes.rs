//! Whether a backslash that could start one of JSON's escapes is meant as one.
//!
//! Models often write TeX, paths and regular expressions with single backslashes, so that `\frac`
//! and `C:\temp` are valid JSON with the wrong meaning. [`tex::may_be_text`] picks the places that
//! come here; once the reply has shown a [`Signs`], every escape does.

use super::neighbours::Backslash;
use super::tex;
use crate::parse::cursor::Ahead;
use crate::parse::rules::rules;

/// What a reply has shown of how its model escapes. It is evidence about every string in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signs {
    /// A backslash was text, and not doubled.
    pub single_backslash: bool,
    /// That backslash was TeX's.
    pub tex: bool,
    /// A line break or a quote was not escaped.
    pub raw_text: bool,
}

pub(super) enum Reading {
    Escape,
    /// The backslash is text, and belongs to TeX.
    Tex,
    /// It is text, and parts a path that has a root.
    Path,
    /// It is some other text.
    Text,
    /// Both of two backslashes are text.
    Both,
    Unclear,
}

rules! {
    /// What `\b`, `\f`, `\n`, `\r` or `\t` means. With no rule, it is the standard's escape.
    ControlRule(at: Backslash) -> Reading {
        /// `C:\temp`, `..\build`
        AfterRoot if at.follows_root() && ((at.letter != 'n' && at.is_sayable()) || at.is_segment()?) => Reading::Path,
        /// `$HOME\temp\notes.txt`
        AfterVariable if at.follows_variable()? => Reading::Path,
        /// `in C:\new`, or `vitamin C:` and a line break.
        MaybeAfterRoot if at.follows_likely_root() => Reading::Unclear,
        /// `C:\Users\nancy\notes.txt`
        InPath if at.continues_path()? => Reading::Path,
        /// `C:\Users\nancy is`, or a path, a line break and `ancy`.
        MaybeInPath if at.may_continue_path()? => Reading::Unclear,
        /// `\frac`, `\times`, `\fancy{`
        Command if at.is_plain_command()? => Reading::Tex,
        /// `\bcat\b`. A backspace would have nothing to erase.
        WordBoundary if at.is_word_boundary()? => Reading::Text,
                /// `$x=1\nu=2$`
        MaybeInFormula if at.may_start_equation()? && at.is_in_formula()? => Reading::Unclear,
        /// `A^\top`
        Raised if tex::is_short(at.word) && at.is_raised() => Reading::Tex,
        /// `$x\ne0$`
        InFormula if tex::is_short(at.word) && at.is_in_formula()? => Reading::Tex,
        /// `\nmid = 0`, `\ne.g.`
        StartsStatement if at.letter == 'n' && tex::is_short(at.word) && at.starts_statement()? => Reading::Escape,
        /// `x \to 0`
        BetweenOperands if tex::is_short(at.word) && at.is_between_operands()? => Reading::Tex,
        /// `2\tau`, in a reply with `\sqrt`.
        AmongTex if at.signs.tex && at.is_command_among_tex()? => Reading::Tex,
        /// `h\nu` or `x\tfoo`, in a reply with `\sqrt`.
        MaybeAmongTex if at.signs.tex && at.may_be_command()? => Reading::Unclear,
        /// `"\tau"`
        WholeString if tex::is_short(at.word) && at.word != "ni" && at.is_whole_string()? => Reading::Unclear,
                /// `常数\tau为`
        Unspaced if tex::is_short(at.word) && at.is_unspaced()? => Reading::Unclear,
        /// `\d+\t`

        InPattern if at.signs.single_backslash && !at.starts_sentence()? && at.is_in_pattern()? => Reading::Unclear,
        /// `src\new\Main.java`, `docs\readme.md`, `cat\b`
        MaybeInWord if at.may_part_names()? => Reading::Unclear,
        /// `print('a\nb')`, in a reply that writes its line breaks or quotes as they are.
        InQuotedCode if at.signs.raw_text && at.is_in_literal()? => Reading::Unclear,
    }
}

rules! {
    /// What `\\` means. With no rule, it is one backslash.
    PairRule(at: Backslash) -> Reading {
        /// `\\Depot\Scans`
        Share if !at.signs.tex && at.after_host()?.is_some_and(|name| !name.starts_with(['b', 'f', 'n', 'r', 't'])) => Reading::Both,
        /// `"\\depot\temp"`, or a command, a tab and `emp`.
        MaybeShare if !at.signs.tex && at.text.is_empty() && at.after_host()?.is_some_and(|name| name.len() > 1 && !name.starts_with('n')) => Reading::Unclear,
        /// `\d+\\\w+`
        InPattern if at.signs.single_backslash && at.is_in_pattern()? => Reading::Unclear,
        /// `\\frac`, `\\(` or `\\\\`, which a model may write beside single backslashes.
        Escaped if !at.signs.tex || at.is_escaped_command()? => Reading::Escape,
        /// `a \\ b \end{pmatrix}`
        RowBreak if at.is_row_break()? => Reading::Both,
        /// `5\\ m`: the end of a row, or an escaped space.
        MaybeRowBreak if true => Reading::Unclear,
    }
}

rules! {
    /// What `\"` means. With no rule, it is a quote.
    QuoteEscapeRule(at: Backslash) -> Reading {
        /// `"D:\Logs\", "keep": 3`
        EndOfPath if at.path.is_some() && !at.text.contains("\\\"") && at.member_follows()? => Reading::Path,
    }
}

impl Backslash<'_> {
    /// What a backslash that starts no standard escape belongs to.
    pub(super) fn unknown_escape(&self) -> Ahead<Reading> {
        let is_tex = matches!(self.letter, '(' | ')' | '[' | ']')
            || (!self.word.is_empty()
                && (self.after.peek()? == Some('{') || self.is_in_formula()?))
            || (self.word.len() > 1 && self.letter.is_lowercase() && self.text.ends_with(' '))
            || (self.word.len() > 3
                && self
                    .text
                    .strip_suffix('^')
                    .is_some_and(|base| base.ends_with(char::is_alphanumeric)));
        Ok(match is_tex {
            _ if self.has_root()
                || self
                    .path
                    .is_some_and(|since| !since.contains(char::is_whitespace)) =>
            {
                Reading::Path
            }
            true => Reading::Tex,
            false if self.path.is_some() && !self.word.is_empty() => Reading::Path,
            false => Reading::Text,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::cursor::Cursor;
    use crate::parse::rules::{Rule, check_table};

    /// Each row is a string's text. `T ` first stands for TeX elsewhere in the reply, `S ` for
    /// another single backslash, and `R ` for a raw line break.
    fn context(at: Cursor<'_>) -> Ahead<Backslash<'_>> {
        let has = |sign: &str| at.text.starts_with(sign);
        let signs = Signs {
            single_backslash: has("T ") || has("S "),
            tex: has("T "),
            raw_text: has("R "),
        };
        let path = at
            .before()
            .contains("C:\\")
            .then(|| at.before().rfind('\\'))
            .flatten();
        Backslash::new(
            at,
            if signs == Signs::default() { 0 } else { 2 },
            path,
            signs,
        )
    }

    #[test]
    fn each_rule_for_a_control_escape_has_its_case() {
        use ControlRule::*;
        let rows = [
            (r"save it in C:‸\temp now", Some(AfterRoot)),
            (r#"D:‸\new""#, Some(AfterRoot)),
            (r"see ..‸\notes.txt", Some(AfterRoot)),
            (r"$HOME‸\temp\notes.txt", Some(AfterVariable)),
            (r"echo $HOME‸\nls a.txt", None),
            (r"Option C:‸\tnone", Some(MaybeAfterRoot)),
            (r"$x=1‸\nu=2$", Some(MaybeInFormula)),
            (r"A^‸\top B", Some(Raised)),
            (r"常数‸\tau为", Some(Unspaced)),
            (r#"CORP‸\rgarcia""#, Some(MaybeInWord)),
            (r#"S src‸\test.txt""#, Some(MaybeInWord)),
            (r"vitamin C:‸\nhelps a lot", Some(MaybeAfterRoot)),
            (r"A:\tyes\nB:\tno\nC:‸\tmaybe", None),
            (r"S C:\Program Files‸\node\bin", Some(InPath)),
            (r"S C:\Users‸\nancy is here", Some(MaybeInPath)),
            (r"S C:\Users‸\nThen open it", None),
            (r"$8 ‸\times 9$", Some(Command)),
            (r"‸\fancy{x}", Some(Command)),
            (r"name‸\ttotal", None),
            (r"‸\bcat\b", Some(WordBoundary)),
            (r"$x‸\ne0$ holds", Some(InFormula)),
            (r"$5‸\nu owe $6", None),
            (r"T lo = 0 ‸\nmid = 5", Some(StartsStatement)),
            (r"as x ‸\to 0", Some(BetweenOperands)),
            (r"T 2‸\tau", Some(AmongTex)),
            (r"2‸\tan apple", None),
            (r"T \[E = h‸\nu\]", Some(MaybeAmongTex)),
            (r"T so:‸\nx = 3", None),
            (r#"‸\tau""#, Some(WholeString)),
            (r"S ^\d+‸\t\w+$", Some(InPattern)),
            (r"S m = match(r'\d+', s)‸\nprint(m)", None),
            (r"S src‸\new\Main.java", Some(MaybeInWord)),
            (r"open docs‸\readme.md", Some(MaybeInWord)),
            (r"one‸\rtwo", None),
            (r"end of page‸\fnext page", None),
            (r"R print('a‸\nb')", Some(InQuotedCode)),
            (r"R it's done‸\nand it's late", None),
        ];
        check_table(&rows, |at| ControlRule::first(&context(at)?));
    }

    #[test]
    fn each_rule_for_two_backslashes_has_its_case() {
        use PairRule::*;
        let rows = [
            (r"‸\\Depot\Scans", Some(Share)),
            (r#"‸\\depot\temp""#, Some(MaybeShare)),
            (r"‸\\hline\nfoo", Some(Escaped)),
            (r"S \d+‸\\\w+", Some(InPattern)),
            (r"T ‸\\frac{1}{\sqrt 2}", Some(Escaped)),
            (r"T \begin{pmatrix} a ‸\\ b", Some(RowBreak)),
            (r"T x &= 1 ‸\\\ny &= 2", Some(RowBreak)),
            (r"T 5‸\\ m", Some(MaybeRowBreak)),
        ];
        check_table(&rows, |at| PairRule::first(&context(at)?));
    }

    #[test]
    fn each_rule_for_an_escaped_quote_has_its_case() {
        let rows = [
            (
                r#"S C:\Logs‸\", "keep": 3"#,
                Some(QuoteEscapeRule::EndOfPath),
            ),
            (r#"S C:\Logs‸\" is it"#, None),
        ];
        check_table(&rows, |at| QuoteEscapeRule::first(&context(at)?));
    }
}
