//! JSON's escapes.

/// What the byte after a backslash stands for, or zero.
const SHORT: [u8; 256] = {
    let (written, meant) = (b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    let mut table = [0; 256];
    let mut index = 0;
    while index < written.len() {
        table[written[index] as usize] = meant[index];
        index += 1;
    }
    table
};

/// The character of a two-byte escape, given the byte after its backslash.
#[inline(always)]
pub(crate) fn short(byte: u8) -> Option<u8> {
    Some(SHORT[byte as usize]).filter(|&meant| meant != 0)
}

pub(crate) enum Escape {
    /// The character, and the length of its escape.
    Char(char, usize),
    /// The bytes end before it can be told.
    Incomplete,
    LoneSurrogate,
    Unknown,
}

/// Reads the escape that `bytes` starts with.
pub(crate) fn read(bytes: &[u8]) -> Escape {
    let pair = || {
        let first = code_unit(bytes)?;
        if let Some(c) = char::from_u32(first.into()) {
            return Ok(Escape::Char(c, 6));
        }
        match code_unit(&bytes[6..]).map(|second| char::decode_utf16([first, second]).next()) {
            Ok(Some(Ok(c))) => Ok(Escape::Char(c, 12)),
            Err(Escape::Incomplete) => Err(Escape::Incomplete),
            _ => Err(Escape::LoneSurrogate),
        }
    };
    match bytes.get(1).copied().and_then(short) {
        Some(meant) => Escape::Char(meant.into(), 2),
        None => pair().unwrap_or_else(|other| other),
    }
}

/// The number in `\uXXXX`.
#[inline]
fn code_unit(bytes: &[u8]) -> Result<u16, Escape> {
    let byte = |at: usize| bytes.get(at).copied().ok_or(Escape::Incomplete);
    if byte(0)? != b'\\' || byte(1)? != b'u' {
        return Err(Escape::Unknown);
    }
    (2..6).try_fold(0, |unit, at| {
        Ok(unit << 4 | char::from(byte(at)?).to_digit(16).ok_or(Escape::Unknown)? as u16)
    })
}
