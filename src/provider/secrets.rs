//! Keeping keys out of what is shown. Providers echo a bad key in their error.

use secrecy::{ExposeSecret, SecretString};

/// Anything shorter is a placeholder such as `none`, and blanking it would garble messages.
const SHORTEST: usize = 6;
const BLANK: &str = "[redacted]";

#[derive(Default)]
pub(super) struct Secrets(Vec<SecretString>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        let token = secret.rsplit(' ').next().unwrap_or(secret);
        if token.len() >= SHORTEST {
            self.0.push(token.into());
        }
    }

    /// Blanks each secret, and the start of one where `text` was cut in the middle of it.
    pub fn redact(&self, text: &mut String) {
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                *text = text.replace(secret, BLANK);
            }
            let mut starts = (SHORTEST..secret.len())
                .rev()
                .filter_map(|len| secret.get(..len));
            if let Some(start) = starts.find(|start| text.ends_with(start)) {
                text.replace_range(text.len() - start.len().., BLANK);
            }
        }
    }
}
