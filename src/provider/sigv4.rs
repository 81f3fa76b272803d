//! Signing requests to Bedrock with AWS credentials.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;

use super::model::lock;
use super::{HookError, Outgoing, Provider};
use crate::{Error, ErrorKind};

/// Credentials are fetched again this long before they expire.
const MARGIN: Duration = Duration::from_secs(300);
/// Those that name no end are kept this long.
const LONGEST_USE: Duration = Duration::from_secs(900);

impl Provider {
    /// Signs each request to Bedrock with SigV4, in place of an API key. `credentials` may be
    /// fixed ones, or aws-config's chain; they are kept until shortly before they expire.
    pub fn sigv4(self, credentials: impl ProvideCredentials + 'static) -> Self {
        let shared = Arc::new((credentials, Mutex::new(None::<(Credentials, SystemTime)>)));
        self.before_request(move |request| {
            let shared = shared.clone();
            async move {
                let (source, kept) = &*shared;
                let fresh = lock(kept)
                    .clone()
                    .filter(|(_, until)| SystemTime::now() < *until);
                let credentials = match fresh {
                    Some((credentials, _)) => credentials,
                    None => {
                        let new = source.provide_credentials().await?;
                        let until = new
                            .expiry()
                            .map_or(SystemTime::now() + LONGEST_USE, |end| end - MARGIN);
                        lock(kept).insert((new, until)).0.clone()
                    }
                };
                signed(request, credentials, SystemTime::now())
            }
        })
    }
}

fn signed(
    request: Outgoing,
    credentials: Credentials,
    now: SystemTime,
) -> Result<Outgoing, HookError> {
    let mut labels = request.url.host_str().unwrap_or_default().split('.');
    let in_host = labels
        .find(|label| label.starts_with("bedrock-runtime"))
        .and(labels.next());
    let region = in_host
        .filter(|_| request.url().contains(".amazonaws.com"))
        .or(request.region.as_deref());
    let region = region.ok_or_else(|| {
        Error::new(
            ErrorKind::Usage,
            "there is no region to sign for: set AWS_REGION",
        )
    })?;
    let identity = credentials.into();
    let settings = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(now)
        .settings(SigningSettings::default());
    let (body, headers) = (
        request.body(),
        request
            .headers()
            .filter(|(name, _)| *name == "content-type"),
    );
    let signable =
        SignableRequest::new("POST", request.url(), headers, SignableBody::Bytes(&body))?;
    let (instructions, _) = sign(signable, &settings.build()?.into())?.into_parts();
    Ok(instructions
        .headers()
        .try_fold(request, |request, (name, value)| {
            request.header(name, value)
        })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// botocore gives this signature for the same request, credentials and time.
    #[test]
    fn the_signature_is_botocores() {
        let url = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/us.amazon.nova-lite-v1%3A0/converse-stream";
        let request = Outgoing {
            url: url.parse().unwrap(),
            headers: Default::default(),
            body: vec![r#"{"messages":"#.into(), "[]}".into()],
            secrets: Default::default(),
            region: Some("us-east-1".into()),
        };
        let request = request.header("content-type", "application/json").unwrap();
        let credentials = Credentials::new("AKID", "secret", Some("session".into()), None, "test");
        let request = signed(
            request,
            credentials,
            SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000),
        )
        .unwrap();
        assert_eq!(
            request.headers["authorization"],
            "AWS4-HMAC-SHA256 Credential=AKID/20270115/eu-west-1/bedrock/aws4_request, SignedHeaders=content-type;host;x-amz-date;x-amz-security-token, Signature=4b5a46b0f7a7699d1d2406079dc6620bff2b4107042cb2a33c0aefb69037802d"
        );
    }
}
