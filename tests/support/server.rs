//! A loopback HTTP server that plays a model, well or badly.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Response, Uri};
use axum::serve::ListenerExt;
use futures::stream;
use jsondrip::{Protocol, Provider};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Received {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// What follows the last chunk.
#[derive(Clone, Copy, Default)]
pub enum Then {
    #[default]
    End,
    HangUp,
    /// Comments for ever.
    KeepAlive,
}

#[derive(Clone, Default)]
pub struct Script {
    pub status: Option<u16>,
    pub headers: Vec<(&'static str, String)>,
    pub chunks: Vec<Vec<u8>>,
    /// The wait before each chunk.
    pub pause: Duration,
    pub then: Then,
}

impl Script {
    pub fn failure(status: u16, body: impl ToString) -> Self {
        Self {
            status: Some(status),
            ..vec![body.to_string()].into()
        }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

impl From<Vec<String>> for Script {
    fn from(events: Vec<String>) -> Self {
        Self {
            chunks: events.into_iter().map(String::into_bytes).collect(),
            ..Self::default()
        }
    }
}

#[derive(Default)]
struct Record {
    requests: Mutex<Vec<Received>>,
    chunks_sent: AtomicUsize,
    open_bodies: AtomicUsize,
    connections: AtomicUsize,
}

/// Counts a body as open until the server drops it, which it does when the client hangs up.
struct Open(Arc<Record>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.open_bodies.fetch_sub(1, SeqCst);
    }
}

pub struct Server {
    pub url: String,
    record: Arc<Record>,
}

impl Server {
    /// Answers with these in order, and then with the last for ever.
    pub async fn playing(scripts: impl IntoIterator<Item = impl Into<Script>>) -> Self {
        let (scripts, next): (Vec<Script>, _) = (
            scripts.into_iter().map(Into::into).collect(),
            AtomicUsize::new(0),
        );
        Self::answering(move |_| scripts[next.fetch_add(1, SeqCst).min(scripts.len() - 1)].clone())
            .await
    }

    pub async fn answering(script: impl Fn(&Received) -> Script + Send + Sync + 'static) -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            record: Arc::default(),
        };
        let (record, script) = (server.record.clone(), Arc::new(script));
        let answer = move |uri: Uri, headers, body: Bytes| async move {
            let request = Received {
                uri: uri.to_string(),
                headers,
                body: serde_json::from_slice(&body).unwrap(),
            };
            let mut script = script(&request);
            if request.uri.ends_with("/converse-stream") && script.status.is_none() {
                script.chunks.iter_mut().for_each(|chunk| {
                    *chunk = super::bodies::on_the_wire(Protocol::Bedrock, chunk)
                });
            }
            record.requests.lock().unwrap().push(request);
            play(script, record)
        };
        let counted = server.record.clone();
        let listener = listener.tap_io(move |connection| {
            counted.connections.fetch_add(1, SeqCst);
            connection.set_nodelay(true).unwrap();
        });
        tokio::spawn(
            axum::serve(
                listener,
                axum::Router::new()
                    .fallback(answer)
                    .layer(axum::extract::DefaultBodyLimit::disable()),
            )
            .into_future(),
        );
        server
    }

    pub fn provider(&self, protocol: Protocol) -> Provider {
        Provider::new(protocol, "test-model").base_url(&self.url)
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Received> {
        std::mem::take(&mut self.record.requests.lock().unwrap())
    }

    pub fn connections(&self) -> usize {
        self.record.connections.load(SeqCst)
    }

    pub fn chunks_sent(&self) -> usize {
        self.record.chunks_sent.load(SeqCst)
    }

    /// Waits until every body has ended or lost its client, and panics if one never does.
    pub async fn quiet(&self) {
        for _ in 0..3000 {
            if self.record.open_bodies.load(SeqCst) == 0 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("a connection was left open");
    }
}

fn play(
    Script {
        status,
        headers,
        chunks,
        pause,
        then,
    }: Script,
    record: Arc<Record>,
) -> Response<Body> {
    record.open_bodies.fetch_add(1, SeqCst);
    let body = stream::unfold(
        (chunks.into_iter(), Open(record)),
        move |(mut chunks, open)| async move {
            let (wait, next) = match (chunks.next(), then) {
                (Some(chunk), _) => (pause, Ok(chunk)),
                (None, Then::End) => return None,
                (None, Then::HangUp) => (Duration::from_millis(10), Err("hang up")),
                (None, Then::KeepAlive) => {
                    (Duration::from_millis(10), Ok(b": still here\n\n".to_vec()))
                }
            };
            // Without a break, chunks would be written as one.
            if wait.is_zero() {
                tokio::task::yield_now().await
            } else {
                tokio::time::sleep(wait).await
            }
            open.0.chunks_sent.fetch_add(1, SeqCst);
            Some((next, (chunks, open)))
        },
    );
    let response = Response::builder().status(status.unwrap_or(200));
    let response = headers
        .into_iter()
        .fold(response, |response, (name, value)| {
            response.header(name, value)
        });
    response.body(Body::from_stream(body)).unwrap()
}
