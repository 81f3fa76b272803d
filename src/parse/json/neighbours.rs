//! The text around a backslash, and what the rules in `backslashes` ask about it.

use super::backslashes::Signs;
use super::tex;
use crate::parse::cursor::{Ahead, Cursor};

/// How far the rules look to either side, which keeps them linear.
const NEAR: usize = 200;

pub(super) struct Backslash<'a> {
    /// The string up to the backslash as it was written, or the last [`NEAR`] bytes of that.
    pub text: &'a str,
    /// The character after the backslash, and the run of ASCII letters that starts there.
    pub letter: char,
    pub word: &'a str,
    /// Past the word or, if there is none, past `letter`.
    pub after: Cursor<'a>,
    /// The text since the last backslash of a path, if that was a few words ago at most.
    pub path: Option<&'a str>,
    pub signs: Signs,
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Whether `name` ends like a file's.
fn has_extension(name: &str) -> bool {
    let extension = name
        .trim_end_matches('.')
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension);
    (1..=6).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && extension.contains(char::is_alphabetic)
}

/// The text after each backslash in `text` that is not one of a pair.
fn escapes(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.split_once('\\')?.1;
            match rest.strip_prefix('\\') {
                Some(after_pair) => rest = after_pair,
                None => return Some(rest),
            }
        }
    })
}

impl<'a> Backslash<'a> {
    /// The backslash at `at`, in the string whose text starts at `start`. `path` is the last backslash that parted one.
    pub fn new(at: Cursor<'a>, start: usize, path: Option<usize>, signs: Signs) -> Ahead<Self> {
        let near = at.text.floor_char_boundary(at.pos.saturating_sub(NEAR));
        // A cut inside `\\d` would leave `\d`.
        let start = if near > start {
            at.pos - at.before()[near..].trim_start_matches('\\').len()
        } else {
            start
        };
        let mut after = at.past('\\');
        let letter = after.current()?;
        let word = after.take_at_most(NEAR, |c| c.is_ascii_alphabetic())?;
        let is_recent = |since: &&str| {
            since.matches(' ').count() <= 3
                && !since.contains(['\\', '\n', ',', ';', '"', '\'', '`'])
                && !since.contains(". ")
        };
        Ok(Self {
            text: &at.before()[start..],
            letter,
            word,
            after: if word.is_empty() {
                after.past(letter)
            } else {
                after
            },
            path: path
                .filter(|&path| path >= start)
                .map(|path| &at.before()[path + 1..])
                .filter(is_recent),
            signs,
        })
    }

    /// The string after the word, up to a character that `stops`, a quote or the end of the line.
    fn ahead(&self, stops: impl Fn(char) -> bool) -> Ahead<(&'a str, Option<char>)> {
        let mut end = self.after;
        let text = end.take_at_most(NEAR, |c| !stops(c) && !matches!(c, '"' | '\n'))?;
        Ok((text, end.peek()?))
    }

    fn previous(&self) -> Option<char> {
        self.text.chars().next_back()
    }

    /// Whether a small letter follows the escape, as it would in a name.
    fn goes_on_in_lower_case(&self) -> bool {
        self.word
            .as_bytes()
            .get(1)
            .is_some_and(u8::is_ascii_lowercase)
    }

    fn is_at_line_start(&self) -> bool {
        let text = self.text.trim_end_matches(' ');
        text.ends_with(['\n', '\t']) || text.ends_with("\\n") || text.ends_with("\\t")
    }

    pub fn is_whole_string(&self) -> Ahead<bool> {
        Ok(self.text.is_empty() && self.after.peek()? == Some('"'))
    }

    pub fn member_follows(&self) -> Ahead<bool> {
        let mut at = self.after;
        if at.eat_any(&[","])?.is_none() {
            return Ok(false);
        }
        at.skip_space()?;
        Ok(at.peek()? == Some(self.letter) && at.at_key()?)
    }
}

