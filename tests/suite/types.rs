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

#[test]
fn an_alias_is_a_spelling_of_its_field_or_variant() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Size {
        #[serde(alias = "small")]
        S,
        #[serde(alias = "Own")]
        Custom {
            #[serde(alias = "width")]
            cm: u8,
        },
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Line {
        price: u8,
        #[serde(alias = "quantity", alias = "amount")]
        qty: u8,
        size: Option<Size>,
    }
    let reply = r#"[{"price": 1, "quantity": "2", "size": "small"}, {"amount": 3, "price": 4, "size": {"Own": {"width": 5}}}]"#;
    let live = jsondrip::from_text::<Vec<Line>>(futures::stream::iter(reply.as_bytes().chunks(1)));
    let answer = futures::executor::block_on(live.finish()).unwrap();
    let lines = [
        Line {
            price: 1,
            qty: 2,
            size: Some(Size::S),
        },
        Line {
            price: 4,
            qty: 3,
            size: Some(Size::Custom { cm: 5 }),
        },
    ];
    assert_eq!(
        (&answer.value[..], answer.attempts[0].fault_at),
        (&lines[..], None)
    );
    let error = from_str::<Line>(r#"{"price": 1, "qty": 2, "quantity": 3}"#).unwrap_err();
    assert_eq!(
        messages(&error)[0],
        r#"Write "qty" only once, spelled exactly so."#
    );
}
