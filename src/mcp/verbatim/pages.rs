//! A list, page by page.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::{Value, json};

use super::answer::Answer;
use super::evidence::Evidence;
use super::session::ProbeSession;
use super::traffic::Frame;
use crate::mcp::limits::MAX_PAGES;
use crate::mcp::listing::{self, ListLimit, Listing};
use crate::record::Shown;

#[derive(Clone, Copy, PartialEq)]
pub enum ListEnd {
    Reached,
    /// The last page got no result.
    Refused,
    /// A cursor or a whole page came twice.
    Loops,
    TooLong,
}

#[derive(Clone)]
pub struct Pages {
    pub listing: Listing,
    /// At least one.
    pub answers: Vec<Rc<Answer>>,
    pub items: Vec<Value>,
    pub end: ListEnd,
    /// The last page has `nextCursor: ""`, which led nowhere.
    pub ends_with_empty_cursor: bool,
    /// Of the items on all pages.
    bytes: usize,
}

impl Pages {
    pub fn entries(&self) -> impl Iterator<Item = ListedItem<'_>> {
        let key = self.listing.key();
        let all = self.answers.iter().flat_map(move |page| {
            let count = page.result().map_or(0, |result| items_of(result, key).len());
            (0..count).map(move |index| ListedItem { page, key, index })
        });
        // A page that came twice counts once.
        all.take(self.items.len())
    }

    /// The limit on its items or its size that it has passed.
    pub fn limit_passed(&self) -> Option<ListLimit> {
        self.listing.limit_passed(self.items.len(), self.bytes)
    }

    /// Whether the answer to the empty cursor shows that the list was already over.
    fn had_ended_before(&self, answer: &Answer) -> bool {
        match answer.result() {
            Some(page) => self.listing.is_past_the_end(page, &self.items),
            None => answer.code().is_some_and(listing::refuses_cursor),
        }
    }

    pub fn last(&self) -> &Rc<Answer> {
        &self.answers[self.answers.len() - 1]
    }
}

fn items_of<'a>(page: &'a Value, key: &str) -> &'a [Value] {
    page[key].as_array().map_or(&[], Vec::as_slice)
}

impl ProbeSession {
    pub async fn list(&self, listing: Listing) -> Pages {
        let mut pages = Pages {
            listing,
            answers: Vec::new(),
            items: Vec::new(),
            end: ListEnd::Reached,
            ends_with_empty_cursor: false,
            bytes: 0,
        };
        pages.end = self.follow_cursors(&mut pages).await;
        if listing == Listing::Tools {
            self.learn_tools(&pages.items);
        }
        pages
    }

    async fn follow_cursors(&self, pages: &mut Pages) -> ListEnd {
        let listing = pages.listing;
        // A list may have to be gathered from somewhere, so one that is owed gets longer than a probe.
        let limit = if self.declares(listing.capability()) {
            self.patience() * 3
        } else {
            self.patience()
        };
        let mut params = json!({});
        let mut cursors = HashSet::new();
        let mut contents = HashSet::new();
        while pages.answers.len() < MAX_PAGES && pages.limit_passed().is_none() {
            let answer = self
                .question(listing.method(), params.clone())
                .within(limit)
                .send()
                .await;
            if params["cursor"] == "" && pages.had_ended_before(&answer) {
                pages.ends_with_empty_cursor = true;
                return ListEnd::Reached;
            }
            pages.answers.push(answer.clone());
            let Some(page) = answer.result() else {
                return ListEnd::Refused;
            };
            let items = items_of(page, listing.key());
            let content = page[listing.key()].to_string();
            pages.bytes += content.len();
            if !items.is_empty() && !contents.insert(content) {
                return ListEnd::Loops;
            }
            pages.items.extend_from_slice(items);
            let cursor = &page["nextCursor"];
            if cursor.is_null() {
                return ListEnd::Reached;
            }
            if !cursors.insert(cursor.to_string()) {
                return ListEnd::Loops;
            }
            params = json!({"cursor": cursor});
        }
        ListEnd::TooLong
    }
}

/// One item of a list, with its page.
pub struct ListedItem<'a> {
    pub page: &'a Answer,
    pub key: &'a str,
    pub index: usize,
}

impl<'a> ListedItem<'a> {
    pub fn value(&self) -> &'a Value {
        self.page
            .result()
            .map_or(&Value::Null, |page| &page[self.key][self.index])
    }
}

/// The page as if it held this item alone.
impl Evidence for ListedItem<'_> {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let json = json!({"jsonrpc": "2.0", "id": self.page.request.id(), "result": {self.key: [self.value()]}});
        (
            &self.page.request,
            Frame {
                json,
                ..Frame::default()
            },
        )
            .showing(sought)
    }
}
