//! A request as a hook sees it, just before it is sent.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use futures::future::BoxFuture;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::secrets::Secrets;
use crate::{Error, ErrorKind};

/// What a hook may fail with: anything.
pub type HookError = Box<dyn std::error::Error + Send + Sync>;

pub(super) type Hook =
    dyn Fn(Outgoing) -> BoxFuture<'static, Result<Outgoing, HookError>> + Send + Sync;

/// A `POST` that is about to be sent. See [`Provider::before_request`](crate::Provider::before_request).
pub struct Outgoing {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<Bytes>,
    /// The values of the headers that hooks have set.
    pub(super) secrets: Secrets,
    /// That of a cloud platform.
    #[cfg_attr(not(feature = "sigv4"), expect(dead_code))]
    pub(super) region: Option<String>,
}

impl Outgoing {
    /// Where it goes.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Its headers so far, with any key.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    /// Its body. One with attachments is put together for this.
    pub fn body(&self) -> Cow<'_, [u8]> {
        match &self.body[..] {
            [whole] => whole[..].into(),
            pieces => pieces.concat().into(),
        }
    }

    /// Sets a header. Its value is treated as a secret.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if HTTP does not allow the name or the value.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        set_secret_header(&mut self.headers, &mut self.secrets, name, value)?;
        Ok(self)
    }

    /// Sets `Authorization` to this bearer token.
    ///
    /// # Errors
    ///
    /// As [`Outgoing::header`].
    pub fn bearer(self, token: &str) -> Result<Self, Error> {
        self.header("authorization", &format!("Bearer {}", token.trim()))
    }
}

pub(super) fn set_secret_header(
    headers: &mut HeaderMap,
    secrets: &mut Secrets,
    name: &str,
    value: &str,
) -> Result<(), Error> {
    // A name that is none may be a key that was put in the wrong place.
    let header = HeaderName::try_from(name).map_err(|_| {
        Error::new(
            ErrorKind::Usage,
            "a header's name has a character that HTTP does not allow",
        )
    })?;
    let Ok(mut content) = HeaderValue::try_from(value) else {
        return Err(Error::new(
            ErrorKind::Usage,
            format!("the header {name:?} has a character that HTTP does not allow"),
        ));
    };
    content.set_sensitive(true);
    headers.insert(header, content);
    secrets.add(value);
    Ok(())
}

/// Shows no key, header, URL or prompt.
impl fmt::Debug for Outgoing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outgoing").finish_non_exhaustive()
    }
}
