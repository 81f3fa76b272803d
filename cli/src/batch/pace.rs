//! Slowing all jobs down when the provider turns one away.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jsondrip::{Error, Model, Protocol, Provider, Request, Response};
use tokio::time::Instant;

/// The pause after a 429 that names none, and the longest one.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// The time before which no job sends anything.
#[derive(Clone)]
pub struct Pause(Arc<Mutex<Instant>>);

impl Pause {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    /// When it ends, once it lasts at least until `until`.
    fn extend(&self, until: Instant) -> Instant {
        let mut end = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *end = until.max(*end);
        *end
    }

    pub async fn wait(&self) {
        // Another job may lengthen it meanwhile.
        while let Some(end) = Some(self.extend(Instant::now())).filter(|&end| end > Instant::now())
        {
            tokio::time::sleep_until(end).await;
        }
    }
}

pub struct Paced {
    pub provider: Provider,
    pub pause: Pause,
}

impl Model for Paced {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        self.pause.wait().await;
        self.provider.send(request).await.inspect_err(|error| {
            if let Some(failure) = error
                .provider_error()
                .filter(|failure| failure.status() == Some(429))
            {
                self.pause.extend(
                    Instant::now() + failure.retry_after().unwrap_or(PAUSE).min(LONGEST_PAUSE),
                );
            }
        })
    }

    fn protocol(&self) -> Option<Protocol> {
        self.provider.protocol()
    }

    fn reads_schemas(&self) -> bool {
        self.provider.reads_schemas()
    }

    fn name(&self) -> Option<&str> {
        self.provider.name()
    }

    fn vendor(&self) -> Option<&str> {
        self.provider.vendor()
    }
}
