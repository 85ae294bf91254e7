//! Lists and their pages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::checks::compliance::outcome::{Outcome, OutcomeKind};
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, ListEnd, MADE_UP, Pages, ProbeSession};
use crate::mcp::{Listing, MAX_PAGES};
use crate::util::{json, text};

const NO_LIST: &str = "no list was served";

/// Reads all four lists, declared or not. Every category depends on them.
pub async fn survey(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    run.note(
        "CAP-1",
        Outcome::skipped("the server declares no tools, resources or prompts"),
    );
    let mut lists = Vec::new();
    for listing in Listing::ALL {
        if let Some(pages) = read_list(sequence, listing).await {
            run.note("PAGE-1", comes_to_an_end(run, &pages));
            run.note("CACHE-2", keeps_its_scope(&pages));
            lists.push(pages);
        }
    }
    // These two stand only if nothing weightier was noted above.
    run.note(
        "CAP-2",
        Outcome::held("tools, resources and prompts are all declared", run.opening()),
    );
    run.note("RES-3", Outcome::skipped("the server does not declare `resources`"));
    run.lists.get_or_init(|| lists);
}

/// Reads the lists that the survey got whole again, for a process of its own. Where that fails, the survey's stand.
pub async fn read_again(sequence: &mut ProbeSequence<'_>, surveyed: &[Pages]) {
    let mut lists = Vec::new();
    for known in surveyed {
        let mut own = None;
        if known.end == ListEnd::Reached && sequence.run.declares(known.listing.capability()) {
            let probe = async |session: &ProbeSession| {
                own = Some(session.list(known.listing).await);
                Outcome::skipped(NO_LIST)
            };
            sequence.probe_always("CAP-1", probe).await;
        }
        let whole = own.filter(|pages| pages.end == ListEnd::Reached);
        lists.push(whole.unwrap_or_else(|| known.clone()));
    }
    sequence.run.lists.get_or_init(|| lists);
}

async fn read_list(sequence: &mut ProbeSequence<'_>, listing: Listing) -> Option<Pages> {
    let run = sequence.run;
    let method = format!("`{}`", listing.method());
    let is_declared = run.declares(listing.capability());
    let id = match listing {
        _ if !is_declared => "CAP-2",
        Listing::ResourceTemplates => "RES-3",
        _ => "CAP-1",
    };
    let mut listed = None;
    let probe = async |session: &ProbeSession| {
        let pages = listed.insert(session.list(listing).await);
        if is_declared {
            return Outcome::expect_result(pages.last(), &method);
        }
        let breach = format!("{method} has items, and `{}` is not declared", listing.capability());
        Outcome::one(
            &pages.answers[0],
            "undeclared list",
            (!pages.items.is_empty()).then_some(breach),
        )
    };
    sequence.probe_always(id, probe).await;

    // A case that does not ask for CAP-1 must still not pass on a list that it never saw.
    let is_whole = listed.as_ref().is_some_and(|pages| pages.end == ListEnd::Reached);
    if is_declared
        && !is_whole
        && let Some(id) = rule_on_items(listing)
    {
        run.note(id, Outcome::unknown(format!("{method} could not be read to its end")));
    }
    listed
}

/// None for templates, which a server with resources need not list.
fn rule_on_items(listing: Listing) -> Option<&'static str> {
    match listing {
        Listing::Tools => Some("TOOL-1"),
        Listing::Resources => Some("RES-1"),
        Listing::ResourceTemplates => None,
        Listing::Prompts => Some("PROMPT-1"),
    }
}

fn comes_to_an_end(run: &ComplianceRun, pages: &Pages) -> Outcome {
    let method = pages.listing.method();
    let last = pages.last();
    match pages.end {
        ListEnd::Refused => Outcome::skipped(NO_LIST),
        ListEnd::Reached if pages.ends_with_empty_cursor => {
            // Only 2026-07-28 says outright that clients must follow an empty cursor.
            let kind = if run.revision.is_modern() {
                OutcomeKind::Broken
            } else {
                OutcomeKind::Excused
            };
            Outcome::new(
                kind,
                format!("the last page of `{method}` has an empty `nextCursor`"),
                last,
            )
        }
        ListEnd::Reached => Outcome::held(
            format!("`{method}` ended after {}", text::count(pages.answers.len(), "page")),
            last,
        ),
        ListEnd::Loops => Outcome::broken(format!("`{method}` repeats a cursor or a page"), last),
        ListEnd::TooLong => match pages.limit_passed() {
            Some(limit) => Outcome::unknown(format!("`{method}` goes on past the limit of {limit}")),
            None if pages.items.len() < MAX_PAGES / 2 => Outcome::broken(
                format!("`{method}` goes on for {MAX_PAGES} pages, most of them empty"),
                last,
            ),
            None => Outcome::unknown(format!("`{method}` goes on past the limit of {MAX_PAGES} pages")),
        },
    }
}

