//! What images and PDFs a provider takes.

use crate::provider::{Media, MediaKind, Message, Role};
use crate::{Error, ErrorKind};

pub(crate) const MB: usize = 1_000_000;

/// A provider's limits on one request.
#[derive(Clone, Copy)]
pub(crate) struct Attachments {
    pub image_kinds: &'static [MediaKind],
    pub images: Limits,
    pub pdfs: Limits,
    /// Images and PDFs are counted in each message, not in the whole request.
    pub counts_by_message: bool,
    /// In pixels.
    pub longest_side: usize,
    /// The most bytes of base64 in all.
    pub total_bytes: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// How many; 0 if it takes none.
    pub count: usize,
    pub bytes: usize,
    /// What a link may start with.
    pub links: &'static [&'static str],
}

impl Limits {
    pub const NONE: Self = Self {
        count: 0,
        bytes: 0,
        links: &[],
    };

    /// Any number of up to `bytes` each, or links to the web.
    pub const fn each(bytes: usize) -> Self {
        Self {
            count: usize::MAX,
            bytes,
            links: &["https://", "http://"],
        }
    }

    pub const fn without_links(self) -> Self {
        Self { links: &[], ..self }
    }
}

impl Attachments {
    pub const NONE: Self = Self {
        image_kinds: &[
            MediaKind::Png,
            MediaKind::Jpeg,
            MediaKind::Gif,
            MediaKind::Webp,
        ],
        images: Limits::NONE,
        pdfs: Limits::NONE,
        counts_by_message: false,
        longest_side: usize::MAX,
        total_bytes: usize::MAX,
    };

    /// Refuses the first attachment that is past these limits.
    pub fn check(&self, messages: &[Message]) -> Result<(), Error> {
        let (mut counts, mut total) = ([0, 0], 0);
        let all = messages.iter().flat_map(|message| {
            message
                .media()
                .enumerate()
                .map(|(place, media)| (message.role, place, media))
        });
        for (index, (role, place, media)) in all.enumerate() {
            if self.counts_by_message && place == 0 {
                counts = [0, 0];
            }
            let count = &mut counts[usize::from(media.is_pdf())];
            *count += 1;
            total += media.base64().map_or(0, str::len);
            let objection = match role {
                Role::System | Role::Assistant => {
                    Some("attachments only in a turn of the user's".into())
                }
                _ if total > self.total_bytes => Some(format!(
                    "at most {} MB in one request, as base64",
                    self.total_bytes / MB
                )),
                _ => self.objection(media, *count),
            };
            if let Some(takes) = objection {
                let message = format!(
                    "attachment {}, {media:?}, cannot be sent: this provider takes {takes}",
                    index + 1
                );
                return Err(Error::new(ErrorKind::Usage, message));
            }
        }
        Ok(())
    }

    /// What the provider takes, if that rules out `media`, which is number `count` of its sort.
    fn objection(&self, media: &Media, count: usize) -> Option<String> {
        let (limits, sort) = if media.is_pdf() {
            (self.pdfs, "PDFs")
        } else {
            (self.images, "images")
        };
        let (bytes, side) = media
            .data()
            .map_or((0, 0), |data| (data.bytes, data.longest_side));
        let is_fit_link = |link: &str| limits.links.iter().any(|start| link.starts_with(start));
        Some(match media.link() {
            _ if limits.count == 0 => format!("no {sort}"),
            _ if count > limits.count => format!(
                "at most {} {sort} in one {}",
                limits.count,
                if self.counts_by_message {
                    "message"
                } else {
                    "request"
                }
            ),
            _ if !media.is_pdf() && !self.image_kinds.contains(&media.kind()) => {
                let kinds: Vec<&str> = self.image_kinds.iter().map(|kind| kind.as_str()).collect();
                format!("only these images: {}", kinds.join(", "))
            }
            Some(_) if limits.links.is_empty() => {
                format!("no links to {sort}, so attach the file itself")
            }
            Some(link) if !is_fit_link(link) => {
                format!("only links that start with {}", limits.links.join(" or "))
            }
            _ if bytes > limits.bytes => format!(
                "{sort} of at most {:.2} MB",
                limits.bytes as f64 / MB as f64
            ),
            _ if side > self.longest_side => {
                format!("images of at most {} pixels a side", self.longest_side)
            }
            _ => return None,
        })
    }
}
