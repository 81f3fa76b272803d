"""Types as schemas: their partial values, and their final ones."""

import dataclasses
import datetime
import enum
import re
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AliasPath,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PrivateAttr,
    RootModel,
    TypeAdapter,
    create_model,
    field_validator,
)
from typing_extensions import TypedDict

import jsondrip


class Genre(enum.Enum):
    CRIME = "crime"


class Actor(BaseModel):
    name: str
    born: datetime.date | None = None


class Movie(BaseModel):
    title: str
    year: int = Field(alias="releaseYear")
    genre: Genre
    cast: list[Actor]
    rating: float = 0.0

    @field_validator("title")
    @classmethod
    def is_capitalised(cls, title):
        if not title[0].isupper():
            raise ValueError("Start it with a capital.")
        return title


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: int


class Row(TypedDict):
    id: int
    tags: set[str]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    a: int
    _secret: int = PrivateAttr(default=1)


class Price(BaseModel):
    model_config = ConfigDict(strict=True)
    amount: Decimal = Field(ge=0)
    count: int
    day: datetime.date


def model(name, **fields):
    return create_model(name, **{key: (kind, ...) for key, kind in fields.items()})


@dataclasses.dataclass(slots=True)
class Seeded:
    a: int
    seed: dataclasses.InitVar[int]


class Tag(BaseModel):
    name: str

    def __hash__(self):
        return hash(self.name.lower())


def partials(text, schema):
    parser = jsondrip.Parser(schema)
    for character in text:
        parser.push(character)
        yield parser.value


def test_a_partial_is_an_instance_in_which_what_has_not_come_is_none():
    text = '{"title": "", "releaseYear": 1995, "genre": "crime", "cast": [{"name": "Al P'
    movie = jsondrip.parse_partial(text, Movie)
    assert (type(movie), movie.title, movie.year) == (Movie, "", 1995)
    assert (movie.genre, movie.rating) == (Genre.CRIME, None)
    assert (type(movie.cast[0]), movie.cast[0].name, movie.cast[0].born) == (Actor, "Al P", None)
    assert movie.model_dump(mode="json", exclude_none=True)["cast"] == [{"name": "Al P"}]
    assert jsondrip.parse_partial('{"genre": "cri', Movie).genre is None
    assert jsondrip.parse_partial('{"releaseYear": "1995", ', Movie).year is None


def test_finished_models_are_shared_and_earlier_partials_stay():
    text = '{"cast": [{"name": "Al", "born": "1940-04-25"}, {"name": "Val"}], "title": "Heat"}'
    seen = [(each, repr(each)) for each in partials(text, Movie) if each]
    assert all(repr(each) == then for each, then in seen)
    assert len({id(each.cast[0]) for each, _ in seen if len(each.cast or []) == 2}) == 1
    assert seen[-1][0].cast[0].born == datetime.date(1940, 4, 25)


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (list[Pet], '[{"name": "Rex", "kind": "dog"}, {"kind": "cat", "name": "Mo", "lives": 9}]'),
        (list[Actor | Point | int], '[{"x": 1, "y": 2}, 3, {"name": "Al", "born": null}]'),
        (Tree, '{"label": "a", "children": [{"label": "b", "children": []}]}'),
        (Pet, '{"lives": 1, "kind": "dog", "name": "Rex"}'),
        (list[model("Ok", value=int) | model("Bad", value=str)], '[{"value": "no"}]'),
        (list[datetime.date | uuid.UUID], f'["{uuid.UUID(int=1)}", "2024-01-02"]'),
        (Seeded, '{"a": 1, "seed": 2}'),
        (set[Tag], '[{"name": "A"}]'),
        (list[datetime.timedelta], '["PT1.5S"]'),
        (list[Annotated[str, Field(pattern=r"^\w+$")]], '["Amélie"]'),
        (list[Annotated[str, Field(pattern=re.compile("^a$", re.I))]], '["A"]'),
        (dict[int, Point], '{"1": {"x": 1, "y": 2}}'),
        (dict[Genre, Any], '{"crime": [1, {"a": null}]}'),
        (Row, '{"id": 1, "tags": ["a", "b"]}'),
        (tuple[int, str], '[1, "a"]'),
        (tuple[float, ...], "[1, 2.5]"),
        (RootModel[list[int]], "[1, 2]"),
        (list[list[int] | list[str]], '[["a"], [1]]'),
        (list[HttpUrl], '["https://example.com/Amélie"]'),
        (list[Path], '["a/b"]'),
        (list[datetime.datetime], '["2024-01-02T10:00:00", "2024-01-02T10:00:00Z"]'),
        (Price, '{"amount": 1.10, "count": 2, "day": "2024-01-02"}'),
    ],
)
def test_the_last_partial_equals_the_validated_value(schema, text):
    *_, last = partials(text, schema)
    assert last == jsondrip.loads(text, schema) == jsondrip.parse_partial(text, schema)
    assert repr(last) == repr(jsondrip.loads(text, schema))


