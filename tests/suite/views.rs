//! Typed views.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use fastrand::Rng;
use jsondrip::Field::{Done, Pending, Streaming};
use jsondrip::{Field, OrDefault, Parser, Partial, Streamable, parse_partial};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::for_seeds;
use crate::support::generate::{chunks, pick, text};

fn partial<T>(reply: &str) -> Partial<T> {
    Partial::new(parse_partial(reply))
}

#[derive(Clone, Copy, Serialize, Deserialize, Streamable)]
#[serde(rename_all = "snake_case")]
enum Genre {
    Thriller,
    #[serde(alias = "sf")]
    ScienceFiction,
}

#[derive(Serialize, Deserialize, Streamable)]
struct Title(String);

#[derive(Serialize, Deserialize, Streamable)]
#[serde(tag = "type")]
enum Credit {
    Actor { name: String },
    Studio(Studio),
    Unknown,
}

#[derive(Serialize, Deserialize, Streamable)]
struct Studio {
    city: String,
}

#[derive(Serialize, Deserialize, Streamable)]
#[serde(rename_all = "camelCase")]
struct Movie {
    full_title: Title,
    #[serde(rename = "score", alias = "rating")]
    stars: f64,
    genre: Option<Genre>,
    credits: Vec<Credit>,
    awards: BTreeMap<String, (u16, String)>,
    sequel: Option<Box<Self>>,
}

