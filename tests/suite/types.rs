//! Rust types that ask more of a value than their schema can say.

use jsondrip::from_str;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::messages;

#[test]
fn a_decimal_keeps_every_digit() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Entry {
        Rate { value: f64 },
        Amount { value: Option<Decimal> },
    }
    let digits = "12345678901234567.89";
    let reply = format!(
        r#"[{{"kind": "Rate", "value": {digits}}}, {{"kind": "Amount", "value": {digits}}}]"#
    );
    let expected = [
        Entry::Rate {
            value: digits.parse().unwrap(),
        },
        Entry::Amount {
            value: digits.parse().ok(),
        },
    ];
    assert_eq!(from_str::<Vec<Entry>>(&reply).unwrap(), expected);
    assert_eq!(from_str::<Decimal>(digits).unwrap().to_string(), digits);
}

#[test]
fn a_bad_date_is_sent_back_with_its_format() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Visit {
        #[expect(dead_code)]
        times: Vec<Option<chrono::NaiveDateTime>>,
    }
    let error = from_str::<Visit>(r#"{"times": ["2027-01-04 09:30"]}"#).unwrap_err();
    assert_eq!(
        messages(&error),
        [r#"Change "times[0]" to a date and time as YYYY-MM-DDThh:mm:ss, with no time zone."#]
    );
}
