//! Numbers, kept as the digits that were written.

use std::fmt;

/// A JSON number. Equality is by exact value, so `1.0` equals `1` and `1e2` equals `100`.
#[derive(Clone, Copy, Debug)]
pub struct Number<'a>(&'a str);

impl<'a> Number<'a> {
    /// `text` must follow JSON's grammar for numbers.
    #[inline]
    pub(crate) fn new(text: &'a str) -> Self {
        Self(text)
    }

    /// The number as JSON, with every digit that was written.
    #[inline]
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// The number, if it is written as an integer and fits.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// The number, if it is written as an integer and fits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The nearest `f64`, unless the number is too large for one.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        self.0.parse().ok().filter(|float: &f64| float.is_finite())
    }

    /// Whether the nearest `f64` is written with this same value, as it is for `0.1` and not for `0.1000000000000000001`.
    pub fn fits_f64(self) -> bool {
        self.as_f64()
            .is_some_and(|float| Number::new(&format!("{float:e}")) == self)
    }

    /// Whether there is neither a fraction nor an exponent.
    #[cfg(feature = "schema")]
    #[inline]
    pub(crate) fn is_plain_integer(self) -> bool {
        self.0
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'-')
    }

    /// Whether the value is a whole number, however it is written.
    #[cfg(feature = "schema")]
    #[inline]
    pub(crate) fn is_whole(self) -> bool {
        self.is_plain_integer() || self.decimal().is_some_and(|decimal| decimal.exponent >= 0)
    }

    /// The same value without a fraction or an exponent, if it is whole and fits an integer type.
    #[cfg(feature = "schema")]
    pub(crate) fn to_plain_integer(self) -> Option<String> {
        const LONGEST: usize = u128::MAX.ilog10() as usize + 1;
        let Decimal {
            negative,
            digits,
            exponent,
        } = self.decimal()?;
        let zeros = usize::try_from(exponent).ok()?;
        let digits = digits.concat();
        if zeros.saturating_add(digits.len()) > LONGEST {
            return None;
        }
        let sign = if negative { "-" } else { "" };
        Some(if digits.is_empty() {
            "0".into()
        } else {
            format!("{sign}{digits}{}", "0".repeat(zeros))
        })
    }

    /// `None` if the exponent is past all reason.
    fn decimal(self) -> Option<Decimal<'a>> {
        let split = |text: &'a str, is_mark: fn(u8) -> bool| {
            text.bytes()
                .position(is_mark)
                .map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
        };
        let (mantissa, exponent) = split(self.0, |byte| matches!(byte, b'e' | b'E'));
        let (whole, fraction) = split(mantissa.trim_start_matches('-'), |byte| byte == b'.');
        let (whole, fraction) = (
            whole.trim_start_matches('0'),
            fraction.trim_end_matches('0'),
        );
        let (digits, shift) = match (whole, fraction) {
            ("", "") => return Some(Decimal::default()),
            (_, "") => {
                let digits = whole.trim_end_matches('0');
                ([digits, ""], (whole.len() - digits.len()) as i64)
            }
            ("", _) => (
                ["", fraction.trim_start_matches('0')],
                -(fraction.len() as i64),
            ),
            _ => ([whole, fraction], -(fraction.len() as i64)),
        };
        let exponent: i64 = if exponent.is_empty() {
            0
        } else {
            exponent.parse().ok()?
        };
        Some(Decimal {
            negative: mantissa.starts_with('-'),
            digits,
            exponent: exponent.checked_add(shift)?,
        })
    }
}

/// `digits`, joined, times ten to the `exponent`. No zero stands at either end of them.
#[derive(Default)]
struct Decimal<'a> {
    negative: bool,
    digits: [&'a str; 2],
    exponent: i64,
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.negative, self.exponent) == (other.negative, other.exponent)
            && self
                .digits
                .iter()
                .flat_map(|part| part.bytes())
                .eq(other.digits.iter().flat_map(|part| part.bytes()))
    }
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
            || self
                .decimal()
                .is_some_and(|decimal| Some(decimal) == other.decimal())
    }
}

impl fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
