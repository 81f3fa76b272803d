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

    pub fn redact_failure(&self, failure: &mut super::ProviderError) {
        failure
            .generation
            .iter_mut()
            .chain([&mut failure.message])
            .for_each(|text| self.redact(text));
    }

    pub fn redact(&self, text: &mut String) {
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }
}
