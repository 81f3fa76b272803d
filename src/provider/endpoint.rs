//! Where requests go, and which key may go with them.

use reqwest::Url;

use super::Protocol;
use super::preset::{Home, Preset};
use super::request::Settings;
use crate::{Error, ErrorKind};

/// A request's address, and the headers that go with it. Every header value is treated as a secret.
pub(super) struct Endpoint {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    /// The server is the preset's own vendor's.
    pub is_vendor: bool,
    pub region: Option<String>,
}

pub(super) struct Wanted<'a> {
    pub protocol: Protocol,
    pub preset: &'a Preset,
    pub settings: &'a Settings,
    pub base_url: Option<&'a str>,
    pub region: Option<&'a str>,
    pub project: Option<&'a str>,
    pub api_key: Option<&'a str>,
    /// The user's own headers may carry a key.
    pub has_own_headers: bool,
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

pub(super) fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

impl Wanted<'_> {
    /// `variable` reads the environment.
    pub fn resolve(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Endpoint, Error> {
        let preset = self.preset;
        let variable = |name: &str| {
            variable(name)
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let from_environment = preset.url_variable.and_then(variable);
        let (region, home) = self.home(variable);
        let written = self
            .base_url
            .or(from_environment.as_deref())
            .map_or_else(|| home.clone(), |url| Ok(url.to_owned()))?;
        let base = self.parse(&written)?;
        let default = home.ok().map(|url| self.parse(&url)).transpose()?;
        let is_default = default.as_ref() == Some(&base);

        // A key in the environment was put there for one address, and goes to no other.
        let is_home = is_default
            || from_environment
                .as_ref()
                .is_some_and(|url| self.parse(url).is_ok_and(|url| url == base));
        // Nor does it go unencrypted over a network that nobody named `http://`.
        let is_exposed = !written.contains("://") && base.scheme() == "http" && !is_local(&base);
        let first_of = |names: &[&str]| {
            names
                .iter()
                .filter(|_| is_home && !is_exposed)
                .find_map(|name| variable(name))
        };
        let token = first_of(preset.token_variables);
        let own_key =
            first_of(preset.key_variables).filter(|_| token.is_none() || !preset.prefers_token);
        let mut headers = match (
            self.api_key.map(|key| key.trim().to_owned()).or(own_key),
            token,
        ) {
            (Some(key), _) => vec![self.key_header(key, &base)],
            (None, Some(token)) => vec![bearer(&token)],
            (None, None) if is_default && base.scheme() == "https" && !self.has_own_headers => {
                return Err(usage(format!(
                    "there is no API key: set {}",
                    [preset.key_variables, preset.token_variables].concat()[0]
                )));
            }
            (None, None) => Vec::new(),
        };
        let accounts = preset.header_variables.iter().filter(|_| is_home);
        headers.extend(accounts.filter_map(|&(header, name)| Some((header, variable(name)?))));

        let domain = |url: &Url| format!(".{}", url.host_str().unwrap_or_default());
        let is_vendor = !preset.is_for_any_server
            || default.is_some_and(|own| domain(&base).ends_with(&domain(&own)));
        Ok(Endpoint {
            url: self.address(base),
            headers,
            is_vendor,
            region,
        })
    }

    /// The region, if there is one, and the vendor's own base URL.
    fn home(
        &self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> (Option<String>, Result<String, Error>) {
        match self.preset.home {
            Home::At(url) => (None, Ok(url.into())),
            Home::Nowhere => (
                None,
                Err(usage(format!(
                    "there is no base URL: set {}",
                    self.preset.url_variable.unwrap_or("one")
                ))),
            ),
            Home::InCloud {
                region_variables,
                project_variables,
                url,
            } => {
                let setting = |own: Option<&str>, names: &[&str]| {
                    own.map(str::to_owned)
                        .or_else(|| names.iter().find_map(|name| variable(name)))
                };
                let (region, project) = (
                    setting(self.region, region_variables),
                    setting(self.project, project_variables),
                );
                // Either becomes a part of the address to which a key is sent.
                let is_name = |name: &Option<String>, signs: &str| {
                    name.iter()
                        .flat_map(|name| name.chars())
                        .all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
                };
                let url = if is_name(&region, "-") && is_name(&project, "-.:") {
                    url(region.as_deref(), project.as_deref())
                } else {
                    Err("a region or a project has a character that no such name has")
                };
                (region, url.map_err(usage))
            }
        }
    }

    fn key_header(&self, key: String, base: &Url) -> (&'static str, String) {
        // Azure's dated API takes a key, but not an Entra token, in a header of its own.
        let is_dated = base.query_pairs().any(|(name, _)| name == "api-version");
        let is_token = key.starts_with("eyJ") && key.matches('.').count() == 2;
        // Vertex takes an OAuth token, and for Gemini also a key.
        let is_oauth = self.preset.quirks.is_on_vertex
            && (key.starts_with("ya29.") || self.preset.key_variables.is_empty());
        match self.protocol.wire().key_header().filter(|_| !is_oauth) {
            Some(header) => (header, key),
            None if is_dated && !is_token => ("api-key", key),
            None => bearer(&key),
        }
    }

    fn parse(&self, text: &str) -> Result<Url, Error> {
        let whole = match self.preset.default_port {
            Some(port) if !text.contains("://") => complete(text, port),
            _ => text.to_owned(),
        };
        let url = Url::parse(&whole)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| usage("the base URL must start with http:// or https://"))?;
        let path = match url.path().trim_end_matches('/') {
            "" => self.preset.default_path.to_owned(),
            path => path.to_owned(),
        };
        url.set_path(&path);
        Ok(url)
    }

    fn address(&self, mut url: Url) -> Url {
        let path = url.path().to_owned();
        let settings = Settings {
            quirks: self.preset.quirks,
            ..self.settings.clone()
        };
        let route = self.protocol.wire().route(&path, &settings);
        url.set_path(route.base);
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(route.segments);
        }
        if route.encodes_colons {
            url.set_path(&url.path().replace(':', "%3A"));
        }
        if let Some((name, value)) = route.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }
}

