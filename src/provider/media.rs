//! Images and PDFs.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::{Compression, ImageType};
use serde::{Deserialize, Serialize};

use super::{Content, Part};
use crate::{Error, ErrorKind};

/// No provider takes a larger file.
const MAX_BYTES: u64 = 100_000_000;

/// An image or a PDF. Clones share its bytes, and `Debug` shows neither those nor its link.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Media {
    kind: MediaKind,
    source: Source,
}

/// What a [`Media`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaKind {
    /// A PNG image.
    Png,
    /// A JPEG image.
    Jpeg,
    /// A GIF image.
    Gif,
    /// A WebP image.
    Webp,
    /// A HEIC image, as phones make.
    Heic,
    /// A PDF document.
    Pdf,
}

#[derive(Clone, PartialEq)]
enum Source {
    Data(Arc<Data>),
    Link(Arc<str>),
}

#[derive(PartialEq)]
pub(super) struct Data {
    /// Every protocol takes it so, and it is encoded only once.
    pub base64: String,
    pub bytes: usize,
    /// In pixels; 0 for a document.
    pub longest_side: usize,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    kind: MediaKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl MediaKind {
    /// Such as `image/png`.
    pub fn mime_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
            Self::Heic => "image/heic",
            Self::Pdf => "application/pdf",
        }
    }

    /// Such as `png`.
    pub fn as_str(self) -> &'static str {
        self.mime_type().rsplit('/').next().unwrap_or_default()
    }

    /// What a file that starts with these bytes is, if it is one of these.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match imagesize::image_type(bytes) {
            _ if bytes.trim_ascii_start().starts_with(b"%PDF-") => Some(Self::Pdf),
            Ok(ImageType::Png) => Some(Self::Png),
            Ok(ImageType::Jpeg) => Some(Self::Jpeg),
            Ok(ImageType::Gif) => Some(Self::Gif),
            Ok(ImageType::Webp) => Some(Self::Webp),
            Ok(ImageType::Heif(Compression::Hevc)) => Some(Self::Heic),
            _ => None,
        }
    }
}

impl Media {
    fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let kind = MediaKind::of(bytes).ok_or_else(|| {
            usage("it is no PNG, JPEG, GIF, WebP, HEIC or PDF; convert it to one")
        })?;
        let longest_side = match imagesize::blob_size(bytes) {
            _ if kind == MediaKind::Pdf => 0,
            Ok(size) => size.width.max(size.height),
            Err(_) => return Err(usage(format!("the {} image is damaged", kind.as_str()))),
        };
        let data = Data {
            base64: BASE64_STANDARD.encode(bytes),
            bytes: bytes.len(),
            longest_side,
        };
        Ok(Self {
            kind,
            source: Source::Data(Arc::new(data)),
        })
    }

    /// What it is.
    pub fn kind(&self) -> MediaKind {
        self.kind
    }

    /// Its bytes in standard base64, unless it is a link.
    pub fn base64(&self) -> Option<&str> {
        self.data().map(|data| &*data.base64)
    }

    /// Its address, if it is a link.
    pub fn link(&self) -> Option<&str> {
        if let Source::Link(link) = &self.source {
            Some(link)
        } else {
            None
        }
    }

    pub(super) fn data(&self) -> Option<&Arc<Data>> {
        if let Source::Data(data) = &self.source {
            Some(data)
        } else {
            None
        }
    }

    pub(super) fn is_pdf(&self) -> bool {
        self.kind == MediaKind::Pdf
    }
}

impl Part {
    /// An image or a PDF. Its kind is told from its first bytes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if it is no [`MediaKind`].
    pub fn bytes(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        Media::from_bytes(bytes.as_ref()).map(|media| Content::Media(media).into())
    }

    /// An image or a PDF, which is read now.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if it cannot be read, is no [`MediaKind`], or has more than 100 MB.
    pub fn file(path: impl AsRef<Path>) -> Result<Self, Error> {
        use std::io::Read;
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let about = |what: &dyn fmt::Display| usage(format!("{}: {what}", path.display()));
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        match read {
            Err(error) => Err(about(&error).with_source(Arc::new(error) as crate::error::Cause)),
            Ok(len) if len as u64 > MAX_BYTES => Err(about(&"no provider takes more than 100 MB")),
            Ok(_) => Self::bytes(bytes).map_err(|error| about(&error)),
        }
    }

    /// An image or a PDF that the provider is to fetch; jsondrip never does. Its kind is told from its extension.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Usage`], if that does not tell. [`Part::link_to`] takes such a link.
    pub fn link(url: impl Into<String>) -> Result<Self, Error> {
        use MediaKind::{Gif, Heic, Jpeg, Pdf, Png, Webp};
        let url = url.into();
        let extension = url
            .split(['?', '#'])
            .next()
            .and_then(|path| path.rsplit('.').next())
            .unwrap_or_default();
        let extension = extension.to_ascii_lowercase().replace("jpg", "jpeg");
        let kind = [Png, Jpeg, Gif, Webp, Heic, Pdf]
            .into_iter()
            .find(|kind| kind.as_str() == extension);
        let kind = kind.ok_or_else(|| usage("a link must end in .png, .jpg, .gif, .webp, .heic or .pdf, for its kind to be known"))?;
        Ok(Self::link_to(kind, url))
    }

    /// An image or a PDF of this kind that the provider is to fetch.
    pub fn link_to(kind: MediaKind, url: impl Into<String>) -> Self {
        Content::Media(Media {
            kind,
            source: Source::Link(url.into().into()),
        })
        .into()
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.data() {
            Some(data) => write!(f, "<{}, {} bytes>", self.kind.mime_type(), data.bytes),
            None => write!(f, "<{}, a link>", self.kind.mime_type()),
        }
    }
}

impl From<Media> for Saved {
    fn from(media: Media) -> Self {
        Self {
            kind: media.kind,
            base64: media.base64().map(Into::into),
            link: media.link().map(Into::into),
        }
    }
}

impl TryFrom<Saved> for Media {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self, Error> {
        match (saved.base64, saved.link) {
            (Some(base64), None) => Self::from_bytes(
                &BASE64_STANDARD
                    .decode(base64)
                    .map_err(|_| usage("an attachment is not base64"))?,
            ),
            (None, Some(link)) => Ok(Self {
                kind: saved.kind,
                source: Source::Link(link.into()),
            }),
            _ => Err(usage("an attachment has either base64 or a link")),
        }
    }
}
