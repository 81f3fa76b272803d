//! Keeping keys out of what is shown. Providers echo a bad key in their error.

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<SecretString>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        // Anything shorter is a placeholder such as `none`, and blanking it would garble messages.
        const SHORTEST: usize = 6;
        let token = secret.rsplit(' ').next().unwrap_or(secret);
        if token.len() >= SHORTEST {
            self.0.push(token.into());
        }
    }

    /// Redacts what a provider's error has left in an attempt and its error.
    pub fn redact_in(&self, attempt: &mut crate::Attempt, error: Option<&mut crate::Error>) {
        let Some(failure) = &mut attempt.reply.failure else { return };
        self.redact_failure(failure);
        self.redact(&mut attempt.text);
        if let Some(bodies) = &mut attempt.bodies {
            let mut response = String::from_utf8_lossy(&bodies.response).into_owned();
            self.redact(&mut response);
            bodies.response = response.into();
        }
        // The error is made afresh, since its message may have been cut in the middle of a key.
        if let Some(error) = error.filter(|error| error.0.failure.is_some()) {
            *error = failure.clone().into_error().with_partial(error.partial().clone());
        }
    }

    pub fn redact_failure(&self, failure: &mut super::Failure) {
        failure.generation.iter_mut().chain([&mut failure.message]).for_each(|text| self.redact(text));
    }

    fn redact(&self, text: &mut String) {
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }
}
