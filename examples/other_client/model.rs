//! async-openai as a `Model`.

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use futures::TryStreamExt;
use jsondrip::{Error, Model, Protocol, ProviderError, Request, Response};
use serde_json::{Value, json};

pub struct AsyncOpenAi {
    pub client: Client<OpenAIConfig>,
    pub model: String,
}

impl Model for AsyncOpenAi {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let messages: Value = request
            .messages
            .iter()
            .map(|turn| json!({"role": turn.role, "content": turn.text()}))
            .collect();
        let body = json!({"model": self.model, "messages": messages, "stream": true});
        let chunks = self
            .client
            .chat()
            .create_stream_byot::<_, Value>(body)
            .await
            .map_err(failure)?;
        // Our decoder then reads the text, reasoning, finish reason and usage.
        let events = chunks
            .map_ok(|chunk| format!("data: {chunk}\n\n"))
            .map_err(failure);
        Ok(Response::body(Protocol::OpenAiChat, events))
    }
}

fn failure(error: OpenAIError) -> ProviderError {
    match &error {
        OpenAIError::ApiError(answer) => ProviderError::from_response(
            answer.status_code.as_u16(),
            &json!(answer.api_error).to_string(),
        ),
        _ => ProviderError::transient(error.to_string()),
    }
    .with_source(error)
}
