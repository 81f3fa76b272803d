//! Skipping bytes that cannot change the parser's state, sixteen at a time.
//!
//! Every function takes padded input, whose NUL bytes end any run.

use wide::{i8x16, u8x16};

const LANES: usize = 16;

#[inline(always)]
fn block_at(bytes: &[u8], pos: usize) -> u8x16 {
    let block: [u8; LANES] = bytes[pos..pos + LANES]
        .try_into()
        .expect("the range has that length");
    block.into()
}

/// The first place from `pos` whose byte is marked by `stops`.
#[inline(always)]
fn run(bytes: &[u8], mut pos: usize, stops: impl Fn(u8x16) -> u32) -> usize {
    loop {
        match stops(block_at(bytes, pos)) {
            0 => pos += LANES,
            mask => return pos + mask.trailing_zeros() as usize,
        }
    }
}

#[inline(always)]
fn equal(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}

/// One comparison finds both. Flipping bit 1 turns a quote into 0x20 and keeps controls below that,
/// and flipping bit 7 lets a signed comparison order the bytes as unsigned.
#[inline(always)]
fn quote_or_control(block: u8x16) -> u8x16 {
    let flipped = (block ^ u8x16::splat(0x82)).cast_signed();
    flipped
        .simd_lt(i8x16::splat(i8::MIN + 0x21))
        .cast_unsigned()
}

/// A bit for each quote, backslash and control character.
#[inline(always)]
pub(crate) fn ends_of_text(bytes: &[u8; 2 * LANES]) -> u32 {
    let half = |pos| {
        let block = block_at(bytes, pos);
        (quote_or_control(block) | equal(block, b'\\')).to_bitmask()
    };
    half(0) | half(LANES) << LANES
}

#[inline(always)]
pub(crate) fn whitespace(bytes: &[u8], pos: usize) -> usize {
    // Most gaps are empty or one space, and a branch costs less than waiting for the vector.
    let ends_gap = |byte: u8| byte.wrapping_sub(1) >= b' ';
    match bytes[pos] {
        byte if ends_gap(byte) => pos,
        b' ' if ends_gap(bytes[pos + 1]) => pos + 1,
        _ => run(bytes, pos, |block| {
            let space = equal(block, b' ')
                | equal(block, b'\n')
                | equal(block, b'\r')
                | equal(block, b'\t');
            space.to_bitmask() ^ 0xFFFF
        }),
    }
}

/// The end of the JSON number at `start`, or as an error the place where it stops being one.
/// The input has `len` bytes before its padding.
#[inline(always)]
pub(crate) fn number(bytes: &[u8], start: usize, len: usize) -> Result<usize, usize> {
    // A vector load of bytes that have only just been written is slower than a plain loop.
    if start + LANES <= len
        && let Some(end) = short_number(bytes, start)
    {
        return Ok(end);
    }
    any_number(bytes, start)
}

/// The end of a number that has no exponent and ends within a block. No branch depends on its length.
#[inline(always)]
fn short_number(bytes: &[u8], start: usize) -> Option<usize> {
    let block = block_at(bytes, start);
    let values = block - u8x16::splat(b'0');
    let not_digits = !values.min(u8x16::splat(9)).simd_eq(values).to_bitmask();
    let digits_from = |offset: u32| (not_digits >> offset).trailing_zeros();
    let sign = u32::from(bytes[start] == b'-');
    let whole = digits_from(sign);
    let point = equal(block, b'.').to_bitmask() >> (sign + whole) & 1;
    let fraction = digits_from(sign + whole + point);
    let end = start + (sign + whole + point + fraction) as usize;
    let has_leading_zero = (bytes[start + sign as usize] == b'0') & (whole > 1);
    let goes_on = (end == start + LANES) | (bytes[end] | 0x20 == b'e');
    ((whole > 0) & (fraction >= point) & !has_leading_zero & !goes_on).then_some(end)
}

#[inline(always)]
fn any_number(bytes: &[u8], start: usize) -> Result<usize, usize> {
    let some_digits = |pos: usize| match pos
        + bytes[pos..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    {
        end if end == pos => Err(pos),
        end => Ok(end),
    };
    let first = start + usize::from(bytes[start] == b'-');
    let mut pos = some_digits(first)?;
    if bytes[first] == b'0' && pos > first + 1 {
        return Err(first + 1);
    }
    if bytes[pos] == b'.' {
        pos = some_digits(pos + 1)?;
    }
    if bytes[pos] | 0x20 == b'e' {
        pos = some_digits(pos + 1 + usize::from(matches!(bytes[pos + 1], b'+' | b'-')))?;
    }
    Ok(pos)
}

/// Whether all of `text`, which needs no padding, is one JSON number.
pub(crate) fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && any_number(&[text.as_bytes(), &[0; 2]].concat(), 0) == Ok(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_scan_of_a_number_agrees_with_the_plain_one() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let rarity = rng.choice([3, 12]).unwrap();
            let mut byte = |_| match rng.u8(..rarity) {
                0 => *rng.choice(b"-..eE+,/: 0").unwrap(),
                _ => rng.u8(b'0'..=b'9'),
            };
            let bytes: Vec<u8> = (0..20).map(&mut byte).chain([0; 32]).collect();
            taken += usize::from(short_number(&bytes, 0).is_some());
            assert_eq!(number(&bytes, 0, 20), any_number(&bytes, 0));
        }
        assert!(taken > 10_000);
    }

    #[test]
    fn vector_scans_agree_with_plain_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let common = rng.choice(*b" \n7x").unwrap();
            let rarity = rng.choice([12, 100]).unwrap();
            let mut bytes: Vec<u8> = (0..rng.usize(..5 * rarity))
                .map(|_| {
                    if rng.usize(..rarity) == 0 {
                        rng.u8(..)
                    } else {
                        common
                    }
                })
                .collect();
            let pos = rng.usize(..=bytes.len());
            bytes.extend([0; 32]);
            let plain = |within: fn(u8) -> bool| {
                pos + bytes[pos..]
                    .iter()
                    .take_while(|&&byte| within(byte))
                    .count()
            };
            assert_eq!(
                ends_of_text(bytes[pos..].first_chunk().unwrap()).trailing_zeros() as usize,
                32.min(plain(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') - pos)
            );
            assert_eq!(
                whitespace(&bytes, pos),
                plain(|byte| b" \n\r\t".contains(&byte))
            );
        }
    }
}
