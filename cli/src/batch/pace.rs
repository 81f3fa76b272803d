//! Slowing all jobs down when the provider turns one away.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jsondrip::{Error, Model, Protocol, Provider, Request, Response};
use tokio::time::Instant;

/// The pause after a 429 that names none, and the longest one.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub struct Paced {
    provider: Provider,
    /// Nothing is sent before this.
    resume: Mutex<Instant>,
}

impl Paced {
    pub fn new(provider: Provider) -> Self {
        Self {
            provider,
            resume: Mutex::new(Instant::now()),
        }
    }

    /// When the pause ends, once it lasts at least until `until`.
    fn pause(&self, until: Instant) -> Instant {
        let mut resume = self.resume.lock().unwrap_or_else(PoisonError::into_inner);
        *resume = until.max(*resume);
        *resume
    }
}

impl Model for Paced {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        // Another job may lengthen the pause meanwhile.
        while let Some(resume) =
            Some(self.pause(Instant::now())).filter(|&resume| resume > Instant::now())
        {
            tokio::time::sleep_until(resume).await;
        }
        self.provider.send(request).await.inspect_err(|error| {
            if let Some(failure) = error
                .provider_error()
                .filter(|failure| failure.status() == Some(429))
            {
                self.pause(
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
