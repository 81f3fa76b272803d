//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use jsondrip::{Options, Protocol, Provider};
use serde_json::Value;

/// Live, validated JSON from language models.
#[derive(Parser)]
#[command(name = "jsondrip", version)]
#[command(
    after_help = "Exit status: 0 accepted; 1 no acceptable answer; 2 bad usage, file or schema; 3 provider, network or deadline."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// What to write to standard output
    #[arg(long, global = true, value_enum, default_value_t, value_name = "KIND")]
    pub output: Output,
    /// The list for --output items, as a JSON Pointer [default: the schema's only list, or the root]
    #[arg(long, global = true, value_name = "POINTER")]
    pub path: Option<String>,
}

// Only the chosen command's arguments are built. Clap would then show a doc comment on one of their
// structs in place of the command's own, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Find, repair and validate the JSON in a reply or a recorded stream
    Parse(Parse),
    /// Ask a model, and ask again until the answer is valid
    Ask(Box<Ask>),
    /// Ask about each of many rows or files; run it again to go on where it stopped
    Batch(Box<Batch>),
    /// Replay a recording of a real model; needs no key and no network
    Demo,
    /// Write the completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Output {
    /// The accepted value, or nothing
    #[default]
    Value,
    /// A line for each change, with the whole value so far
    Partials,
    /// A line for each change, with a list of operations
    Patches,
    /// A line for each finished, valid item of a list
    Items,
    /// One object with the value or the error, the repairs and the attempts
    Report,
}

// What an answer must be.
#[derive(Args)]
pub struct Rules {
    /// A JSON Schema, or a tool definition or response_format that holds one: a file, or the JSON itself
    #[arg(long, value_name = "FILE_OR_JSON")]
    pub schema: Option<PathBuf>,
    /// Forbid properties that the schema does not declare
    #[arg(long, requires = "schema")]
    pub no_extra_keys: bool,
    /// Take standard JSON alone: no prose, repairs or coercions
    #[arg(long)]
    strict: bool,
    /// How deep JSON may nest [default: 128]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=512), help_heading = "Limits")]
    max_depth: Option<u16>,
    /// How long a reply may be [default: 64 MiB]
    #[arg(long, value_name = "BYTES", help_heading = "Limits")]
    max_reply_bytes: Option<usize>,
    /// How long one event of a stream may be [default: 16 MiB]
    #[arg(long, value_name = "BYTES", help_heading = "Limits")]
    max_event_bytes: Option<usize>,
}

impl Rules {
    pub fn options(&self) -> Options {
        let options = Options::new().strict(self.strict);
        let options = self
            .max_depth
            .map_or(options, |depth| options.max_depth(depth.into()));
        let options = self
            .max_reply_bytes
            .map_or(options, |bytes| options.max_reply_bytes(bytes));
        self.max_event_bytes
            .map_or(options, |bytes| options.max_event_bytes(bytes))
    }
}

#[derive(Args)]
pub struct Parse {
    /// The reply; standard input if left out or -
    pub file: Option<PathBuf>,
    /// auto, text, openai-chat, openai-responses, anthropic, gemini, ollama or bedrock
    #[arg(long, default_value = "auto", value_name = "FORM", value_parser = form)]
    pub from: Form,
    /// Feed the input this many bytes at a time
    #[arg(long, value_name = "BYTES")]
    pub chunk: Option<NonZeroUsize>,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Clone, Copy)]
pub enum Form {
    Auto,
    Text,
    Body(Protocol),
}

fn form(name: &str) -> Result<Form, String> {
    match name {
        "auto" => Ok(Form::Auto),
        "text" => Ok(Form::Text),
        _ => name
            .parse()
            .map(Form::Body)
            .map_err(|error| format!("use auto, text or a protocol; {error}")),
    }
}

#[derive(Args)]
pub struct Ask {
    /// What to ask. Piped input follows it, or is the prompt if this is left out or -
    pub prompt: Option<String>,
    #[command(flatten)]
    pub asking: Asking,
}

