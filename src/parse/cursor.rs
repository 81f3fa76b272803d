//! Looking ahead in text that may not all have come.

/// The answer depends on bytes that have not come. The caller changes nothing, and asks again later.
pub(crate) struct Wait;

pub(crate) type Ahead<T> = Result<T, Wait>;

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub text: &'a str,
    pub pos: usize,
    /// No more text will come, so the end is an answer and no reason to wait.
    pub ended: bool,
}

impl<'a> Cursor<'a> {
    pub fn rest(self) -> &'a str {
        &self.text[self.pos..]
    }

    pub fn before(self) -> &'a str {
        &self.text[..self.pos]
    }

    pub fn previous(self) -> Option<char> {
        self.before().chars().next_back()
    }

    pub fn peek(self) -> Ahead<Option<char>> {
        match self.rest().chars().next() {
            None if !self.ended => Err(Wait),
            next => Ok(next),
        }
    }

    /// The next character, waiting even at the end of the text.
    pub fn current(self) -> Ahead<char> {
        self.rest().chars().next().ok_or(Wait)
    }

    /// The cursor past `c`, which is the next character.
    pub fn past(self, c: char) -> Self {
        Self {
            pos: self.pos + c.len_utf8(),
            ..self
        }
    }

    /// Ignores ASCII case.
    pub fn starts_with(self, word: &str) -> Ahead<bool> {
        let rest = &self.text.as_bytes()[self.pos..];
        let shared = rest.len().min(word.len());
        match rest[..shared].eq_ignore_ascii_case(&word.as_bytes()[..shared]) {
            true if shared < word.len() && !self.ended => Err(Wait),
            same => Ok(same && shared == word.len()),
        }
    }

    /// Steps over the first of `words` that comes next, and says which.
    pub fn eat_any(&mut self, words: &[&str]) -> Ahead<Option<usize>> {
        for (index, word) in words.iter().enumerate() {
            if self.starts_with(word)? {
                self.pos += word.len();
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    pub fn take_while(&mut self, mut within: impl FnMut(char) -> bool) -> Ahead<&'a str> {
        let rest = self.rest();
        let len = rest
            .find(|c| !within(c))
            .or(self.ended.then_some(rest.len()))
            .ok_or(Wait)?;
        self.pos += len;
        Ok(&rest[..len])
    }

    /// Like [`Cursor::take_while`], for at most `most` characters.
    pub fn take_at_most(
        &mut self,
        mut most: usize,
        mut within: impl FnMut(char) -> bool,
    ) -> Ahead<&'a str> {
        self.take_while(|c| most.checked_sub(1).map(|rest| most = rest).is_some() && within(c))
    }

    /// The next character that is no space.
    pub fn peek_past_space(mut self) -> Ahead<Option<char>> {
        self.skip_space()?;
        self.peek()
    }

    /// Whether only space stands before this place on its line.
    pub fn starts_line(self) -> bool {
        let before = self.before().trim_end_matches(|c| c != '\n' && is_space(c));
        before.is_empty() || before.ends_with('\n')
    }

    #[inline]
    pub fn skip_space(&mut self) -> Ahead<&'a str> {
        // Most gaps are empty or one space, which needs no decoding.
        match self.text.as_bytes()[self.pos..] {
            [b'!'..=b'~', ..] => Ok(""),
            [b' ', b'!'..=b'~', ..] => {
                self.pos += 1;
                Ok(" ")
            }
            _ => self.take_while(is_space),
        }
    }

    /// Whether a comment opens here. `#` needs a space after it, since `#fff` is a colour.
    #[inline]
    pub fn at_comment(mut self) -> Ahead<bool> {
        if !matches!(self.text.as_bytes().get(self.pos), None | Some(b'/' | b'#')) {
            return Ok(false);
        }
        Ok(self
            .eat_any(&["//", "/*", "# ", "##", "#\t", "#\n", "#\r", "#..."])?
            .is_some())
    }

    /// Whether a key, quoted or bare, and its colon come next.
    pub fn at_key(mut self) -> Ahead<bool> {
        const LONGEST_KEY: usize = 256;
        let Some(first) = self.peek()? else {
            return Ok(false);
        };
        if let Some(quotes) = Quotes::opened_by(first) {
            self = self.past(first);
            let mut is_escaped = false;
            self.take_at_most(LONGEST_KEY, |c| {
                let is_text = c != '\n' && (is_escaped || !quotes.has(c));
                is_escaped = c == '\\' && !is_escaped;
                is_text
            })?;
            match self.peek()? {
                Some(last) if quotes.has(last) => self = self.past(last),
                _ => return Ok(false),
            }
        } else if self.take_while(is_key_char)?.is_empty() {
            return Ok(false);
        }
        self.skip_space()?;
        Ok(self.peek()?.map(narrow) == Some(':'))
    }
}

/// Any whitespace, and the characters that cannot be seen at all.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}')
}

pub(crate) fn is_key_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$' | '-' | '.' | '@')
}

/// The ASCII form of a full-width character; any other as it is.
pub(crate) fn narrow(c: char) -> char {
    match c {
        '\u{FF01}'..='\u{FF5E}' => char::from((c as u32 - 0xFEE0) as u8),
        '\u{2212}' => '-',
        c => c,
    }
}

/// The characters that can close a string, by how it opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quotes {
    Straight,
    Curly,
    Single,
    CurlySingle,
    Backtick,
    /// Three of this mark, as in Python.
    Triple(char),
}

impl Quotes {
    pub fn opened_by(c: char) -> Option<Self> {
        match c {
            '"' => Some(Self::Straight),
            '“' | '”' | '„' | '＂' => Some(Self::Curly),
            '\'' => Some(Self::Single),
            '‘' | '’' | '＇' => Some(Self::CurlySingle),
            _ => None,
        }
    }

    pub fn is_for_one_line(self) -> bool {
        !matches!(self, Self::Backtick | Self::Triple(_))
    }

    pub fn has(self, c: char) -> bool {
        match self {
            Self::Straight => c == '"',
            Self::Curly => matches!(c, '“' | '”' | '＂' | '"'),
            Self::Single => c == '\'',
            Self::Backtick => c == '`',
            Self::Triple(mark) => c == mark,
            Self::CurlySingle => matches!(c, '‘' | '’' | '＇' | '\''),
        }
    }
}