fn cache_scope(page: &Answer) -> Option<&Value> {
    Some(&page.result()?["cacheScope"])
}

fn keeps_its_scope(pages: &Pages) -> Outcome {
    let first_scope = cache_scope(&pages.answers[0]);
    let later = pages.answers[1..].iter().filter(|page| page.result().is_some());
    Outcome::each(later, "later page", |page| {
        let differs = cache_scope(page) != first_scope;
        differs.then(|| format!("the pages of `{}` differ in `cacheScope`", pages.listing.method()))
    })
}

pub async fn paging(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    sequence
        .probe("PAGE-2", async |session| repeated_cursor(run, session).await)
        .await;
    sequence
        .probe("PAGE-3", async |session| made_up_cursor(run, session).await)
        .await;
    sequence
        .probe("TOOL-7", async |session| stable_order(run, session).await)
        .await;
}

fn names(items: &[Value]) -> Vec<String> {
    items
        .iter()
        .map(|item| item.get("uri").unwrap_or(&item["name"]).to_string())
        .collect()
}

async fn repeated_cursor(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let Some(paged) = run.all_pages().iter().find(|pages| pages.answers.len() > 1) else {
        return Outcome::skipped("no list has several pages");
    };
    let listing = paged.listing;
    // A cursor belongs to its connection, and this may be a new one.
    let first = session.ask(listing.method(), json!({})).await;
    let cursor = first.result().map_or(&Value::Null, |page| &page["nextCursor"]);
    if cursor.is_null() {
        return Outcome::skipped("the list gave no cursor again");
    }
    let once = session.ask(listing.method(), json!({"cursor": cursor})).await;
    let again = session.ask(listing.method(), json!({"cursor": cursor})).await;
    let names_on = |page: &Answer| Some(names(page.result()?[listing.key()].as_array()?));
    let is_same = names_on(&once).is_some() && names_on(&once) == names_on(&again);
    Outcome::expect(&again, is_same, "a cursor sent again", "the same page")
}

async fn made_up_cursor(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let Some(method) = run.served_list() else {
        return Outcome::skipped(NO_LIST);
    };
    let answer = session.ask(method, json!({"cursor": MADE_UP})).await;
    Outcome::expect_code(&answer, -32602, &format!("`{method}` with a made-up cursor"))
}

async fn stable_order(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let before = names(run.items(Listing::Tools));
    let again = session.list(Listing::Tools).await;
    let after = names(&again.items);
    if before.len() < 2 || BTreeSet::from_iter(&before) != BTreeSet::from_iter(&after) {
        return Outcome::skipped("there were not two listings of the same several tools");
    }
    Outcome::one(
        again.last(),
        "second listing",
        (before != after).then_some("a second listing has another order"),
    )
}

fn item_set(pages: &Pages) -> BTreeSet<String> {
    pages.items.iter().map(json::canonical).collect()
}

pub async fn second_connection(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if !run.wants("CAP-6") {
        return;
    }
    let whole = run.all_pages().iter().filter(|pages| pages.end == ListEnd::Reached);
    let mut latest: Vec<_> = whole.map(|pages| (pages.listing, item_set(pages))).collect();
    // A list may really have changed in between, so a difference has to show twice.
    for is_last_try in [false, true] {
        let mut differs = false;
        let probe = async |session: &ProbeSession| {
            let mut outcome = Outcome::skipped(NO_LIST);
            for (listing, known) in &mut latest {
                let pages = session.list(*listing).await;
                let items = item_set(&pages);
                let is_equal = items == *known;
                *known = items;
                differs |= !is_equal;
                let sent = format!("`{}` on another connection", listing.method());
                outcome = outcome.and(Outcome::expect(
                    pages.last(),
                    is_equal || !is_last_try,
                    &sent,
                    "the same items",
                ));
            }
            outcome
        };
        sequence.probe_always("CAP-6", probe).await;
        if !differs {
            return;
        }
        sequence.close().await;
    }
}
