//! Where requests go, and which key may go with them.

use reqwest::Url;

use super::Protocol;
use crate::{Error, ErrorKind};

/// A provider's own address and variables.
#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    pub base_url: &'static str,
    pub url_variable: Option<&'static str>,
    /// In order of precedence.
    pub key_variables: &'static [&'static str],
}

impl Home {
    pub fn of(protocol: Protocol) -> Self {
        let (base_url, url_variable, key_variables): (_, _, &[_]) = match protocol {
            Protocol::OpenAiChat | Protocol::OpenAiResponses => (
                "https://api.openai.com/v1",
                "OPENAI_BASE_URL",
                &["OPENAI_API_KEY"],
            ),
            Protocol::Anthropic => (
                "https://api.anthropic.com",
                "ANTHROPIC_BASE_URL",
                &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            ),
            Protocol::Gemini => (
                "https://generativelanguage.googleapis.com",
                "GOOGLE_GEMINI_BASE_URL",
                &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
            ),
            Protocol::Ollama => ("http://localhost:11434", "OLLAMA_HOST", &["OLLAMA_API_KEY"]),
        };
        Self {
            base_url,
            url_variable: Some(url_variable),
            key_variables,
        }
    }
}

/// A request's address, and the headers that go with it. Every header value is treated as a secret.
pub(super) struct Endpoint {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
}

pub(super) struct Wanted<'a> {
    pub protocol: Protocol,
    pub home: Home,
    pub model: &'a str,
    pub stream: bool,
    pub base_url: Option<&'a str>,
    pub api_key: Option<&'a str>,
    /// The user's own headers may carry a key.
    pub has_own_headers: bool,
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl Wanted<'_> {
    /// `variable` reads the environment.
    pub fn resolve(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Endpoint, Error> {
        let variable = |name: &str| {
            variable(name)
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let default = self.parse(self.home.base_url)?;
        let from_environment = self
            .home
            .url_variable
            .and_then(variable)
            .map(|url| self.parse(&url));
        let base = match self.base_url {
            Some(url) => self.parse(url)?,
            None => from_environment
                .clone()
                .transpose()?
                .unwrap_or_else(|| default.clone()),
        };
        // A key in the environment was put there for one address, and goes to no other.
        let home = from_environment
            .and_then(Result::ok)
            .unwrap_or_else(|| default.clone());
        let is_home = base == home || base == default;
        let own_key = self
            .home
            .key_variables
            .iter()
            .filter(|_| is_home)
            .find_map(|&name| Some((name, variable(name)?)));
        let key = self
            .api_key
            .map(|key| ("", key.trim().to_owned()))
            .or(own_key);

        let mut headers = Vec::new();
        let is_azure = base
            .host_str()
            .is_some_and(|host| host.ends_with(".azure.com"));
        match (key, self.protocol) {
            (None, _) if base == default && base.scheme() == "https" && !self.has_own_headers => {
                return Err(usage(format!(
                    "there is no API key: set {}",
                    self.home.key_variables[0]
                )));
            }
            (None, _) => {}
            (Some((name, key)), Protocol::Anthropic) if name != "ANTHROPIC_AUTH_TOKEN" => {
                headers.push(("x-api-key", key))
            }
            (Some((_, key)), Protocol::Gemini) => headers.push(("x-goog-api-key", key)),
            (Some((_, key)), _) if is_azure => headers.push(("api-key", key)),
            (Some((_, key)), _) => headers.push(("authorization", format!("Bearer {key}"))),
        }
        if is_home && self.home.url_variable == Some("OPENAI_BASE_URL") {
            let accounts = [
                ("openai-organization", "OPENAI_ORG_ID"),
                ("openai-project", "OPENAI_PROJECT_ID"),
            ];
            headers.extend(
                accounts
                    .into_iter()
                    .filter_map(|(header, name)| Some((header, variable(name)?))),
            );
        }
        Ok(Endpoint {
            url: self.address(base),
            headers,
        })
    }

    fn parse(&self, text: &str) -> Result<Url, Error> {
        // OLLAMA_HOST may be a bare host, with or without a port.
        let is_bare = self.protocol == Protocol::Ollama && !text.contains("://");
        let url = Url::parse(&if is_bare {
            format!("http://{text}")
        } else {
            text.to_owned()
        });
        let mut url = url
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| usage("the base URL must start with http:// or https://"))?;
        if is_bare && url.port().is_none() && !text.contains(":80") {
            let _ = url.set_port(Some(11434));
        }
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        Ok(url)
    }

    fn address(&self, mut url: Url) -> Url {
        let method = if self.stream {
            "streamGenerateContent"
        } else {
            "generateContent"
        };
        let call = format!(
            "{}:{method}",
            self.model.strip_prefix("models/").unwrap_or(self.model)
        );
        let (version, rest): (Option<&str>, &[&str]) = match self.protocol {
            Protocol::OpenAiChat => (None, &["chat", "completions"]),
            Protocol::OpenAiResponses => (None, &["responses"]),
            Protocol::Anthropic => (Some("v1"), &["messages"]),
            Protocol::Gemini => (Some("v1beta"), &["models", &call]),
            Protocol::Ollama => (Some("api"), &["chat"]),
        };
        let has_version = |version: &&str| {
            url.path_segments()
                .into_iter()
                .flatten()
                .next_back()
                .is_some_and(|last| last == *version || last == "v1")
        };
        let version =
            version.filter(|version| !has_version(version) && !url.path().contains("/publishers/"));
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(version).extend(rest);
        }
        if self.protocol == Protocol::Gemini && self.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(
        protocol: Protocol,
        base_url: Option<&str>,
        api_key: Option<&str>,
        environment: &[(&str, &str)],
    ) -> Result<String, Error> {
        let wanted = Wanted {
            protocol,
            home: Home::of(protocol),
            model: "m",
            stream: true,
            base_url,
            api_key,
            has_own_headers: false,
        };
        let endpoint = wanted.resolve(|name| {
            environment
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        })?;
        Ok(endpoint
            .headers
            .iter()
            .fold(endpoint.url.to_string(), |all, (name, value)| {
                format!("{all} {name}={value}")
            }))
    }

    #[test]
    fn each_protocol_has_its_own_address_and_header() {
        let keys = [
            ("OPENAI_API_KEY", "o"),
            ("ANTHROPIC_API_KEY", "a"),
            ("GEMINI_API_KEY", "loses"),
            ("GOOGLE_API_KEY", "g"),
            ("OLLAMA_HOST", "box"),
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
