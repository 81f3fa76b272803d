//! One step over a backslash that the standard loop left to be looked at.

use super::backslashes::{ControlRule, PairRule, QuoteEscapeRule, Reading, Signs};
use super::escape::{self, Escape};
use super::grammar::Grammar;
use super::neighbours::Backslash;
use super::syntax::Halt;
use super::tex;
use super::tolerance::Step;
use crate::parse::RepairKind;
use crate::parse::cursor::{Cursor, Quotes};
use crate::parse::input::Input;
use crate::parse::rules::Rule;
use crate::problem::{Expected, Syntax};

impl Grammar {
    /// Reads the backslash at `at`, in a string that `quotes` close.
    pub(super) fn backslash(&mut self, at: Cursor<'_>, quotes: Quotes, input: &Input) -> Step {
        let refuse = |cause| Err(Halt::Syntax(cause, at.pos));
        let escaped = at.past('\\');
        let letter = escaped.current()?;
        let standard = match escape::read(at.rest().as_bytes()) {
            Escape::Incomplete => return Err(Halt::Wait),
            Escape::LoneSurrogate => return refuse(Syntax::LoneSurrogate),
            Escape::Char(c, len) => Some((c, len)),
            Escape::Unknown if self.options.strict => {
                return refuse(Syntax::Expected(Expected::Escape));
            }
            Escape::Unknown if letter.is_ascii() && quotes.has(letter) => Some((letter, 2)),
            Escape::Unknown if letter == '\'' => {
                return self.keep(RepairKind::UnknownEscape, letter, 2);
            }
            // `\u00e` is a damaged escape, not the start of a folder's name.
            Escape::Unknown
                if letter == 'u' && escaped.past(letter).current()?.is_ascii_digit() =>
            {
                return refuse(Syntax::Expected(Expected::HexDigits));
            }
            // In Python's quotes, `\xa0` and `\U0001F600` are characters, and keeping the backslash would garble them.
            Escape::Unknown
                if matches!(quotes, Quotes::Single | Quotes::Triple(_))
                    && matches!(letter, 'x' | 'U')
                    && escaped.past(letter).current()?.is_ascii_hexdigit() =>
            {
                return refuse(Syntax::Expected(Expected::Character));
            }
            Escape::Unknown => None,
        };
        let context = || {
            Backslash::new(
                self.near_the_end(at, input),
                self.string_at,
                self.path_at,
                self.signs,
            )
        };
        let reading = match letter {
            _ if self.options.strict => None,
            _ if standard.is_none() => Some(context()?.unknown_escape()?),
            // The standard loop's test must hold here too, or where a chunk ends would matter.
            _ if at.pos + tex::LOOK_AHEAD >= input.len() && !input.ended => return Err(Halt::Wait),
            _ if tex::may_be_text(input.padded().as_bytes(), at.pos) | self.checks_every_escape
                == 0 =>
            {
                None
            }
            'b' | 'f' | 'n' | 'r' | 't' => ControlRule::decide(&context()?)?,
            '\\' => PairRule::decide(&context()?)?,
            _ if quotes.has(letter) && self.frame.is_object() => {
                QuoteEscapeRule::decide(&context()?)?
            }
            _ => None,
        };
        match (reading.unwrap_or(Reading::Escape), standard) {
            (reading @ (Reading::Escape | Reading::Unclear), Some((c, len))) => {
                // A later sign may still settle it, so reading goes on, out of sight.
                if matches!(reading, Reading::Unclear) && self.deferred_error.is_none() {
                    self.deferred_error = Some(self.error(Syntax::UnclearBackslash, at.pos));
                }
                self.tape.push_char(c);
                self.pos += len;
                Ok(())
            }
            (reading, _) => self.keep_backslash(&reading, standard.is_some()),
        }
    }

    fn keep_backslash(&mut self, reading: &Reading, is_standard: bool) -> Step {
        let tex = self.signs.tex || matches!(reading, Reading::Tex);
        self.note_signs(Signs {
            single_backslash: true,
            tex,
            ..self.signs
        });
        self.keep(
            if is_standard {
                RepairKind::KeptBackslash
            } else {
                RepairKind::UnknownEscape
            },
            '\\',
            1,
        )?;
        if matches!(reading, Reading::Both) {
            self.tape.push_char('\\');
            self.pos += 1;
        }
        let is_path =
            matches!(reading, Reading::Path) || (matches!(reading, Reading::Both) && !tex);
        self.path_at = is_path.then_some(self.pos - 1);
        Ok(())
    }

    pub(crate) fn note_signs(&mut self, signs: Signs) {
        self.signs = signs;
        self.checks_every_escape = u64::from(signs != Signs::default());
    }
}
