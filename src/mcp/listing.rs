//! The lists that a server has, their limits, and the empty cursor.
//!
//! By the specification `nextCursor: ""` is a cursor like any other, so it is always followed. Many servers send it
//! on their last page, though, and the answer to it tells the two apart.

use std::fmt;

use rmcp::model::ErrorCode;
use serde_json::Value;

use super::limits::{MAX_FRAME_BYTES, MAX_PAGES};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    Tools,
    Resources,
    ResourceTemplates,
    Prompts,
}

/// What a list may not have more of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListLimit {
    Items(Listing),
    Bytes,
    Pages,
}

impl fmt::Display for ListLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Items(listing) => write!(f, "{} {}", listing.max_items(), listing.key()),
            Self::Bytes => write!(f, "{} MiB", MAX_FRAME_BYTES >> 20),
            Self::Pages => write!(f, "{MAX_PAGES} pages"),
        }
    }
}

impl Listing {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::ResourceTemplates, Self::Prompts];

    /// The capability under which a server declares it.
    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources | Self::ResourceTemplates => "resources",
            Self::Prompts => "prompts",
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Resources => "resources/list",
            Self::ResourceTemplates => "resources/templates/list",
            Self::Prompts => "prompts/list",
        }
    }

    /// The key under which a result holds the items.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::ResourceTemplates => "resourceTemplates",
            Self::Prompts => "prompts",
        }
    }

    fn max_items(self) -> usize {
        if self == Self::Tools { 10_000 } else { 100_000 }
    }

    /// The limit, if any, that a list has passed with so many items, and so many bytes in its pages.
    pub fn limit_passed(self, items: usize, bytes: usize) -> Option<ListLimit> {
        if items > self.max_items() {
            Some(ListLimit::Items(self))
        } else if bytes > MAX_FRAME_BYTES {
            Some(ListLimit::Bytes)
        } else {
            None
        }
    }

    /// Whether the result for the empty cursor shows that the list had already ended: it starts again, or stays empty.
    pub(super) fn is_past_the_end(self, page: &Value, items_so_far: &[Value]) -> bool {
        match page[self.key()].as_array().and_then(|items| items.first()) {
            Some(first) => items_so_far.first() == Some(first),
            None => page["nextCursor"] == "",
        }
    }
}

/// Whether an error with this code says that the empty cursor is none.
pub fn refuses_cursor(code: i64) -> bool {
    code == i64::from(ErrorCode::INVALID_PARAMS.0)
}
