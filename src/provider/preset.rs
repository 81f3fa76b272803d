//! Each vendor's address, variables and quirks.

/// Where a server differs from the plain protocol. A preset starts with some, and a server's own 400 teaches the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quirks {
    /// `max_completion_tokens`, which OpenAI's reasoning models need and many other servers ignore.
    pub newer_limit_name: bool,
    pub no_stream_options: bool,
    pub no_temperature: bool,
    pub no_attachments: bool,
    /// While there are tools, each of the assistant's turns needs a `reasoning_content`.
    pub reasoning_on_every_turn: bool,
    /// Tools need `reasoning_effort` to be `none`.
    pub no_reasoning_with_tools: bool,
    /// A call's id is nine letters and digits.
    pub short_call_ids: bool,
    /// How a part is marked as the end of a cache, in OpenAI's protocols.
    pub cache_mark: CacheMark,
    /// The model has an older form of reasoning effort: a budget or a switch, with no summary.
    pub older_reasoning: bool,
    /// Reasoning is turned off as Anthropic's is.
    pub has_thinking_switch: bool,
    /// Google's platform, which has its own addresses, tokens and limits.
    pub is_on_vertex: bool,
    /// The limit to send where a protocol needs one, and our default is too high.
    pub lowered_max_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheMark {
    None,
    /// OpenAI's own.
    Breakpoint,
    /// Anthropic's, which a gateway passes on.
    Control,
}

impl Quirks {
    pub const NONE: Self = Self {
        newer_limit_name: false,
        no_stream_options: false,
        no_temperature: false,
        no_attachments: false,
        reasoning_on_every_turn: false,
        no_reasoning_with_tools: false,
        short_call_ids: false,
        cache_mark: CacheMark::None,
        older_reasoning: false,
        has_thinking_switch: false,
        is_on_vertex: false,
        lowered_max_tokens: None,
    };
}

/// A vendor's own base URL.
#[derive(Debug)]
pub(crate) enum Home {
    At(&'static str),
    /// Each customer has their own.
    Nowhere,
    /// It follows from a cloud's region and project. The error says what to set.
    InCloud {
        region_variables: &'static [&'static str],
        project_variables: &'static [&'static str],
        url: fn(Option<&str>, Option<&str>) -> Result<String, &'static str>,
    },
}

#[derive(Debug)]
pub(crate) struct Preset {
    /// OpenTelemetry's name for the vendor.
    pub vendor: &'static str,
    pub home: Home,
    pub url_variable: Option<&'static str>,
    /// What follows a base URL that has no path.
    pub default_path: &'static str,
    /// With one, a base URL may be a bare host.
    pub default_port: Option<u16>,
    /// In order of precedence. A token always goes in `Authorization`.
    pub key_variables: &'static [&'static str],
    pub token_variables: &'static [&'static str],
    /// With both, the token is sent, as in the vendor's own SDK.
    pub prefers_token: bool,
    /// Headers, each with the variable that holds its value.
    pub header_variables: &'static [(&'static str, &'static str)],
    /// People point it at other vendors' servers, so the rest holds only within its own domain.
    pub is_for_any_server: bool,
    /// The model is sure to be shown a schema that is sent.
    pub reads_schemas: bool,
    pub quirks: Quirks,
}

