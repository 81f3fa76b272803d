//! Sending requests over HTTP.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use futures::TryStreamExt;
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue,
};
use reqwest::{Client, ClientBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use super::body::Body;
use super::client::{OwnClient, default_client};
use super::endpoint::Wanted;
use super::failure::{Remedy, with_causes};
use super::model::lock;
use super::outgoing::{Hook, HookError, Outgoing, set_secret_header};
use super::preset::{self, Preset, Quirks};
use super::receiver::Redact;
use super::rejection::{read_failure, request_id};
use super::request::Settings;
use super::secrets::Secrets;
use super::{Model, Protocol, ProviderError, ReasoningEffort, Request, Response};
use crate::{Bodies, Error, ErrorKind};

/// A model behind an HTTP API. Cheap to clone; clones share their connections.
///
/// The key and the base URL come from the provider's usual variables. A key from there goes only to
/// the default base URL or the one from the environment. No redirect is followed. A setting that
/// cannot be used fails the first request with [`ErrorKind::Usage`].
///
/// ```
/// use jsondrip::Provider;
///
/// let hosted = Provider::anthropic("claude-sonnet-5-5").max_tokens(2000);
/// let local = Provider::openai_chat("any").base_url("http://localhost:8080/v1");
/// ```
#[derive(Clone)]
pub struct Provider {
    protocol: Protocol,
    preset: &'static Preset,
    settings: Settings,
    base_url: Option<SecretString>,
    region: Option<String>,
    project: Option<String>,
    api_key: Option<SecretString>,
    headers: Vec<(String, SecretString)>,
    body_fields: Map<String, Value>,
    hooks: Vec<Arc<Hook>>,
    keeps_bodies: bool,
    client: Option<Arc<OwnClient>>,
    /// Made at the first request, and afresh after any change.
    link: Arc<OnceLock<Result<Link, Error>>>,
}

struct Link {
    client: Client,
    url: Url,
    headers: HeaderMap,
    redact: Redact,
    is_vendor: bool,
    region: Option<String>,
    /// The preset's, and those that the server has shown since.
    quirks: Mutex<Quirks>,
}

macro_rules! presets {
    ($($(#[$doc:meta])* $name:ident $protocol:ident $($preset:ident)?;)*) => {
        /// The constructor of this name, with `-` for `_`, as in `openai-chat` or `deepseek`.
        ///
        /// # Errors
        ///
        /// If there is none.
        pub fn named(name: &str, model: impl Into<String>) -> Result<Self, Error> {
            match &*name.replace('-', "_") {
                $(stringify!($name) => Ok(Self::$name(model)),)*
                _ => Err(Error::new(ErrorKind::Usage, format!("the providers are {}", Self::names().join(", ")))),
            }
        }

        /// The names that [`Provider::named`] takes.
        pub fn names() -> Vec<String> {
            vec![$(stringify!($name).replace('_', "-")),*]
        }
        $(
        $(#[$doc])*
        pub fn $name(model: impl Into<String>) -> Self {
            Self { $(preset: &preset::$preset,)? ..Self::new(Protocol::$protocol, model) }
        }
    )*};
}

impl Provider {
    /// The model of this name, at the protocol's own provider unless a base URL says otherwise.
    pub fn new(protocol: Protocol, model: impl Into<String>) -> Self {
        Self {
            protocol,
            preset: protocol.wire().preset(),
            settings: Settings::new(model.into()),
            base_url: None,
            region: None,
            project: None,
            api_key: None,
            headers: Vec::new(),
            body_fields: Map::new(),
            hooks: Vec::new(),
            keeps_bodies: false,
            client: None,
            link: Arc::default(),
        }
    }

    presets! {
        /// OpenAI Chat Completions or a compatible server: `OPENAI_API_KEY`, `OPENAI_BASE_URL`.
        openai_chat OpenAiChat;
        /// OpenAI Responses: `OPENAI_API_KEY`, `OPENAI_BASE_URL`.
        openai_responses OpenAiResponses;
        /// Anthropic: `ANTHROPIC_API_KEY` or `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_BASE_URL`.
        anthropic Anthropic;
        /// Gemini: `GOOGLE_API_KEY` or `GEMINI_API_KEY`, `GOOGLE_GEMINI_BASE_URL`.
        gemini Gemini;
        /// Ollama: `OLLAMA_HOST`, `OLLAMA_API_KEY`.
        ollama Ollama;
        /// Amazon Bedrock: `AWS_BEARER_TOKEN_BEDROCK`, `AWS_REGION`.
        bedrock Bedrock;
        /// Azure OpenAI, by a deployment's name: `AZURE_OPENAI_ENDPOINT`, and `AZURE_OPENAI_API_KEY` or `AZURE_OPENAI_AD_TOKEN`.
        azure OpenAiChat AZURE;
        /// As [`Provider::azure`], in the Responses protocol.
        azure_responses OpenAiResponses AZURE;
        /// Gemini on Vertex AI: `GOOGLE_CLOUD_PROJECT`, `GOOGLE_CLOUD_LOCATION`, and `CLOUDSDK_AUTH_ACCESS_TOKEN` or `GOOGLE_API_KEY`.
        vertex Gemini VERTEX;
        /// Claude on Vertex AI: `ANTHROPIC_VERTEX_PROJECT_ID`, `CLOUD_ML_REGION`, `CLOUDSDK_AUTH_ACCESS_TOKEN`.
        vertex_anthropic Anthropic VERTEX_ANTHROPIC;
        /// OpenRouter: `OPENROUTER_API_KEY`.
        openrouter OpenAiChat OPENROUTER;
        /// DeepSeek: `DEEPSEEK_API_KEY`.
        deepseek OpenAiChat DEEPSEEK;
        /// Groq: `GROQ_API_KEY`.
        groq OpenAiChat GROQ;
        /// Mistral: `MISTRAL_API_KEY`.
        mistral OpenAiChat MISTRAL;
    }

    fn changed(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        Self {
            link: Arc::default(),
            ..self
        }
    }

    /// Sends requests here. For OpenAI's protocols it includes `/v1`. A query, as Azure has, is kept.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.changed(|own| own.base_url = Some(url.into().into()))
    }

    /// The region of a cloud platform, in place of its variable.
    pub fn region(self, region: impl Into<String>) -> Self {
        self.changed(|own| own.region = Some(region.into()))
    }

    /// The project on a cloud platform, in place of its variable.
    pub fn project(self, project: impl Into<String>) -> Self {
        self.changed(|own| own.project = Some(project.into()))
    }

    /// The key to send, wherever the requests go.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.changed(|own| own.api_key = Some(key.into().into()))
    }

    /// Adds a header, or replaces one of ours. Its value is treated as a secret.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.changed(|own| own.headers.push((name.into(), value.into().into())))
    }

    /// Runs `hook` before each request, also one that is sent again: for a token that expires, or a signature.
    /// If it fails with a [`ProviderError::transient`], it is tried again; any other failure is final.
    ///
    /// ```
    /// # async fn fresh_token() -> std::io::Result<String> { Ok(String::new()) }
    /// let provider = jsondrip::Provider::vertex("gemini-3-flash")
    ///     .before_request(|request| async { Ok(request.bearer(&fresh_token().await?)?) });
    /// ```
    pub fn before_request<F>(self, hook: impl Fn(Outgoing) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Outgoing, HookError>> + Send + 'static,
    {
        self.changed(|own| {
            own.hooks
                .push(Arc::new(move |request| Box::pin(hook(request))))
        })
    }

    /// Sets a field of every request's body. An object is merged into ours, and `null` removes a field.
    pub fn body_field(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.changed(|own| _ = own.body_fields.insert(name.into(), value.into()))
    }

    /// The sampling temperature. It is left out, with a warning, for a model that takes none.
    pub fn temperature(self, temperature: f64) -> Self {
        self.changed(|own| own.settings.temperature = Some(temperature))
    }

    /// The most tokens that a reply may have, reasoning included.
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.changed(|own| own.settings.max_tokens = Some(tokens))
    }

    /// The size of the context, for a server that sets it for each request: Ollama's `num_ctx`.
    pub fn context_tokens(self, tokens: u32) -> Self {
        self.changed(|own| own.settings.context_tokens = Some(tokens))
    }

    /// How much the model is to reason. Where it can show its reasoning, it is also asked to.
    pub fn reasoning_effort(self, effort: ReasoningEffort) -> Self {
        self.changed(|own| own.settings.effort = Some(effort))
    }

    /// Whether to ask for a stream. The default is yes.
    pub fn stream(self, stream: bool) -> Self {
        self.changed(|own| own.settings.stream = stream)
    }

    /// Keeps the body of each request and response in [`Attempt::bodies`](crate::Attempt::bodies).
    pub fn keep_bodies(self, keep: bool) -> Self {
        Self {
            keeps_bodies: keep,
            ..self
        }
    }

    /// Builds the HTTP client from this, with redirects turned off, and our defaults for what it leaves unset.
    pub fn client(self, builder: ClientBuilder) -> Self {
        self.changed(|own| own.client = Some(Arc::new(OwnClient::new(builder))))
    }

    /// Checks the address, the key and the headers now, and not at the first request. Nothing is sent.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if one is missing or cannot be used.
    pub fn check(&self) -> Result<(), Error> {
        self.link().map(drop)
    }

    fn link(&self) -> Result<&Link, Error> {
        self.link
            .get_or_init(|| self.make_link())
            .as_ref()
            .map_err(Error::clone)
    }

    fn make_link(&self) -> Result<Link, Error> {
        let wanted = Wanted {
            protocol: self.protocol,
            preset: self.preset,
            settings: &self.settings,
            base_url: self.base_url.as_ref().map(ExposeSecret::expose_secret),
            region: self.region.as_deref(),
            project: self.project.as_deref(),
            api_key: self.api_key.as_ref().map(ExposeSecret::expose_secret),
            has_own_headers: !self.headers.is_empty() || !self.hooks.is_empty(),
        };
        let endpoint = wanted.resolve(|name| std::env::var(name).ok())?;
        let (mut headers, mut secrets) = (HeaderMap::new(), Secrets::default());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // A compressed stream comes in bursts. A server that compresses all the same is understood.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let ours = endpoint
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()));
        for (name, value) in ours.chain(
            self.headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.expose_secret())),
        ) {
            set_secret_header(&mut headers, &mut secrets, name, value)?;
        }
        let url = endpoint.url;
        secrets.add(url.password().unwrap_or_default());
        url.query_pairs()
            .filter(|(name, _)| name.contains("key") || name.contains("token"))
            .for_each(|(_, value)| secrets.add(&value));
        Ok(Link {
            client: self
                .client
                .as_ref()
                .map_or_else(|| default_client(&url), |own| own.get(&url))?,
            url,
            headers,
            redact: Arc::new(move |text| secrets.redact(text)),
            is_vendor: endpoint.is_vendor,
            region: endpoint.region,
            quirks: Mutex::new(if endpoint.is_vendor {
                self.preset.quirks
            } else {
                Quirks::NONE
            }),
        })
    }

    fn body<'r>(&self, request: &'r Request, settings: &Settings) -> Body<'r> {
        let mut body = self.protocol.wire().body(request, settings);
        overlay(&mut body, &self.body_fields);
        let json = serde_json::to_vec(&body).expect("a Value is JSON");
        Body::new(json, &request.messages)
    }

    async fn outgoing(
        &self,
        link: &Link,
        settings: &Settings,
        body: &Body<'_>,
    ) -> Result<Outgoing, ProviderError> {
        let ours = self.protocol.wire().headers(settings).into_iter();
        let mut headers: HeaderMap = ours
            .map(|(name, value)| {
                (
                    HeaderName::from_static(name),
                    HeaderValue::from_static(value),
                )
            })
            .collect();
        headers.extend(link.headers.clone());
        let mut request = Outgoing {
            url: link.url.clone(),
            headers,
            body: body.pieces(),
            secrets: Secrets::default(),
            region: link.region.clone(),
        };
        // The query of a signed link is a key, and a provider that cannot fetch it repeats it.
        for (_, query) in body.links().filter_map(|link| link.split_once('?')) {
            request.secrets.add(query);
        }
        for hook in &self.hooks {
            request = hook(request).await.map_err(|error| {
                let failed = |cause: HookError| {
                    ProviderError::new(format!(
                        "the hook before a request failed: {}",
                        with_causes(&*cause)
                    ))
                    .with_source(cause)
                };
                ProviderError::unboxed(error).unwrap_or_else(failed)
            })?;
        }
        Ok(request)
    }

    async fn post(
        &self,
        link: &Link,
        settings: &Settings,
        body: &Body<'_>,
    ) -> Result<Response, ProviderError> {
        let bodies = self.keeps_bodies.then(|| {
            Arc::new(Mutex::new(Bodies {
                request: body.to_show(),
                response: Vec::new(),
            }))
        });
        let Outgoing {
            url,
            headers,
            body,
            secrets,
            ..
        } = self.outgoing(link, settings, body).await?;
        let own_redact = link.redact.clone();
        let redact: Redact = Arc::new(move |text| {
            own_redact(text);
            secrets.redact(text);
        });
        let post = link.client.post(url).headers(headers);
        let post = match <[Bytes; 1]>::try_from(body) {
            Ok([whole]) => post.body(whole),
            // Not every server takes a body of unknown length.
            Err(pieces) => post
                .header(CONTENT_LENGTH, pieces.iter().map(Bytes::len).sum::<usize>())
                .body(reqwest::Body::wrap_stream(futures::stream::iter(
                    pieces.into_iter().map(Ok::<_, Error>),
                ))),
        };
        let response = post.send().await.map_err(|error| {
            let what = format!(
                "{} cannot be reached",
                link.url.origin().ascii_serialization()
            );
            ProviderError::of_network(&what, error.without_url().into())
        })?;
        if !response.status().is_success() {
            let mut failure = read_failure(response, &redact).await;
            self.protocol.wire().explain(&mut failure);
            return Err(failure);
        }
        let (kept, request_id) = (bodies.clone(), request_id(response.headers()));
        let stream = response
            .bytes_stream()
            .map_err(reqwest::Error::without_url)
            .inspect_ok(move |chunk| {
                if let Some(kept) = &kept {
                    lock(kept).response.extend_from_slice(chunk);
                }
            });
        Ok(Response {
            bodies,
            request_id,
            redact: Some(redact),
            ..Response::body(self.protocol, stream)
        })
    }
}

