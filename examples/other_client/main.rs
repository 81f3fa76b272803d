//! An `Extractor` on another client, async-openai.
//!
//! `cargo run --example other_client -- http://localhost:8080/v1 MODEL`

mod model;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use jsondrip::Extractor;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (url, model) = arguments
        .next()
        .zip(arguments.next())
        .ok_or("give a base URL and a model's name")?;
    let client = Client::with_config(OpenAIConfig::new().with_api_base(url));
    let primes = Extractor::<Vec<u32>>::new(model::AsyncOpenAi { client, model });
    println!("{:?}", primes.ask("List five primes.").await?.value);
    Ok(())
}
