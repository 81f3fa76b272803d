//! From Python's settings and prompts to a provider, an extractor and its questions.

use std::path::PathBuf;
use std::time::Duration;

use jsondrip::{ErrorKind, Message, Mode, Provider, ReasoningEffort, Role};
use pyo3::prelude::*;

use crate::Unread;
use crate::errors::{of_kind, raised, without_panic};
use crate::live::Live;
use crate::schema::{Acceptor, Schema};

/// One piece of a prompt: text, an image or a PDF.
#[pyclass(frozen, module = "jsondrip")]
pub struct Part(jsondrip::Part);

#[pymethods]
impl Part {
    /// Some text.
    #[staticmethod]
    fn text(text: String) -> Self {
        Self(text.into())
    }

    /// The image or PDF in this file.
    #[staticmethod]
    fn file(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        without_panic(|| {
            py.detach(|| jsondrip::Part::file(path))
                .map(Self)
                .map_err(raised)
        })
    }

    /// An image or a PDF.
    #[staticmethod]
    fn data(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        without_panic(|| {
            py.detach(|| jsondrip::Part::bytes(data))
                .map(Self)
                .map_err(raised)
        })
    }

    /// An image or a PDF that the provider is to fetch.
    #[staticmethod]
    fn link(url: String) -> PyResult<Self> {
        jsondrip::Part::link(url).map(Self).map_err(raised)
    }

    /// This part, with the provider asked to cache the prompt up to its end.
    fn cached(&self) -> Self {
        Self(self.0.clone().cached())
    }
}

/// `None` leaves the core's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    provider: String,
    model: String,
    base_url: Option<String>,
    api_key: Option<String>,
    region: Option<String>,
    project: Option<String>,
    headers: Vec<(String, String)>,
    /// Each value is JSON.
    body_fields: Vec<(String, String)>,
    temperature: Option<f64>,
    max_tokens: Option<u32>,
    context_tokens: Option<u32>,
    reasoning_effort: Option<String>,
    system: Option<String>,
    mode: String,
    attempts: Option<u32>,
    mend: bool,
    continuations: Option<u32>,
    network_retries: Option<u32>,
    idle_timeout: Option<f64>,
    deadline: Option<f64>,
}

#[pyclass(frozen, module = "jsondrip._native")]
pub struct Extractor {
    extractor: jsondrip::Extractor<Unread>,
    acceptor: Acceptor,
}

#[pymethods]
impl Extractor {
    #[new]
    fn new(schema: &Schema, settings: Settings) -> PyResult<Self> {
        without_panic(|| {
            let mut extractor =
                jsondrip::Extractor::with_schema(provider(&settings)?, schema.schema.clone())
                    .options(schema.options)
                    .mode(named("mode", &settings.mode, MODES)?)
                    .mend(settings.mend);
            extractor = set(extractor, settings.system, jsondrip::Extractor::system);
            extractor = set(extractor, settings.attempts, jsondrip::Extractor::attempts);
            extractor = set(
                extractor,
                settings.continuations,
                jsondrip::Extractor::continuations,
            );
            extractor = set(
                extractor,
                settings.network_retries,
                jsondrip::Extractor::network_retries,
            );
            extractor = set(
                extractor,
                seconds(settings.idle_timeout)?,
                jsondrip::Extractor::idle_timeout,
            );
            extractor = set(
                extractor,
                seconds(settings.deadline)?,
                jsondrip::Extractor::deadline,
            );
            Ok(Self {
                extractor,
                acceptor: schema.acceptor.clone(),
            })
        })
    }

    fn stream(
        &self,
        messages: Vec<(String, Vec<PyRef<'_, Part>>)>,
        validate: Option<Py<PyAny>>,
    ) -> PyResult<Live> {
        let message = |(role, parts): &(String, Vec<PyRef<'_, Part>>)| {
            Ok(Message::new(
                named("role", role, ROLES)?,
                parts.iter().map(|part| part.0.clone()),
            ))
        };
        let messages = messages.iter().map(message).collect::<PyResult<Vec<_>>>()?;
        without_panic(|| {
            Live::asking(
                self.extractor.question(messages),
                self.acceptor.validating(validate),
            )
        })
    }
}

fn provider(settings: &Settings) -> PyResult<Provider> {
    let mut provider = Provider::named(&settings.provider, &settings.model).map_err(raised)?;
    provider = set(provider, settings.base_url.as_ref(), Provider::base_url);
    provider = set(provider, settings.api_key.as_ref(), Provider::api_key);
    provider = set(provider, settings.region.as_ref(), Provider::region);
    provider = set(provider, settings.project.as_ref(), Provider::project);
    provider = set(provider, settings.temperature, Provider::temperature);
    provider = set(provider, settings.max_tokens, Provider::max_tokens);
    provider = set(provider, settings.context_tokens, Provider::context_tokens);
    if let Some(effort) = &settings.reasoning_effort {
        provider = provider.reasoning_effort(named("reasoning_effort", effort, EFFORTS)?);
    }
    for (name, value) in &settings.headers {
        provider = provider.header(name, value);
    }
    for (name, json) in &settings.body_fields {
        let unusable = |error| {
            of_kind(
                ErrorKind::Usage,
                format!("the body field {name:?} is not JSON: {error}"),
            )
        };
        provider = provider.body_field(
            name,
            serde_json::from_str::<serde_json::Value>(json).map_err(unusable)?,
        );
    }
    provider.check().map_err(raised)?;
    Ok(provider)
}

fn set<B, V>(builder: B, value: Option<V>, setter: impl FnMut(B, V) -> B) -> B {
    value.into_iter().fold(builder, setter)
}

fn seconds(seconds: Option<f64>) -> PyResult<Option<Duration>> {
    let unusable = |_| {
        of_kind(
            ErrorKind::Usage,
            "a time is a number of seconds that is not negative",
        )
    };
    seconds
        .map(Duration::try_from_secs_f64)
        .transpose()
        .map_err(unusable)
}

const MODES: &[(&str, Mode)] = &[
    ("auto", Mode::Auto),
    ("native", Mode::Native),
    ("json", Mode::Json),
    ("tool", Mode::Tool),
    ("prompt", Mode::Prompt),
];
const EFFORTS: &[(&str, ReasoningEffort)] = &[
    ("off", ReasoningEffort::Off),
    ("low", ReasoningEffort::Low),
    ("medium", ReasoningEffort::Medium),
    ("high", ReasoningEffort::High),
    ("max", ReasoningEffort::Max),
];
const ROLES: &[(&str, Role)] = &[
    ("system", Role::System),
    ("user", Role::User),
    ("assistant", Role::Assistant),
];

fn named<T: Copy>(setting: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(known, _)| *known == name);
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(known, _)| *known).collect();
        of_kind(
            ErrorKind::Usage,
            format!("{setting} is one of {}", names.join(", ")),
        )
    })
}