fn bearer(key: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {key}"))
}

/// The URL that Ollama takes a bare `host`, `host:port` or `:port` for.
fn complete(text: &str, default_port: u16) -> String {
    let (authority, path) = text.split_at(text.find('/').unwrap_or(text.len()));
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.to_owned()),
        _ if authority == "ollama.com" => (authority, "443".into()),
        _ => (authority, default_port.to_string()),
    };
    let (scheme, host) = (
        if port == "443" { "https" } else { "http" },
        if host.is_empty() { "127.0.0.1" } else { host },
    );
    format!("{scheme}://{host}:{port}{path}")
}

#[cfg(test)]
mod tests {
    use super::super::preset::{AZURE, MISTRAL, OPENAI, VERTEX, VERTEX_ANTHROPIC};
    use super::*;

    const CHAT: Protocol = Protocol::OpenAiChat;

    fn endpoint(
        protocol: Protocol,
        preset: &Preset,
        base_url: Option<&str>,
        api_key: Option<&str>,
        environment: &[(&str, &str)],
    ) -> Result<Endpoint, Error> {
        let wanted = Wanted {
            protocol,
            preset,
            settings: &Settings::new("m".into()),
            base_url,
            region: None,
            project: None,
            api_key,
            has_own_headers: false,
        };
        wanted.resolve(|name| {
            environment
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        })
    }

    fn shown(endpoint: Endpoint) -> String {
        endpoint
            .headers
            .iter()
            .fold(endpoint.url.to_string(), |all, (name, value)| {
                format!("{all} {name}={value}")
            })
    }

    fn resolve(
        protocol: Protocol,
        base_url: Option<&str>,
        api_key: Option<&str>,
        environment: &[(&str, &str)],
    ) -> Result<String, Error> {
        endpoint(
            protocol,
            protocol.wire().preset(),
            base_url,
            api_key,
            environment,
        )
        .map(shown)
    }

    #[test]
    fn a_vendor_is_known_by_its_preset_or_its_own_domain() {
        let is_vendor = |preset, url| {
            endpoint(CHAT, preset, Some(url), Some("k"), &[])
                .unwrap()
                .is_vendor
        };
        assert!(
            is_vendor(&OPENAI, "https://eu.api.openai.com/v1")
                && is_vendor(&MISTRAL, "https://proxy.test/v1")
        );
        assert!(
            !is_vendor(&OPENAI, "https://notapi.openai.com/v1")
                && !is_vendor(&OPENAI, "https://vllm.cloudapp.azure.com/v1")
        );
    }

    #[test]
    fn only_azures_dated_api_gets_a_key_in_its_own_header() {
        let header = |url, key| {
            endpoint(CHAT, &OPENAI, Some(url), Some(key), &[])
                .unwrap()
                .headers[0]
                .0
        };
        assert_eq!(
            header("https://vllm.cloudapp.azure.com/v1", "key"),
            "authorization"
        );
        assert_eq!(
            header("https://r.test/openai/deployments/d?api-version=1", "key"),
            "api-key"
        );
        assert_eq!(
            header(
                "https://r.test/openai/deployments/d?api-version=1",
                "eyJa.b.c"
            ),
            "authorization"
        );
    }