#[derive(Args)]
pub struct Batch {
    /// What to ask about each row or file
    pub prompt: String,
    /// Text files, images or PDFs. Each one's id is its path
    #[arg(
        value_name = "FILE",
        required_unless_present = "input",
        conflicts_with = "input"
    )]
    pub files: Vec<PathBuf>,
    /// JSON Lines of {"id", "text", "attach"}; - is standard input
    #[arg(long, value_name = "ROWS")]
    pub input: Option<PathBuf>,
    /// Where each result is added as it comes: {"id", "value"} or {"id", "error"}
    #[arg(long, value_name = "RESULTS")]
    pub out: PathBuf,
    /// How many to ask about at once
    #[arg(long, short, value_name = "N", default_value = "8")]
    pub jobs: NonZeroUsize,
    #[command(flatten)]
    pub asking: Asking,
}

// Whom to ask, and how.
#[derive(Args)]
pub struct Asking {
    /// Standing instructions
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// An image, a PDF or a text file, or a link to an image or a PDF that the provider is to fetch
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Whom to ask
    #[arg(long, value_name = "NAME", env = "JSONDRIP_PROVIDER", value_parser = PossibleValuesParser::new(Provider::names()))]
    pub provider: String,
    /// The model's name
    #[arg(long, value_name = "NAME", env = "JSONDRIP_MODEL")]
    pub model: String,
    /// Another server. It gets a key only through --api-key-env
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The environment variable that holds the key
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
    /// A header to send
    #[arg(long, value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// A field of each request's body. A value that is not JSON is a string
    #[arg(long, value_name = "NAME=VALUE", value_parser = body_field)]
    pub body_field: Vec<(String, Value)>,
    /// How much the model is to reason
    #[arg(long, value_enum, value_name = "EFFORT")]
    pub reasoning: Option<Reasoning>,
    /// How to ask for the shape
    #[arg(long, value_enum, default_value = "auto")]
    pub mode: Mode,
    /// How many replies to judge before giving up
    #[arg(long, value_name = "N", default_value = "3")]
    pub attempts: NonZeroU32,
    /// How many times a list that was cut off may be continued without using an attempt
    #[arg(
        long,
        value_name = "N",
        default_value = "0",
        conflicts_with = "no_mend"
    )]
    pub continuations: u32,
    /// Ask for the whole answer again, and never for only the wrong values or the rest of a list
    #[arg(long)]
    pub no_mend: bool,
    /// What a retry sends of the attempts before it
    #[arg(long, value_enum, default_value = "auto")]
    pub history: History,
    /// The most tokens that a reply may have
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<NonZeroU32>,
    /// The size of the context, for Ollama (num_ctx)
    #[arg(long, value_name = "N")]
    pub context_tokens: Option<NonZeroU32>,
    /// The sampling temperature
    #[arg(long, value_name = "T")]
    pub temperature: Option<f64>,
    /// The most words in a plain-text answer
    #[arg(long, value_name = "N", conflicts_with = "schema")]
    pub max_words: Option<NonZeroUsize>,
    /// The most characters in a plain-text answer
    #[arg(long, value_name = "N", conflicts_with = "schema")]
    pub max_chars: Option<NonZeroUsize>,
    /// How long a reply may go without anything new
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    pub idle_timeout: Duration,
    /// How long the question may take in all
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub deadline: Option<Duration>,
    /// How many times in each attempt to send a request again after a network fault
    #[arg(long, value_name = "N", default_value = "2")]
    pub network_retries: u32,
    /// Ask for one whole body
    #[arg(long)]
    pub no_stream: bool,
    /// Read each reply to its end, even one that is certain to be refused
    #[arg(long)]
    pub no_early_stop: bool,
    /// Show prompts, replies and retries on standard error
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    pub rules: Rules,
}

fn body_field(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    match serde_json::from_str(value) {
        Err(error) if value.trim_start().starts_with(['{', '[']) => {
            Err(format!("the value is not JSON: {error}"))
        }
        json => Ok((name.into(), json.unwrap_or_else(|_| value.into()))),
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Reasoning {
    Off,
    Low,
    Medium,
    High,
    Max,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above zero")
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// The best that the provider takes
    Auto,
    /// The provider's schema output
    Native,
    /// JSON mode, with the shape in the prompt
    Json,
    /// A function call whose arguments are the answer
    Tool,
    /// The shape in the prompt alone
    Prompt,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum History {
    /// As full, but a bad answer or value that the model repeats is left out
    Auto,
    /// Every bad answer with its problems
    Full,
    /// The last bad answer with its problems
    Latest,
    /// The request again with the problems, without the bad answer or values
    Restate,
}