#[test]
fn a_field_is_pending_then_streaming_then_done() {
    assert_eq!(partial::<Movie>("Well,").view().full_title(), Pending);
    assert_eq!(
        partial::<Movie>(r#"{"fullTitle": "He"#).view().full_title(),
        Streaming("He")
    );
    assert_eq!(
        partial::<Movie>(r#"{"fullTitle": "Heat", "#)
            .view()
            .full_title(),
        Done("Heat")
    );
}

#[test]
fn numbers_and_members_appear_only_when_whole() {
    assert_eq!(partial::<Movie>(r#"{"score": 8.2"#).view().stars(), Pending);
    assert_eq!(
        partial::<Movie>(r#"{"rating": 8.25,"#).view().stars(),
        Done(8.25)
    );
    assert_eq!(partial::<Movie>(r#"{"genre": "sf"#).view().genre(), Pending);
    assert_eq!(
        partial::<Movie>(r#"{"genre": "sf","#).view().genre(),
        Done(Some(GenreView::ScienceFiction))
    );
    assert_eq!(
        partial::<Movie>(r#"{"score": "high","#).view().stars(),
        Pending
    );
}

#[test]
fn pending_is_not_null() {
    assert_eq!(partial::<Movie>(r#"{"score": 1,"#).view().genre(), Pending);
    assert_eq!(
        partial::<Movie>(r#"{"genre": null,"#).view().genre(),
        Done(None)
    );
    assert_eq!(
        partial::<Movie>(r#"{"score": 1}"#).view().genre(),
        Done(None)
    );
}

#[test]
fn lists_maps_tuples_and_recursion_stream() {
    let movie = partial::<Movie>(r#"{"sequel": {"awards": {"a": [1995, "won"], "b": [1996, "nom"#);
    let awards = movie
        .view()
        .sequel()
        .get()
        .flatten()
        .unwrap()
        .awards()
        .get()
        .unwrap();
    assert_eq!((awards.len(), awards.is_done()), (2, false));
    assert_eq!(awards.get("a"), Done((Done(1995), Done("won"))));
    assert_eq!(
        awards.last(),
        Some(("b", Streaming((Done(1996), Streaming("nom")))))
    );
    assert_eq!(
        partial::<Vec<String>>(r#"["a", "b"#)
            .view()
            .iter()
            .collect::<Vec<_>>(),
        [Done("a"), Streaming("b")]
    );
}

#[test]
fn an_enum_appears_once_its_tag_is_whole_wherever_the_tag_stands() {
    let name = |reply| match partial::<Credit>(reply).view().get()? {
        CreditView::Actor(actor) => Some(actor.name().map(str::to_owned)),
        _ => panic!("another variant"),
    };
    assert_eq!(
        name(r#"{"type": "Actor", "name": "A"#),
        Some(Streaming("A".into()))
    );
    assert_eq!(name(r#"{"name": "Al", "type": "Actor"#), None);
    assert_eq!(
        name(r#"{"name": "Al", "type": "Actor"}"#),
        Some(Done("Al".into()))
    );
}

#[test]
fn the_other_three_taggings_have_views() {
    #[derive(Deserialize, Streamable)]
    #[expect(dead_code)]
    enum External {
        Text(String),
        Pair(u8, String),
        Not(Box<External>),
        Path(std::path::PathBuf),
    }
    let value = partial::<External>(r#"{"Not": {"Pair": [1, "a"#);
    let Streaming(ExternalView::Not(inner)) = value.view() else {
        panic!()
    };
    std::assert_matches!(
        inner.get(),
        Streaming(ExternalView::Pair(Done(1), Streaming("a")))
    );
    std::assert_matches!(
        partial::<External>(r#"{"Text": "a"#).view(),
        Streaming(ExternalView::Text(Streaming("a")))
    );

    #[derive(Deserialize, Streamable)]
    #[serde(tag = "t", content = "c")]
    #[expect(dead_code)]
    enum Adjacent {
        Text(String),
        Nothing,
    }
    std::assert_matches!(
        partial::<Adjacent>(r#"{"t": "Text", "#).view(),
        Streaming(AdjacentView::Text(Pending))
    );
    assert!(
        partial::<Adjacent>(r#"{"c": "a", "t": "Te"#)
            .view()
            .is_pending()
    );
    std::assert_matches!(
        partial::<Adjacent>(r#"{"c": "a", "t": "Text"}"#).view(),
        Done(AdjacentView::Text(Done("a")))
    );

    #[derive(Deserialize, Streamable)]
    #[serde(untagged)]
    #[expect(dead_code)]
    enum Untagged {
        Both { a: u8, b: u8 },
        One { a: u8 },
    }
    assert!(partial::<Untagged>(r#"{"a": 1, "#).view().is_pending());
    assert!(
        matches!(partial::<Untagged>(r#"{"a": 1}"#).view(), Done(UntaggedView::One(one)) if one.a() == Done(1))
    );
}

#[test]
fn serdes_attributes_and_generics_are_honoured() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Opaque {
        a: String,
    }
    #[derive(Deserialize, Streamable)]
    #[expect(dead_code)]
    struct Page<T> {
        items: Vec<T>,
        #[serde(default = "ten")]
        size: u8,
        #[serde(skip)]
        cache: std::cell::Cell<u8>,
        hosts: Vec<Ipv4Addr>,
        opaque: Opaque,
        #[streamable(atomic)]
        url: String,
        #[serde(flatten)]
        studio: Studio,
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    fn ten() -> u8 {
        10
    }
    let page = partial::<Page<Title>>(r#"{"city": "LA", "x": "y", "items": ["a"#);
    assert_eq!(
        page.view().items().and_then(|items| items.last()),
        Streaming("a")
    );
    assert_eq!(
        (
            page.view().size(),
            page.view().studio().and_then(|studio| studio.city())
        ),
        (Pending, Done("LA"))
    );
    assert_eq!(
        page.view().rest().get().unwrap().iter().collect::<Vec<_>>(),
        [("x", Done("y"))]
    );

    let page = partial::<Page<Title>>(r#"{"hosts": ["10.0.0.1", "10.0.0.2"#);
    assert_eq!(
        page.view()
            .hosts()
            .get()
            .unwrap()
            .iter()
            .collect::<Vec<_>>(),
        [Done(Ipv4Addr::new(10, 0, 0, 1)), Pending]
    );
    assert_eq!(
        partial::<Page<Title>>(r#"{"url": "a"#).view().url(),
        Pending
    );
    assert_eq!(
        partial::<Page<Title>>(r#"{"opaque": {"a": "b", "#)
            .view()
            .opaque(),
        Pending
    );

    let page = partial::<Page<Title>>(r#"{"url": "a", "opaque": {"a": "b"}}"#);
    assert_eq!(
        (page.view().url(), page.view().opaque()),
        (Done("a".into()), Done(Opaque { a: "b".into() }))
    );
    assert_eq!(page.view().size(), Done(OrDefault::Default(10)));
}

fn movie(rng: &mut Rng, sequels: u8) -> Movie {
    let credit = |rng: &mut Rng| match rng.u8(..3) {
        0 => Credit::Actor { name: text(rng) },
        1 => Credit::Studio(Studio { city: text(rng) }),
        _ => Credit::Unknown,
    };
    Movie {
        full_title: Title(text(rng)),
        stars: f64::from(rng.u16(..)) / 8.0,
        genre: pick(
            rng,
            &[None, Some(Genre::Thriller), Some(Genre::ScienceFiction)],
        ),
        credits: (0..rng.u8(..4)).map(|_| credit(rng)).collect(),
        awards: (0..rng.u8(..3))
            .map(|index| (format!("a{index}"), (rng.u16(..), text(rng))))
            .collect(),
        sequel: (sequels > 0).then(|| movie(rng, sequels - 1).into()),
    }
}

/// Every leaf that a view shows, by its path.
#[derive(Default)]
struct Leaves(BTreeMap<String, Field<Value>>);

impl Leaves {
    fn leaf(&mut self, path: String, field: Field<impl Into<Value>>) {
        if !field.is_pending() {
            self.0.insert(path, field.map(Into::into));
        }
    }

    fn movie(&mut self, at: &str, movie: MovieView<'_>) {
        self.leaf(format!("{at}/fullTitle"), movie.full_title());
        self.leaf(format!("{at}/score"), movie.stars());
        let name = |genre| {
            if genre == GenreView::Thriller {
                "thriller"
            } else {
                "science_fiction"
            }
        };
        self.leaf(
            format!("{at}/genre"),
            movie.genre().map(|genre| genre.map(name)),
        );
        for (index, credit) in movie
            .credits()
            .get()
            .into_iter()
            .flat_map(|credits| credits.iter())
            .enumerate()
        {
            match credit.get() {
                Some(CreditView::Actor(actor)) => {
                    self.leaf(format!("{at}/credits/{index}/name"), actor.name())
                }
                Some(CreditView::Studio(studio)) => {
                    self.leaf(
                        format!("{at}/credits/{index}/city"),
                        studio.and_then(|studio| studio.city()),
                    );
                }
                _ => {}
            }
            self.leaf(
                format!("{at}/credits/{index}/type"),
                credit
                    .get()
                    .map_or(Pending, |kind| Done(format!("{kind:?}"))),
            );
        }
        for (key, award) in movie
            .awards()
            .get()
            .into_iter()
            .flat_map(|awards| awards.iter())
        {
            self.leaf(
                format!("{at}/awards/{key}/0"),
                award.and_then(|award| award.0),
            );
            self.leaf(
                format!("{at}/awards/{key}/1"),
                award.and_then(|award| award.1),
            );
        }
        match movie.sequel() {
            Streaming(Some(sequel)) | Done(Some(sequel)) => {
                self.movie(&format!("{at}/sequel"), sequel)
            }
            none => self.leaf(format!("{at}/sequel"), none.map(|_| ())),
        }
    }
}

/// Shuffles the members of each object in `value`, and counts its leaves.
fn shuffle(rng: &mut Rng, value: &mut Value) -> usize {
    match value {
        Value::Array(items) => items.iter_mut().map(|item| shuffle(rng, item)).sum(),
        Value::Object(members) => {
            let mut shuffled: Vec<_> = std::mem::take(members).into_iter().collect();
            rng.shuffle(&mut shuffled);
            members.extend(shuffled);
            members
                .values_mut()
                .map(|member| shuffle(rng, member))
                .sum()
        }
        _ => 1,
    }
}

#[test]
fn views_only_grow_and_the_last_agrees_with_the_value() {
    for_seeds(200, |rng| {
        let sequels = rng.u8(..3);
        let mut written = json!(movie(rng, sequels));
        let leaves = shuffle(rng, &mut written);
        let (text, mut parser, mut before) =
            (format!("{written:#}"), Parser::new(), Leaves::default());
        for chunk in chunks(rng, text.as_bytes()) {
            parser.push(chunk).unwrap();
            let mut now = Leaves::default();
            now.movie("", Partial::<Movie>::new(parser.snapshot()).view());
            for (path, old) in before.0 {
                match (old, now.0[&path].clone()) {
                    (
                        Streaming(Value::String(old)),
                        Streaming(Value::String(new)) | Done(Value::String(new)),
                    ) => {
                        assert!(new.starts_with(&old));
                    }
                    (old, new) => assert!(
                        old.is_done() && old == new,
                        "{path}: {old:?} became {new:?}"
                    ),
                }
            }
            before = now;
        }
        let value = json!(parser.finish().unwrap().deserialize::<Movie>().unwrap());
        assert_eq!(before.0.len(), leaves);
        before
            .0
            .into_iter()
            .for_each(|(path, leaf)| assert_eq!(leaf.done().as_ref(), value.pointer(&path)));
    });
}

#[test]
#[ignore = "builds a second copy of the crate, so only .ci/run does it"]
fn misuse_of_the_derive_gets_a_clear_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