    #[test]
    fn a_clouds_address_follows_from_its_region_and_project() {
        let cloud = |protocol, preset, environment: &[_]| {
            endpoint(protocol, preset, None, None, environment)
                .map_or_else(|error| error.to_string(), shown)
        };
        let (project, token) = (
            ("GOOGLE_CLOUD_PROJECT", "p"),
            ("CLOUDSDK_AUTH_ACCESS_TOKEN", "t"),
        );
        assert_eq!(
            [
                cloud(Protocol::Gemini, &VERTEX, &[("GOOGLE_API_KEY", "k")]),
                cloud(
                    Protocol::Gemini,
                    &VERTEX,
                    &[project, ("GOOGLE_CLOUD_LOCATION", "eu"), token]
                ),
                cloud(
                    Protocol::Anthropic,
                    &VERTEX_ANTHROPIC,
                    &[project, ("CLOUD_ML_REGION", "us-east5"), token]
                ),
                cloud(Protocol::Anthropic, &VERTEX_ANTHROPIC, &[project]),
                cloud(
                    Protocol::Gemini,
                    &VERTEX,
                    &[project, ("GOOGLE_CLOUD_LOCATION", "other.test/"), token]
                ),
            ],
            [
                "https://aiplatform.googleapis.com/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse x-goog-api-key=k",
                "https://aiplatform.eu.rep.googleapis.com/v1beta1/projects/p/locations/eu/publishers/google/models/m:streamGenerateContent?alt=sse authorization=Bearer t",
                "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/m:streamRawPredict authorization=Bearer t",
                "there is no API key: set CLOUDSDK_AUTH_ACCESS_TOKEN",
                "a region or a project has a character that no such name has",
            ]
        );
    }

    #[test]
    fn azures_variables_are_read() {
        let azure = |environment: &[_]| {
            endpoint(CHAT, &AZURE, None, None, environment)
                .map(shown)
                .map_err(|error| error.to_string())
        };
        for (name, other) in [
            ("AZURE_OPENAI_API_KEY", "UNREAD"),
            ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        ] {
            assert_eq!(
                azure(&[
                    ("AZURE_OPENAI_ENDPOINT", "https://r.test/"),
                    (name, "k"),
                    (other, "loses")
                ])
                .unwrap(),
                "https://r.test/openai/v1/chat/completions authorization=Bearer k"
            );
        }
        assert_eq!(
            azure(&[]).unwrap_err(),
            "there is no base URL: set AZURE_OPENAI_ENDPOINT"
        );
    }

    #[test]
    fn a_base_is_read_as_the_vendors_own_tools_read_it() {
        for (host, expected) in [
            (
                "ollama.com",
                "https://ollama.com/api/chat authorization=Bearer k",
            ),
            (
                ":11434",
                "http://127.0.0.1:11434/api/chat authorization=Bearer k",
            ),
            (
                "[::1]",
                "http://[::1]:11434/api/chat authorization=Bearer k",
            ),
            ("box:80", "http://box/api/chat"),
            (
                "http://box:1/v1",
                "http://box:1/api/chat authorization=Bearer k",
            ),
            (
                "box:443/llm/api",
                "https://box/llm/api/chat authorization=Bearer k",
            ),
        ] {
            let environment = [("OLLAMA_HOST", host), ("OLLAMA_API_KEY", "k")];
            assert_eq!(
                resolve(Protocol::Ollama, None, None, &environment).unwrap(),
                expected
            );
        }
        assert_eq!(
            resolve(Protocol::Gemini, Some("https://g.test/v1alpha"), None, &[]).unwrap(),
            "https://g.test/v1alpha/models/m:streamGenerateContent?alt=sse"
        );
    }

    #[test]
    fn each_protocol_has_its_own_address_and_header() {
        let keys = [
            ("OPENAI_API_KEY", "o"),
            ("ANTHROPIC_API_KEY", "a"),
            ("GEMINI_API_KEY", "loses"),
            ("GOOGLE_API_KEY", "g"),
            ("OLLAMA_HOST", "box"),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_BEARER_TOKEN_BEDROCK", "b"),
        ];
        let resolved: Vec<String> = Protocol::ALL
            .iter()
            .map(|&protocol| resolve(protocol, None, None, &keys).unwrap())
            .collect();
        assert_eq!(
            resolved,
            [
                "https://api.openai.com/v1/chat/completions authorization=Bearer o",
                "https://api.openai.com/v1/responses authorization=Bearer o",
                "https://api.anthropic.com/v1/messages x-api-key=a",
                "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse x-goog-api-key=g",
                "http://box:11434/api/chat",
                "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse-stream authorization=Bearer b",
            ]
        );
    }

    #[test]
    fn a_key_from_the_environment_goes_only_home() {
        let environment = [
            ("OPENAI_API_KEY", "k"),
            ("OPENAI_ORG_ID", "org"),
            ("OPENAI_BASE_URL", "http://home.test/v1"),
        ];
        let chat =
            |base_url, key| resolve(Protocol::OpenAiChat, base_url, key, &environment).unwrap();
        let home =
            "http://home.test/v1/chat/completions authorization=Bearer k openai-organization=org";
        assert_eq!(
            [chat(None, None), chat(Some("http://home.test/v1/"), None)],
            [home, home]
        );
        assert_eq!(
            chat(Some("http://home.test:81/v1"), None),
            "http://home.test:81/v1/chat/completions"
        );
        assert_eq!(
            chat(
                Some("https://r.openai.azure.com/openai/deployments/d?api-version=1"),
                Some("own")
            ),
            "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1 api-key=own"
        );
    }

    #[test]
    fn a_hosted_provider_with_no_key_is_not_asked() {
        let error = resolve(Protocol::Anthropic, None, None, &[]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "there is no API key: set ANTHROPIC_API_KEY"
        );
    }
}