impl Model for Provider {
    async fn send(&self, mut request: Request) -> Result<Response, Error> {
        request.drop_surplus_marks();
        let link = self.link()?;
        let known = *lock(&link.quirks);
        let mut settings = Settings {
            quirks: known,
            ..self.settings.clone()
        };
        // What a long prompt needs does not hold for the next.
        let mut is_lasting = true;
        self.protocol
            .wire()
            .attachments(&settings)
            .check(&request.messages)?;
        let mut body = self.body(&request, &settings);
        // Each change only ever goes one way, so this ends.
        loop {
            let refusal = match self.post(link, &settings, &body).await {
                Ok(response) => {
                    if is_lasting && settings.quirks != known {
                        *lock(&link.quirks) = settings.quirks;
                    }
                    return Ok(response);
                }
                Err(refusal) if refusal.remedy == Remedy::Change => refusal,
                Err(failure) => return Err(failure.into()),
            };
            is_lasting &= !refusal.is_about_length();
            let temperature = settings.temperature();
            self.protocol.wire().adapt(&refusal, &mut settings);
            if std::mem::replace(&mut body, self.body(&request, &settings)).json == body.json {
                return Err(refusal.into());
            } else if settings.temperature() != temperature {
                tracing::warn!("the model takes no temperature, so none is sent");
            }
            tracing::info!(
                status = refusal.status(),
                "sending again in the form that the server asks for"
            );
        }
    }

    fn protocol(&self) -> Option<Protocol> {
        Some(self.protocol)
    }

    fn reads_schemas(&self) -> bool {
        // Compatible servers at most constrain sampling with it.
        self.preset.reads_schemas && self.link().is_ok_and(|link| link.is_vendor)
    }

    fn name(&self) -> Option<&str> {
        Some(&self.settings.model)
    }

    fn vendor(&self) -> Option<&str> {
        Some(self.preset.vendor)
    }
}

fn overlay(body: &mut Value, fields: &Map<String, Value>) {
    let Some(body) = body.as_object_mut() else {
        return;
    };
    for (name, value) in fields {
        match (body.get_mut(name), value) {
            (_, Value::Null) => _ = body.shift_remove(name),
            (Some(own @ Value::Object(_)), Value::Object(inner)) => overlay(own, inner),
            _ => _ = body.insert(name.clone(), value.clone()),
        }
    }
}

/// Shows no key, header or URL.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("protocol", &self.protocol)
            .field("model", &self.settings.model)
            .finish_non_exhaustive()
    }
}