/// Paths.
impl<'a> Backslash<'a> {
    /// Whether a drive, `.`, `..`, `~` or `%NAME%` stands before the backslash as a word of its own.
    pub fn has_root(&self) -> bool {
        let line = self
            .text
            .rsplit_once("\\n")
            .map_or(self.text, |(_, line)| line);
        let word = line
            .rsplit(|c: char| !c.is_ascii() || c.is_whitespace() || "\"'`(=[;".contains(c))
            .next()
            .unwrap_or(line);
        match word.as_bytes() {
            // `A:`, `B:` and `Q:` are labels far more often than drives, and so is a letter after them.
            [b'C'..=b'P' | b'R'..=b'Z', b':'] => !self.text.contains("B:\\"),
            [b'c' | b'd', b':'] => self.text.len() == word.len(),
            [b'%', name @ .., b'%'] => !name.is_empty() && name.iter().all(u8::is_ascii_alphabetic),
            _ => matches!(word, "." | ".." | "~"),
        }
    }

    /// Whether `$HOME` or `$env:NAME` stands before a backslash that leads on to a file. A line often ends in one.
    pub fn follows_variable(&self) -> Ahead<bool> {
        let name = self
            .text
            .rsplit_once('$')
            .map_or("", |(_, name)| name.strip_prefix("env:").unwrap_or(name));
        let is_variable = name.len() > 2
            && name
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        Ok(is_variable
            && self.letter != 'n'
            && self.goes_on_in_lower_case()
            && self.is_segment()?)
    }

    /// Whether the word could be a name, as `temp` could and `tnone` could not.
    pub fn is_sayable(&self) -> bool {
        self.letter != 't'
            || self.word[1..].starts_with(['a', 'e', 'h', 'i', 'm', 'o', 'r', 'u', 'w', 'y'])
    }

    pub fn follows_root(&self) -> bool {
        self.goes_on_in_lower_case() && self.has_root()
    }

    /// Whether the root is more likely that than the end of a line such as `cd ..` or `if N:`.
    pub fn follows_likely_root(&self) -> bool {
        let is_usual = matches!(self.text.as_bytes(), [.., b'C'..=b'H', b':'] | [.., b'%']);
        self.follows_root() && (is_usual || self.signs.single_backslash)
    }

    /// Whether the word starts the rest of a path, and not a run of short lines: it leads to a file's
    /// name, to another kind of escape, or to the end of a string that is all path.
    pub fn is_segment(&self) -> Ahead<bool> {
        let (rest, end) = self.ahead(|c| !is_name_char(c) && c != '\\')?;
        let (first, later) = rest.split_once('\\').unwrap_or((rest, ""));
        let is_name = |name: &&str| {
            name.len() > 1 && !matches!(name.as_bytes(), [b'n' | b't', b'A'..=b'Z', ..])
        };
        let mut names = later.split('\\').take_while(is_name);
        let is_whole = later.is_empty()
            || names.clone().count() == later.trim_end_matches('\\').split('\\').count();
        let is_file =
            has_extension(names.clone().last().unwrap_or(first)) && !matches!(end, Some('('));
        let is_last = is_whole
            && matches!(end, Some('"' | '\'' | '`'))
            && (self.path.is_some() || !self.text.contains(' '));
        Ok(is_file || is_last || names.any(|name| !name.starts_with('n')))
    }

    pub fn continues_path(&self) -> Ahead<bool> {
        let Some(folder) = self
            .path
            .filter(|folder| !folder.is_empty() && !has_extension(folder))
        else {
            return Ok(false);
        };
        let is_sure = self.letter != 'n' && !folder.contains(' ');
        Ok(self.goes_on_in_lower_case() && (is_sure || self.is_segment()?))
    }

    pub fn may_continue_path(&self) -> Ahead<bool> {
        let is_line_end = match self.letter {
            'n' => {
                !self.goes_on_in_lower_case()
                    && (self.word.len() > 1
                        || !self.is_segment()?
                        || self.after.starts_with("\\n")?)
            }
            'r' => self.word.len() == 1 && self.after.starts_with("\\n")?,
            _ => false,
        };
        Ok(self.path.is_some() && !is_line_end)
    }

