//! Schemas: coercion, the final verdict, watching a stream, and problems in words.

mod aliases;
mod coerce;
#[cfg(feature = "ask")]
mod declared;
mod diagnose;
mod dialects;
#[cfg(feature = "ask")]
mod drafts;
mod edited;
mod exact;
mod follow;
mod instance;
mod judge;
pub(crate) mod keywords;
mod limits;
mod lines;
mod outline;
mod prefix;

pub(crate) mod refs;
mod shape;
mod spelling;
mod subschema;
mod typed;
mod unions;
mod watch;
mod wrappers;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use jsonschema::{Draft, Validator};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[cfg(feature = "ask")]
pub(crate) use self::declared::{Copier, Declared, Inside};
pub(crate) use self::edited::Edited;
pub(crate) use self::instance::to_value;
use self::instance::{Instance, OnTape};
pub(crate) use self::judge::{Rules, SchemaJudge};
use self::shape::{ShapeId, ValueShape};
#[cfg(feature = "ask")]
pub(crate) use self::spelling::Spelling;
use self::subschema::{Part, Parts};
pub(crate) use self::typed::typed;
pub use self::watch::Fault;
pub(crate) use self::watch::Watcher;
pub(crate) use crate::parse::Judge;
use crate::value::Node;
use crate::{Error, ErrorKind};

/// The shape of the whole answer.
const ROOT: ShapeId = 1;

/// A compiled JSON Schema. Cheap to clone.
///
/// Formats such as `email` and `date` are checked. A `$ref` to a file or a URL is an error, and is
/// never fetched.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    json: Value,
    name: Option<String>,
    description: Option<String>,
    validator: Validator<OnTape>,
    shapes: Vec<ValueShape>,
    /// The subschemas that shapes cite.
    sources: Vec<Arc<Part>>,
    parts: Parts,
    origin: Origin,
    /// It is a Rust type's, and that has a decimal in it.
    has_decimals: bool,
}

/// Where a schema came from.
#[derive(Clone, Copy)]
enum Origin {
    Json,
    /// With what adds the type's aliases to its shapes.
    Type(fn(&mut [ValueShape])),
}

impl Schema {
    /// Compiles a JSON Schema, bare or inside a tool definition or `response_format` of OpenAI,
    /// Anthropic, MCP, Gemini or Bedrock. OpenAPI's `nullable`, Gemini's upper-case types and a list
    /// under `items` are understood.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`] with the place, if it is no valid schema or none of its keys is a keyword;
    /// [`ErrorKind::Limit`] if it is too large.
    pub fn new(json: Value) -> Result<Self, Error> {
        Self::from_json(json, Origin::Json)
    }

    fn from_json(json: Value, origin: Origin) -> Result<Self, Error> {
        limits::check_size(&json)?;
        let wrappers::Unwrapped {
            mut json,
            name,
            description,
        } = wrappers::unwrap(json)?;
        dialects::standardise(&mut json);
        wrappers::check_keywords(&json)?;
        refs::link(&mut json);
        limits::check_chains(&json)?;
        Self::compile(json, name, description, origin)
    }

    fn compile(
        json: Value,
        name: Option<String>,
        description: Option<String>,
        origin: Origin,
    ) -> Result<Self, Error> {
        let validator =
            limits::with_room_to_compile(&json, || validation().build(&json)).map_err(|error| {
                let place = Some(error.instance_path().as_str())
                    .filter(|path| !path.is_empty())
                    .unwrap_or("its root");
                Error::new(
                    ErrorKind::Usage,
                    format!(
                        "the schema is not valid at {place}: {}",
                        crate::error::excerpt(&error.to_string(), 300)
                    ),
                )
            })?;
        let (shapes, pointers) = outline::outline(&json, validator.draft(), |shapes| {
            if let Origin::Type(add_aliases) = origin {
                add_aliases(shapes);
            }
        });
        let has_decimals = !matches!(origin, Origin::Json)
            && shapes
                .iter()
                .flat_map(|shape| &shape.branches)
                .any(|branch| branch.is_decimal);
        let parts = Parts::default();
        let sources = pointers
            .into_iter()
            .map(|pointer| parts.get(pointer))
            .collect();
        Ok(Self(Arc::new(Compiled {
            json,
            name,
            description,
            validator,
            shapes,
            sources,
            parts,
            origin,
            has_decimals,
        })))
    }

