//! Sending requests over HTTP.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use futures::TryStreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use super::endpoint::{Home, Wanted};
use super::failure::{ProviderError, with_causes};
use super::rejection::read_failure;
use super::request::Settings;
use super::secrets::Secrets;
use super::{Model, Protocol, Request, Response};
use crate::{Bodies, Error, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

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
    home: Home,
    settings: Settings,
    base_url: Option<SecretString>,
    api_key: Option<SecretString>,
    headers: Vec<(String, SecretString)>,
    body_fields: Map<String, Value>,
    keeps_bodies: bool,
    client: Option<Result<Client, Error>>,
    /// Made at the first request, and afresh after any change.
    link: Arc<OnceLock<Result<Link, Error>>>,
}

struct Link {
    client: Client,
    url: Url,
    headers: HeaderMap,
    secrets: Secrets,
    settings: Settings,
}

macro_rules! presets {
    ($($(#[$doc:meta])* $name:ident $protocol:ident $($url:literal $key:literal)?;)*) => {$(
        $(#[$doc])*
        pub fn $name(model: impl Into<String>) -> Self {
            Self { $(home: Home { base_url: $url, url_variable: None, key_variables: &[$key] },)? ..Self::new(Protocol::$protocol, model) }
        }
    )*};
}

impl Provider {
    /// The model of this name, at the protocol's own provider unless a base URL says otherwise.
    pub fn new(protocol: Protocol, model: impl Into<String>) -> Self {
        Self {
            protocol,
            home: Home::of(protocol),
            settings: Settings {
                model: model.into(),
                stream: true,
                temperature: None,
                max_tokens: None,
                host: String::new(),
            },
            base_url: None,
            api_key: None,
            headers: Vec::new(),
            body_fields: Map::new(),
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
        /// OpenRouter: `OPENROUTER_API_KEY`.
        openrouter OpenAiChat "https://openrouter.ai/api/v1" "OPENROUTER_API_KEY";
        /// DeepSeek: `DEEPSEEK_API_KEY`.
        deepseek OpenAiChat "https://api.deepseek.com" "DEEPSEEK_API_KEY";
        /// Groq: `GROQ_API_KEY`.
        groq OpenAiChat "https://api.groq.com/openai/v1" "GROQ_API_KEY";
        /// Mistral: `MISTRAL_API_KEY`.
        mistral OpenAiChat "https://api.mistral.ai/v1" "MISTRAL_API_KEY";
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

    /// The key to send, wherever the requests go.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.changed(|own| own.api_key = Some(key.into().into()))
    }

    /// Adds a header, or replaces one of ours. Its value is treated as a secret.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.changed(|own| own.headers.push((name.into(), value.into().into())))
    }

    /// Sets a field of every request's body. An object is merged into ours, and `null` removes a field.
    pub fn body_field(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.changed(|own| _ = own.body_fields.insert(name.into(), value.into()))
    }

    /// The sampling temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        self.changed(|own| own.settings.temperature = Some(temperature))
    }

    /// The most tokens that a reply may have, reasoning included.
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.changed(|own| own.settings.max_tokens = Some(tokens))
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

    /// Builds the HTTP client from this, with redirects turned off.
    pub fn client(self, builder: ClientBuilder) -> Self {
        self.changed(|own| own.client = Some(build(builder)))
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
            home: self.home,
            model: &self.settings.model,
            stream: self.settings.stream,
            base_url: self.base_url.as_ref().map(ExposeSecret::expose_secret),
            api_key: self.api_key.as_ref().map(ExposeSecret::expose_secret),
            has_own_headers: !self.headers.is_empty(),
        };
        let endpoint = wanted.resolve(|name| std::env::var(name).ok())?;
        let (mut headers, mut secrets) = (HeaderMap::new(), Secrets::default());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.protocol == Protocol::Anthropic {
            // The current version turns a temperature down.
            let version = if self.settings.temperature.is_some() {
                "2023-06-01"
            } else {
                "2026-10-21"
            };
            headers.insert("anthropic-version", HeaderValue::from_static(version));
        }
        let ours = endpoint
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()));
        for (name, value) in ours.chain(
            self.headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.expose_secret())),
        ) {
            let (Ok(header), Ok(mut content)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(Error::new(
                    ErrorKind::Usage,
                    format!("the header {name:?} has a character that HTTP does not allow"),
                ));
            };
            content.set_sensitive(true);
            headers.insert(header, content);
            secrets.add(value);
        }
        let url = endpoint.url;
        secrets.add(url.password().unwrap_or_default());
        url.query_pairs()
            .filter(|(name, _)| name.contains("key") || name.contains("token"))
            .for_each(|(_, value)| secrets.add(&value));
        let client = self
            .client
            .clone()
            .unwrap_or_else(|| default_client(&url))?;
        let settings = Settings {
            host: url.host_str().unwrap_or_default().into(),
            ..self.settings.clone()
        };
        Ok(Link {
            client,
            url,
            headers,
            secrets,
            settings,
        })
    }
}

fn build(builder: ClientBuilder) -> Result<Client, Error> {
    // A redirect would carry headers such as `x-api-key` to another host.
    let client = builder.redirect(reqwest::redirect::Policy::none()).build();
    client.map_err(|error| {
        Error::new(
            ErrorKind::Usage,
            format!("the HTTP client cannot be built: {}", with_causes(&error)),
        )
    })
}

fn default_client(url: &Url) -> Result<Client, Error> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
    let builder = Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("jsondrip/", env!("CARGO_PKG_VERSION")));
    build(match (is_local, url.scheme()) {
        // Loading the system's certificates takes longer than many a local reply.
        (true, "http") => builder.no_proxy().tls_certs_only([]),
        (true, _) => builder.no_proxy(),
        (false, _) => builder,
    })
}

impl Model for Provider {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let link = self.link()?;
        let mut body = self.protocol.body(&request, &link.settings);
        overlay(&mut body, &self.body_fields);
        let body = body.to_string();
        let bodies = self.keeps_bodies.then(|| {
            Arc::new(Mutex::new(Bodies {
                request: body.clone(),
                response: Vec::new(),
            }))
        });

        let sent = link
            .client
            .post(link.url.clone())
            .headers(link.headers.clone())
            .body(body)
            .send()
            .await;
        let response = sent.map_err(|error| {
            let what = format!(
                "{} cannot be reached",
                link.url.origin().ascii_serialization()
            );
            ProviderError::of_network(&what, error.without_url().into())
        })?;
        if !response.status().is_success() {
            return Err(read_failure(response, &link.secrets).await.into());
        }
        let kept = bodies.clone();
        let stream = response
            .bytes_stream()
            .map_err(reqwest::Error::without_url)
            .inspect_ok(move |chunk| {
                if let Some(kept) = &kept {
                    kept.lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .response
                        .extend_from_slice(chunk);
                }
            });
        Ok(Response {
            bodies,
            secrets: link.secrets.clone(),
            ..Response::body(self.protocol, stream)
        })
    }

    fn protocol(&self) -> Option<Protocol> {
        Some(self.protocol)
    }

    fn reads_schemas(&self) -> bool {
        // Compatible servers and Ollama at most constrain sampling with it.
        const HOSTS: &[&str] = &[
            "api.openai.com",
            ".openai.azure.com",
            "api.anthropic.com",
            ".googleapis.com",
        ];
        self.link()
            .is_ok_and(|link| HOSTS.iter().any(|host| link.settings.host.ends_with(host)))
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