    /// The name after `\\host\`, if this pair starts a word like that.
    pub fn after_host(&self) -> Ahead<Option<&'a str>> {
        let (host, end) = self.ahead(|c| !is_name_char(c))?;
        if host.len() < 2
            || end != Some('\\')
            || self.previous().is_some_and(|c| !" \"'`(".contains(c))
        {
            return Ok(None);
        }
        let name = Cursor {
            pos: self.after.pos + host.len() + 1,
            ..self.after
        }
        .take_at_most(NEAR, is_name_char)?;
        Ok(Some(name)
            .filter(|name| name.starts_with(char::is_alphabetic) && !is_unicode_escape(name)))
    }

    /// Whether the backslash may stand between two names of a path with no root, or end a pattern.
    pub fn may_part_names(&self) -> Ahead<bool> {
        let (rest, end) = self.ahead(char::is_whitespace)?;
        let is_after_name = self.previous().is_some_and(is_name_char);
        if self.letter == 'b' {
            // A run of backspaces redraws a line.
            let is_in_run =
                self.text.ends_with("\\b") || (self.word.len() == 1 && rest.starts_with("\\b"));
            return Ok(!is_in_run
                && (is_after_name
                    || self.text.ends_with([')', ']', '+', '*', '?'])
                    || self.word.len() > 1));
        }
        if !self.goes_on_in_lower_case() {
            return Ok(false);
        }
        let start = self
            .text
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        let is_unknown = |escape: &str| {
            escape.starts_with(|c: char| c.is_alphanumeric() && !"bfnrt".contains(c))
                && !is_unicode_escape(escape)
        };
        if self.signs.single_backslash
            && !self.signs.tex
            && escapes(start).chain(escapes(rest)).any(is_unknown)
        {
            return Ok(true);
        }
        // Names start with `r` or `f` and a vowel. Lines after a lone `\r` or `\f` are rare.
        let is_sayable = self.word[1..].starts_with(['a', 'e', 'i', 'o', 'u', 'l', 'r']);
        let is_all = start.len() == self.text.len() && end == Some('"');
        if matches!(self.letter, 'f' | 'r') {
            let is_domain = start.len() > 1 && start.bytes().all(|byte| byte.is_ascii_uppercase());
            return Ok(self.signs.single_backslash
                || (is_all && is_domain)
                || (is_sayable && (is_all || has_extension(rest))));
        }
        Ok(self.signs.single_backslash
            && !self.signs.tex
            && is_all
            && is_after_name
            && has_extension(rest)
            && !has_extension(start))
    }
}