pub(super) const fn hosted(
    vendor: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> Preset {
    Preset {
        vendor,
        home: Home::At(base_url),
        url_variable: None,
        default_path: "",
        default_port: None,
        key_variables,
        token_variables: &[],
        prefers_token: false,
        header_variables: &[],
        is_for_any_server: false,
        reads_schemas: false,
        quirks: Quirks::NONE,
    }
}

pub(super) const OPENAI: Preset = Preset {
    url_variable: Some("OPENAI_BASE_URL"),
    header_variables: &[
        ("openai-organization", "OPENAI_ORG_ID"),
        ("openai-project", "OPENAI_PROJECT_ID"),
    ],
    is_for_any_server: true,
    reads_schemas: true,
    quirks: Quirks {
        newer_limit_name: true,
        cache_mark: CacheMark::Breakpoint,
        ..Quirks::NONE
    },
    ..hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
};

pub(super) const AZURE: Preset = Preset {
    home: Home::Nowhere,
    url_variable: Some("AZURE_OPENAI_ENDPOINT"),
    default_path: "/openai/v1",
    token_variables: &["AZURE_OPENAI_AD_TOKEN"],
    prefers_token: true,
    reads_schemas: true,
    quirks: OPENAI.quirks,
    ..hosted("azure.ai.openai", "", &["AZURE_OPENAI_API_KEY"])
};

pub(super) const ANTHROPIC: Preset = Preset {
    url_variable: Some("ANTHROPIC_BASE_URL"),
    token_variables: &["ANTHROPIC_AUTH_TOKEN"],
    is_for_any_server: true,
    reads_schemas: true,
    ..hosted(
        "anthropic",
        "https://api.anthropic.com",
        &["ANTHROPIC_API_KEY"],
    )
};

pub(super) const GEMINI: Preset = Preset {
    url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
    is_for_any_server: true,
    reads_schemas: true,
    ..hosted(
        "gcp.gemini",
        "https://generativelanguage.googleapis.com",
        &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    )
};

fn vertex_host(location: &str) -> String {
    match location {
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    }
}

fn vertex_url(version: &str, location: Option<&str>, project: &str, publisher: &str) -> String {
    let location = location.unwrap_or("global");
    format!(
        "https://{}/{version}/projects/{project}/locations/{location}/publishers/{publisher}",
        vertex_host(location)
    )
}

pub(super) const VERTEX: Preset = Preset {
    home: Home::InCloud {
        region_variables: &["GOOGLE_CLOUD_LOCATION"],
        project_variables: &["GOOGLE_CLOUD_PROJECT"],
        url: |location, project| match (project, location) {
            (Some(project), _) => Ok(vertex_url("v1beta1", location, project, "google")),
            // An API key alone needs no project, but is served anywhere.
            (None, None | Some("global")) => Ok(format!(
                "https://{}/v1beta1/publishers/google",
                vertex_host("global")
            )),
            (None, Some(_)) => Err("a location needs a project: set GOOGLE_CLOUD_PROJECT"),
        },
    },
    token_variables: &["CLOUDSDK_AUTH_ACCESS_TOKEN"],
    prefers_token: true,
    reads_schemas: true,
    quirks: Quirks {
        is_on_vertex: true,
        ..Quirks::NONE
    },
    ..hosted("gcp.vertex_ai", "", &["GOOGLE_API_KEY"])
};

pub(super) const VERTEX_ANTHROPIC: Preset = Preset {
    home: Home::InCloud {
        region_variables: &["CLOUD_ML_REGION"],
        project_variables: &["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"],
        url: |location, project| {
            let project = project.ok_or("there is no project: set ANTHROPIC_VERTEX_PROJECT_ID")?;
            Ok(vertex_url("v1", location, project, "anthropic"))
        },
    },
    key_variables: &[],
    ..VERTEX
};

pub(super) const OLLAMA: Preset = Preset {
    url_variable: Some("OLLAMA_HOST"),
    default_port: Some(11434),
    ..hosted("ollama", "http://localhost:11434", &["OLLAMA_API_KEY"])
};

pub(super) const OPENROUTER: Preset = Preset {
    quirks: Quirks {
        cache_mark: CacheMark::Control,
        ..Quirks::NONE
    },
    ..hosted(
        "openrouter",
        "https://openrouter.ai/api/v1",
        &["OPENROUTER_API_KEY"],
    )
};

pub(super) const DEEPSEEK: Preset = Preset {
    quirks: Quirks {
        reasoning_on_every_turn: true,
        no_attachments: true,
        has_thinking_switch: true,
        ..Quirks::NONE
    },
    ..hosted(
        "deepseek",
        "https://api.deepseek.com",
        &["DEEPSEEK_API_KEY"],
    )
};

pub(super) const GROQ: Preset = hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]);

pub(super) const MISTRAL: Preset = Preset {
    quirks: Quirks {
        no_stream_options: true,
        short_call_ids: true,
        ..Quirks::NONE
    },
    ..hosted(
        "mistral_ai",
        "https://api.mistral.ai/v1",
        &["MISTRAL_API_KEY"],
    )
};
