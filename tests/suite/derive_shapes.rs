//! The derive on the less usual shapes of types.

#![expect(dead_code)]

use std::collections::{BTreeSet, HashMap};

use jsondrip::Field::{Done, Pending, Streaming};
use jsondrip::{OrDefault, Partial, Streamable, parse_partial};
use serde::{Deserialize, Deserializer};

fn partial<T>(reply: &str) -> Partial<T> {
    Partial::new(parse_partial(reply))
}

fn doubled<'de, D: Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
    Ok(u8::deserialize(from)? * 2)
}

#[derive(Deserialize, Streamable)]
struct Point(i8, #[serde(skip)] u8, String);

#[derive(Deserialize, Streamable)]
struct Marker;

#[derive(Deserialize, Streamable)]
#[serde(transparent)]
struct Name {
    text: String,
}

#[derive(Debug, PartialEq, Deserialize, Streamable)]
#[serde(from = "String")]
struct Length(usize);

impl From<String> for Length {
    fn from(text: String) -> Self {
        Self(text.len())
    }
}

type Tags = BTreeSet<String>;

#[derive(Deserialize, Streamable)]
struct Odd {
    r#type: String,
    node: Box<str>,
    clone: Option<Option<u8>>,
    #[serde(deserialize_with = "doubled")]
    twice: u8,
    tags: Tags,
    by_id: HashMap<u8, [Name; 2]>,
    any: serde_json::Value,
    point: Point,
    marker: Marker,
    length: Length,
    kids: Vec<Self>,
}

#[test]
fn unusual_fields_have_views() {
    let odd = partial::<Odd>(
        r#"{"type": "a", "node": "b", "clone": 1, "twice": 2, "tags": ["c"], "by_id": {"7": ["d", "e"]}, "any": [{}],
            "marker": null, "length": "four", "kids": [{"point": [1, "f"#,
    );
    let odd = odd.view();
    assert_eq!(
        (odd.r#type(), odd.node(), odd.clone(), odd.twice()),
        (Done("a"), Done("b"), Done(Some(Some(1))), Done(4))
    );
    assert_eq!(
        (odd.tags().and_then(|tags| tags.last()), odd.length()),
        (Done("c"), Done(Length(4)))
    );
    let (id, names) = odd.by_id().get().unwrap().entries().next().unwrap();
    assert_eq!((id, names.and_then(|names| names.get(1))), (7, Done("e")));
    assert!(odd.marker().is_done() && odd.any().done().unwrap().len() == 1);
    let point = odd
        .kids()
        .and_then(|kids| kids.last())
        .and_then(|kid| kid.point())
        .get()
        .unwrap();
    assert_eq!((point._0(), point._2()), (Done(1), Streaming("f")));
}

#[derive(Deserialize, Streamable)]
#[serde(tag = "op", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Tree<T>
where
    T: Clone,
{
    Leaf {
        the_value: T,
    },
    Fork {
        kids: Vec<Tree<T>>,
    },
    #[serde(skip)]
    Hidden(std::cell::Cell<u8>),
    #[serde(other)]
    Other,
}

#[test]
fn a_generic_recursive_enum_has_a_view() {
    let tree = partial::<Tree<String>>(
        r#"{"op": "fork", "kids": [{"op": "new"}, {"op": "leaf", "theValue": "a"#,
    );
    let Streaming(TreeView::Fork(fork)) = tree.view() else {
        panic!()
    };
    let kids: Vec<_> = fork.kids().get().unwrap().iter().collect();
    assert!(
        matches!(kids[..], [Done(TreeView::Other), Streaming(TreeView::Leaf(leaf))] if leaf.the_value() == Streaming("a"))
    );
}

#[derive(Deserialize, Streamable)]
#[serde(default)]
struct Settings {
    retries: u8,
    #[serde(flatten)]
    tree: Option<Tree<u8>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retries: 3,
            tree: None,
        }
    }
}

#[test]
fn a_containers_default_and_a_flattened_option_wait_for_the_end() {
    let open = partial::<Settings>(r#"{"op": "leaf", "#);
    assert!(open.view().retries() == Pending && open.view().tree().is_pending());
    let closed = partial::<Settings>(r#"{"op": "leaf", "theValue": 1}"#);
    assert_eq!(closed.view().retries(), Done(OrDefault::Default(3)));
    assert!(
        matches!(closed.view().tree(), Done(Some(TreeView::Leaf(leaf))) if leaf.the_value() == Done(1))
    );
}