fn is_unicode_escape(escape: &str) -> bool {
    escape
        .strip_prefix('u')
        .and_then(|hex| hex.get(..4))
        .is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// TeX.
impl Backslash<'_> {
    pub fn is_plain_command(&self) -> Ahead<bool> {
        let next = self.after.peek()?;
        // A brace that ends its line opens a block of code.
        let has_argument = next == Some('{') && !self.after.starts_with("{\\n")?;
        let is_rare = matches!(self.letter, 'b' | 'f' | 'r') && self.word.len() > 2;
        let is_text_command = self.word.starts_with("text") && has_argument;
        Ok(
            tex::is_plain(self.word, next.filter(|&next| next != '{' || has_argument))
                || (is_rare && has_argument)
                || is_text_command,
        )
    }

    /// Whether `$..$` or `\(..\)` encloses the backslash, by the rules that tell `$x$` from `$5 or $6`.
    pub fn is_in_formula(&self) -> Ahead<bool> {
        let last_bracket = escapes(self.text)
            .filter(|escape| escape.starts_with(['(', ')']))
            .last();
        if last_bracket.is_some_and(|escape| escape.starts_with('(') && !escape.contains('\n')) {
            return Ok(true);
        }
        let Some((before, start)) = self.text.rsplit_once('$') else {
            return Ok(false);
        };
        let opens = !start.starts_with(char::is_whitespace)
            && !start.contains('\n')
            && !before.ends_with(|c: char| {
                c.is_ascii_alphanumeric() || matches!(c, '$' | '\\' | '}' | ')')
            });
        if !opens {
            return Ok(false);
        }
        let (rest, end) = self.ahead(|c| c == '$')?;
        let next = Cursor {
            pos: self.after.pos + rest.len(),
            ..self.after
        };
        let closes = end == Some('$')
            && !rest.ends_with([' ', '\\'])
            && !next
                .past('$')
                .peek()?
                .is_some_and(|c| c.is_ascii_alphanumeric() || matches!(c, '{' | '(' | '$'));
        let is_escaped = !self.signs.tex && (start.contains("\\\\") || rest.contains("\\\\"));
        Ok(closes && !is_escaped)
    }

    /// Whether what would follow a line break here is the start of an assignment, a label or an abbreviation.
    pub fn starts_statement(&self) -> Ahead<bool> {
        let mut next = self.after;
        next.take_at_most(NEAR, |c| c.is_ascii_alphanumeric() || c == '_')?;
        let gap = next.take_at_most(NEAR, |c| c == ' ')?;
        let is_assigned = next.peek()? == Some('=')
            && self.word != "not"
            && !(self.word == "nu" && self.signs.tex && !self.follows_break());
        Ok(is_assigned
            || (gap.is_empty()
                && matches!(self.after.peek()?, Some('.' | ')' | ':'))
                && self.word != "nu"))
    }

    /// Whether a short command stands where no tab does: in a superscript or a subscript.
    pub fn is_raised(&self) -> bool {
        self.letter == 't'
            && self
                .text
                .strip_suffix(['^', '_'])
                .is_some_and(|base| base.ends_with(char::is_alphanumeric))
    }

    /// Whether it stands in a script that has no spaces, or is an operator that opens the string.
    pub fn is_unspaced(&self) -> Ahead<bool> {
        let is_other_script =
            |c: Option<char>| c.is_some_and(|c| c.is_alphabetic() && c >= '\u{E00}');
        Ok(
            (is_other_script(self.previous()) && is_other_script(self.after.peek()?))
                || (self.text.is_empty() && self.word == "neg"),
        )
    }

    /// Whether a second equation may start here, on a line of its own.
    pub fn may_start_equation(&self) -> Ahead<bool> {
        let ends_equation = self.text.contains('=')
            && self
                .text
                .ends_with(|c: char| c.is_ascii_digit() || c == ',');
        Ok(self.word == "nu" && ends_equation && matches!(self.after.peek()?, Some('=' | '\'')))
    }

    fn follows_break(&self) -> bool {
        self.is_at_line_start() || self.text.trim_end().ends_with([':', ',', '.', ';'])
    }

    /// Whether one space parts the command from what is before it, and an operand follows.
    pub fn is_between_operands(&self) -> Ahead<bool> {
        let Some(before) = self
            .text
            .strip_suffix(' ')
            .filter(|before| !before.ends_with(' ') && !self.is_at_line_start())
        else {
            return Ok(false);
        };
        let mut next = self.after;
        let gap = next.take_at_most(1, |c| c == ' ')?;
        let operand = next.take_at_most(NEAR, char::is_alphanumeric)?;
        let is_symbol = |word: &str| word.chars().filter(|c| c.is_alphabetic()).count() <= 1;
        let left = before
            .rsplit(|c: char| !c.is_alphanumeric())
            .next()
            .unwrap_or_default();
        Ok(match self.word {
            "ni" | "not" => false,
            // A tab after one space is rare, and a line break is not.
            _ if self.letter == 't' => !gap.is_empty(),
            "neq" => !gap.is_empty(),
            _ => {
                !gap.is_empty()
                    && !self.follows_break()
                    && (self.signs.tex || (is_symbol(left) && is_symbol(operand)))
            }
        })
    }

    pub fn is_command_among_tex(&self) -> Ahead<bool> {
        Ok(match self.word {
            "not" => matches!(self.after.peek()?, Some('\\' | '=')),
            "ne" | "ni" | "nu" => false,
            word => tex::is_short(word) && (self.letter == 't' || !self.follows_break()),
        })
    }

    /// Whether it may be a command that is not listed, or a short one that has no spaces around it.
    pub fn may_be_command(&self) -> Ahead<bool> {
        Ok(match self.letter {
            'n' if matches!(self.word, "ne" | "nu") => !self.follows_break(),
            'n' => self.word.len() > 2 && self.after.peek()? == Some('{'),
            't' => self.word.len() > 1 && !self.is_at_line_start(),
            _ => self.word.len() > 1,
        })
    }

    /// For a pair: whether the second backslash is escaped by the first, and starts a command.
    pub fn is_escaped_command(&self) -> Ahead<bool> {
        const TWO_LETTERS: &[&str] = &[
            "ge", "in", "le", "lg", "ln", "mp", "mu", "ne", "nu", "pi", "pm", "to", "xi",
        ];
        let mut next = self.after;
        let more = next.take_at_most(3, |c| c == '\\')?.len();
        if more > 0 || self.text.ends_with('\\') {
            return Ok(more != 1 || self.text.ends_with('\\'));
        }
        let word = next.take_at_most(3, |c| c.is_ascii_alphabetic())?;
        Ok(match next.peek()? {
            _ if !word.is_empty() => word.len() > 2 || TWO_LETTERS.contains(&word),
            Some('[') => {
                !next.past('[').peek()?.is_some_and(|c| c.is_ascii_digit())
                    || !self.is_row_break()?
            }
            sign => sign.is_some_and(|sign| "()]{}$%#_,;!|".contains(sign)),
        })
    }

    /// For a pair: whether it ends a line, or stands among the rows of an environment.
    pub fn is_row_break(&self) -> Ahead<bool> {
        let (rest, _) = self.ahead(|_| false)?;
        let has_rows =
            |text: &str| text.contains('&') || text.contains("\\begin{") || text.contains("\\end{");
        Ok(rest.trim().is_empty()
            || rest.trim_start().starts_with("\\n")
            || has_rows(self.text)
            || has_rows(rest))
    }
}

