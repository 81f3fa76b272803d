//! The HTTP client, with our defaults wherever the caller has set nothing.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url};

use super::endpoint::is_local;
use super::failure::with_causes;
use crate::{Error, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The caller's builder. It can be built only once, so that waits until the address is known.
pub(super) struct OwnClient {
    builder: Mutex<ClientBuilder>,
    /// The client, and whether it was made to bypass the system's proxy.
    built: OnceLock<(Result<Client, Error>, bool)>,
}

impl OwnClient {
    pub fn new(builder: ClientBuilder) -> Self {
        Self {
            builder: builder.into(),
            built: OnceLock::new(),
        }
    }

    pub fn get(&self, url: &Url) -> Result<Client, Error> {
        let (client, has_no_proxy) = self.built.get_or_init(|| {
            let builder =
                std::mem::take(&mut *self.builder.lock().unwrap_or_else(PoisonError::into_inner));
            let has_no_proxy = is_local(url) && !has(&builder, "proxies:");
            (build(builder, has_no_proxy), has_no_proxy)
        });
        if *has_no_proxy && !is_local(url) {
            let message = "this client was built for a local server, and uses no proxy; call `client` again after `base_url`";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        client.clone()
    }
}

pub(super) fn default_client(url: &Url) -> Result<Client, Error> {
    let mut builder = Client::builder();
    if is_local(url) && url.scheme() == "http" {
        // Loading the system's certificates takes longer than many a local reply.
        builder = builder.tls_certs_only([]);
    }
    build(builder, is_local(url))
}

/// A builder has no getters, but its `Debug` names each setting that was made.
fn has(builder: &ClientBuilder, setting: &str) -> bool {
    format!("{builder:?}").contains(setting)
}

fn build(mut builder: ClientBuilder, has_no_proxy: bool) -> Result<Client, Error> {
    if !has(&builder, "connect_timeout:") {
        builder = builder.connect_timeout(CONNECT_TIMEOUT);
    }
    if !has(&builder, "\"user-agent\":") {
        builder = builder.user_agent(concat!("jsondrip/", env!("CARGO_PKG_VERSION")));
    }
    if has_no_proxy {
        builder = builder.no_proxy();
    }
    // A redirect would carry headers such as `x-api-key` to another host.
    builder
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| {
            let message = format!("the HTTP client cannot be built: {}", with_causes(&error));
            Error::new(ErrorKind::Usage, message)
                .with_source(std::sync::Arc::new(error) as crate::error::Cause)
        })
}

#[test]
fn a_builder_shows_what_was_set() {
    let own = Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent("own")
        .proxy(reqwest::Proxy::all("http://127.0.0.1:9").unwrap());
    for setting in ["connect_timeout:", "\"user-agent\":", "proxies:"] {
        assert!(
            has(&own, setting) && !has(&Client::builder(), setting),
            "{setting}"
        );
    }
}

#[test]
fn the_callers_client_bypasses_the_systems_proxy_for_a_local_server_alone() {
    let (local, remote) = (
        "http://127.0.0.1:9".parse().unwrap(),
        "https://api.test".parse().unwrap(),
    );
    let uses_proxy = |own: &OwnClient, url| {
        own.get(url)
            .map(|client| format!("{client:?}").contains("proxies"))
            .ok()
    };
    assert_eq!(
        uses_proxy(&OwnClient::new(Client::builder()), &remote),
        Some(true)
    );
    let own = OwnClient::new(Client::builder());
    assert_eq!(
        [uses_proxy(&own, &local), uses_proxy(&own, &remote)],
        [Some(false), None]
    );
}
