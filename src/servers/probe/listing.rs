//! A list, page by page.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Answer, Evidence, Frame, ProbeSession};
use crate::mcp::{Listing, MAX_PAGES, paging};
use crate::record::Shown;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Reached,
    /// The last page got no result.
    Refused,
    /// A cursor or a whole page came twice.
    Loops,
    TooLong,
}

pub struct Pages {
    pub listing: Listing,
    /// At least one.
    pub answers: Vec<Rc<Answer>>,
    pub items: Vec<Value>,
    pub end: End,
    /// The last page has `nextCursor: ""`, which led nowhere.
    pub ends_with_empty_cursor: bool,
    /// Of the items on all pages.
    bytes: usize,
}

impl Pages {
    pub fn entries(&self) -> impl Iterator<Item = Item<'_>> {
        let key = self.listing.key();
        let on = move |page: &Rc<Answer>| page.result().and_then(|result| result[key].as_array()).map_or(0, Vec::len);
        let all = self.answers.iter().flat_map(move |page| (0..on(page)).map(move |index| Item { page, key, index }));
        // A page that came twice counts once.
        all.take(self.items.len())
    }

    /// The limit on its items or its size that it has passed.
    pub fn limit_passed(&self) -> Option<String> {
        self.listing.limit_passed(self.items.len(), self.bytes)
    }

    pub fn last(&self) -> &Rc<Answer> {
        &self.answers[self.answers.len() - 1]
    }
}

impl ProbeSession {
    pub async fn list(&self, listing: Listing) -> Pages {
        let (method, key) = listing.method_and_key();
        let mut pages = Pages {
            listing,
            answers: Vec::new(),
            items: Vec::new(),
            end: End::TooLong,
            ends_with_empty_cursor: false,
            bytes: 0,
        };
        let (mut params, mut cursors, mut contents) = (json!({}), HashSet::new(), HashSet::new());
        // A list may have to be gathered from somewhere, so one that is owed gets longer than a probe.
        let limit = self.patience() * if self.declares(listing.capability()) { 3 } else { 1 };
        while pages.end == End::TooLong && pages.answers.len() < MAX_PAGES && pages.limit_passed().is_none() {
            let answer = self.question(method, params.clone()).within(limit).send().await;
            let had_ended = params["cursor"] == ""
                && match answer.result() {
                    Some(page) => paging::is_past_the_end(page, key, &pages.items),
                    None => answer.code().is_some_and(paging::refuses_cursor),
                };
            if had_ended {
                pages.end = End::Reached;
                pages.ends_with_empty_cursor = true;
                break;
            }
            pages.answers.push(answer.clone());
            let Some(page) = answer.result() else {
                pages.end = End::Refused;
                break;
            };
            let (items, cursor) = (page[key].as_array().map_or(&[][..], Vec::as_slice), &page["nextCursor"]);
            let content = page[key].to_string();
            pages.bytes += content.len();
            if !items.is_empty() && !contents.insert(content) {
                pages.end = End::Loops;
                break;
            }
            pages.items.extend_from_slice(items);
            if cursor.is_null() {
                pages.end = End::Reached;
            } else if !cursors.insert(cursor.to_string()) {
                pages.end = End::Loops;
            }
            params = json!({"cursor": cursor});
        }
        if listing == Listing::Tools {
            self.learn_tools(&pages.items);
        }
        pages
    }
}

/// One item of a list, with its page.
pub struct Item<'a> {
    pub page: &'a Answer,
    pub key: &'a str,
    pub index: usize,
}

impl<'a> Item<'a> {
    pub fn value(&self) -> &'a Value {
        self.page.result().map_or(&Value::Null, |page| &page[self.key][self.index])
    }
}

/// The page as if it held this item alone.
impl Evidence for Item<'_> {
    fn showing(&self, sought: Option<&str>) -> Vec<Shown> {
        let json = json!({"jsonrpc": "2.0", "id": self.page.request.id(), "result": {self.key: [self.value()]}});
        (&self.page.request, Frame { json, ..Frame::default() }).showing(sought)
    }
}