/// Regular expressions and code.
impl Backslash<'_> {
    pub fn is_word_boundary(&self) -> Ahead<bool> {
        if self.letter != 'b' {
            return Ok(false);
        }
        let opens_word = self.word.len() > 1
            || self
                .after
                .peek()?
                .is_some_and(|c| c.is_alphanumeric() || matches!(c, '(' | '['));
        let is_at_start = self.previous().is_none_or(|c| " (|^/'".contains(c));
        let closes_word =
            self.word.len() == 1 && self.signs.single_backslash && self.is_in_pattern()?;
        Ok((is_at_start && opens_word) || closes_word)
    }

    /// Whether a class such as `\d`, or `\b` or `\.`, stands between the same quotes.
    pub fn is_in_pattern(&self) -> Ahead<bool> {
        let is_class = |escape: &str| match escape.as_bytes() {
            [b'd' | b'D' | b's' | b'S' | b'w' | b'W', next, ..] => !next.is_ascii_alphabetic(),
            [b'b', ..] => !self.signs.tex,
            [class] => b"dDsSwW".contains(class),
            [sign, ..] => b".+?^".contains(sign),
            [] => false,
        };
        let is_quote = |c| matches!(c, '"' | '\'' | '`' | '\n');
        let start = self.text.rsplit(is_quote).next().unwrap_or_default();
        let (rest, end) = self.ahead(is_quote)?;
        // A cut inside `\sqrt` would leave `\s`.
        let rest = if end.is_none_or(is_quote) {
            rest
        } else {
            rest.trim_end_matches(|c: char| c.is_ascii_alphabetic())
        };
        Ok(escapes(start).chain(escapes(rest)).any(is_class))
    }

    /// Whether this is a line break before a capital, a blank line or a script that has no capitals.
    pub fn starts_sentence(&self) -> Ahead<bool> {
        let is_capitalised = matches!(self.word.as_bytes(), [_, b'A'..=b'Z', b'a'..=b'z', ..]);
        let is_break = self.word.len() == 1
            && (self.after.starts_with("\\n")?
                || self.after.peek()?.is_some_and(|c| !c.is_ascii()));
        Ok(self.letter == 'n' && (is_capitalised || is_break))
    }

    /// Whether quotes or backticks enclose the backslash on its line, as they do a string in code.
    pub fn is_in_literal(&self) -> Ahead<bool> {
        const LONGEST: usize = 80;
        let Some(open) = self.text.rfind(['"', '\'', '`', '\n']) else {
            return Ok(false);
        };
        let (before, mark) = (
            self.text[..open].trim_end_matches('\\'),
            char::from(self.text.as_bytes()[open]),
        );
        let before = before.strip_suffix(['r', 'f', 'b']).unwrap_or(before);
        let opens = before.ends_with(|c| " ([{=,`".contains(c)) || before.is_empty();
        let is_closing_backtick = mark == '`'
            && self
                .text
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.matches('`').count() % 2 == 0);
        if mark == '\n' || !opens || is_closing_backtick || self.text.len() - open > LONGEST {
            return Ok(false);
        }
        let mut end = self.after;
        end.take_at_most(LONGEST, |c| c != mark && c != '\n')?;
        Ok(end.peek()? == Some(mark) && !end.past(mark).peek()?.is_some_and(char::is_alphanumeric))
    }
}