def test_a_union_appears_once_it_is_decided():
    assert jsondrip.parse_partial('[{"name": "Re', list[Pet]) == [None]
    *_, [dog] = partials('[{"kind": "dog", "name": "Re', list[Pet])
    assert (type(dog), dog.name) == (Dog, "Re")


def test_extra_keys_and_private_attributes_have_their_place():
    partial = jsondrip.parse_partial('{"b": "x', Open)
    assert (partial.a, partial.b, partial._secret) == (None, "x", None)


def test_decimals_and_big_integers_keep_their_digits():
    digits, count = "12345678901234567890.123456789000", 2**100
    text = f'[{{"amount": {digits}, "count": {count}, "day": "2024-01-02"}}]'
    for read in (jsondrip.loads, jsondrip.parse_partial):
        [price] = read(text, list[Price | Point])
        assert (str(price.amount), price.count) == (digits, count)
    assert str(jsondrip.loads("[0.10]", list[Decimal | None])[0]) == "0.10"


def test_a_validator_is_a_problem_with_its_place():
    text = '[{"title": "heat", "releaseYear": 1995, "genre": "Crime", "cast": []}]'
    with pytest.raises(jsondrip.Invalid) as caught:
        jsondrip.loads(text, list[Movie])
    assert caught.value.problems == [jsondrip.Problem("/0/title", "Start it with a capital.")]


def test_the_name_of_a_branch_is_no_part_of_a_place():
    class Named(BaseModel):
        kind: Literal["name"]
        name: str
        at: datetime.datetime

    schema = list[Annotated[Named | Dog, Field(discriminator="kind")]]
    with pytest.raises(jsondrip.Invalid) as caught:
        jsondrip.loads('[{"kind": "name", "name": "a", "at": "soon"}]', schema)
    assert [each.path for each in caught.value.problems] == ["/0/at"]


def test_a_zone_is_needed_only_where_the_type_says_so():
    with pytest.raises(jsondrip.Invalid):
        jsondrip.loads('["2024-01-02T10:00:00"]', list[AwareDatetime])


def test_a_fault_in_a_validator_is_not_the_models():
    with pytest.raises(IndexError):
        jsondrip.loads('{"title": "", "releaseYear": 1, "genre": "crime", "cast": []}', Movie)


def test_the_readmes_first_example_runs():
    readme = (Path(__file__).parent.parent / "README.md").read_text()
    exec(readme.split("```python")[1].split("```")[0], {"__name__": __name__})


CENTS = Annotated[Decimal, BeforeValidator(lambda amount: amount * 100)]


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (list[CENTS], "[2, 0.5]"),
        (list[str | Decimal], "[1.5]"),
        (model("A", v=str) | model("B", v=Decimal), '{"v": 1.5}'),
        (model("Fee", v=Decimal, unit=str) | model("Count", v=float | str), '{"v": 3.5}'),
    ],
)
def test_keeping_digits_changes_nothing_that_pydantic_decides(schema, text):
    assert repr(jsondrip.loads(text, schema)) == repr(TypeAdapter(schema).validate_json(text))


@pytest.mark.parametrize("item", [CENTS, str | Decimal])
def test_a_decimal_that_would_lose_digits_is_asked_for_in_quotes(item):
    with pytest.raises(jsondrip.Invalid, match="in quotes") as caught:
        jsondrip.loads("[1.5, 0.12345678901234567890123]", list[item])
    assert [each.path for each in caught.value.problems] == ["/1"]


def test_a_tag_that_is_also_a_key_does_not_move_a_place():
    class Image(BaseModel):
        model_config = ConfigDict(loc_by_alias=False)
        kind: Literal["image"]
        image: dict[str, int]
        at: datetime.datetime = Field(alias="takenAt")

    schema = list[Annotated[Image | Dog, Field(discriminator="kind")]]
    with pytest.raises(jsondrip.Invalid) as caught:
        jsondrip.loads('[{"kind": "image", "image": {"w": 1}, "takenAt": "soon"}]', schema)
    assert [each.path for each in caught.value.problems] == ["/0/takenAt"]


def test_a_field_that_no_schema_can_ask_for_is_refused():
    class Deep(BaseModel):
        a: int = Field(validation_alias=AliasPath("x", 0))

    with pytest.raises(jsondrip.Usage):
        jsondrip.Schema(Deep)