    /// The schema of a Rust type. It is compiled once for each type.
    ///
    /// # Errors
    ///
    /// If the type's `JsonSchema` gives no valid schema, as with a bad regular expression.
    pub fn of<T: JsonSchema + 'static>() -> Result<Self, Error> {
        Self::cached::<T>(TypeId::of::<T>(), |_| {})
    }

    /// As [`Schema::of`], with the aliases that only `Deserialize` knows.
    pub(crate) fn to_read<T: DeserializeOwned + JsonSchema + 'static>() -> Result<Self, Error> {
        Self::cached::<T>(TypeId::of::<(Self, T)>(), aliases::add::<T>)
    }

    fn cached<T: JsonSchema>(
        key: TypeId,
        add_aliases: fn(&mut [ValueShape]),
    ) -> Result<Self, Error> {
        static COMPILED: RwLock<BTreeMap<TypeId, Schema>> = RwLock::new(BTreeMap::new());
        if let Some(schema) = COMPILED
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&key)
        {
            return Ok(schema.clone());
        }
        let schema = Self::from_json(
            schemars::schema_for!(T).to_value(),
            Origin::Type(add_aliases),
        )?;
        COMPILED
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key, schema.clone());
        Ok(schema)
    }

    /// This schema, with undeclared properties forbidden in every object that declares some.
    ///
    /// # Errors
    ///
    /// If the schema's draft is older than 2019-09 and builds objects from parts, which such a draft cannot close.
    pub fn no_extra_keys(&self) -> Result<Self, Error> {
        let mut json = self.json().clone();
        keywords::forbid_extra_keys(&mut json);
        let is_old = matches!(
            self.0.validator.draft(),
            Draft::Draft4 | Draft::Draft6 | Draft::Draft7
        );
        if is_old
            && json
                .to_string()
                .contains(r#""unevaluatedProperties":false"#)
        {
            let message = "forbidding extra keys across $ref, allOf, anyOf or oneOf needs a $schema of 2019-09 or later";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Self::compile(
            json,
            self.0.name.clone(),
            self.0.description.clone(),
            self.0.origin,
        )
    }

    /// The schema as standard JSON Schema, without its wrapper.
    pub fn json(&self) -> &Value {
        &self.0.json
    }

    /// The wrapper's `name`, or else the schema's `title`.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The wrapper's `description`, or else the schema's own.
    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// Whether this is as good as no schema, like that of `serde_json::Value`.
    pub(crate) fn is_any(&self) -> bool {
        allows_anything(self.json())
    }
}

impl std::str::FromStr for Schema {
    type Err = Error;

    /// Compiles the text of a schema file, which may have comments and trailing commas.
    fn from_str(text: &str) -> Result<Self, Error> {
        limits::check_text(text)?;
        let unreadable = |error: &dyn fmt::Display| {
            Error::new(ErrorKind::Usage, format!("the schema is not JSON: {error}"))
        };
        let mut text = text.to_owned();
        json_strip_comments::strip(&mut text).map_err(|error| unreadable(&error))?;
        Self::new(serde_json::from_str(&text).map_err(|error| unreadable(&error))?)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.json())
    }
}

fn validation<'r>() -> jsonschema::ValidationOptions<'r, Arc<dyn jsonschema::Retrieve>, OnTape> {
    jsonschema::options_for::<OnTape>()
        .offline()
        .should_validate_formats(true)
}

pub(crate) fn allows_anything(schema: &Value) -> bool {
    let is_note = |keyword: &String| {
        matches!(
            keyword.as_str(),
            "$schema" | "title" | "description" | "default"
        )
    };
    schema == true
        || schema
            .as_object()
            .is_some_and(|keywords| keywords.keys().all(is_note))
}

impl Compiled {
    /// The subschemas that a value of this shape must pass.
    #[inline]
    fn sources(&self, shape: ShapeId) -> impl Iterator<Item = &Arc<Part>> {
        self.shapes[shape as usize]
            .sources
            .iter()
            .map(|&source| &self.sources[source])
    }

    #[inline]
    fn is_valid(&self, shape: ShapeId, node: Node<'_>) -> bool {
        self.sources(shape)
            .all(|part| self.part_allows(part, Instance::Node(node)))
    }
}
