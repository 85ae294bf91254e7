//! Lists and their pages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{ComplianceRun, Outcome, ProbeSequence};
use crate::checks::compliance::rule_results::OutcomeKind;
use crate::mcp::{Listing, MAX_PAGES};
use crate::servers::probe::{End, MADE_UP, Pages, ProbeSession};
use crate::util::text;

/// Reads all four lists, declared or not. Every category depends on them.
pub async fn survey(lane: &mut ProbeSequence<'_>) {
    let (run, mut lists) = (lane.run, Vec::new());
    run.rule_results.note("CAP-1", Outcome::skipped("the server declares no tools, resources or prompts"));
    for (listing, rule_of_items) in Listing::ALL.into_iter().zip(["TOOL-1", "RES-1", "RES-4", "PROMPT-1"]) {
        let (is_declared, method) = (run.declares(listing.capability()), format!("`{}`", listing.method()));
        let id = match listing {
            _ if !is_declared => "CAP-2",
            Listing::ResourceTemplates => "RES-3",
            _ => "CAP-1",
        };
        let mut listed = None;
        let probe = async |session: &ProbeSession| {
            let pages = listed.insert(session.list(listing).await);
            match is_declared {
                true => Outcome::expect_result(pages.last(), &method),
                false => Outcome::each([&pages.answers[0]], "undeclared list", |_| {
                    (!pages.items.is_empty())
                        .then(|| format!("{method} has items, and `{}` is not declared", listing.capability()))
                }),
            }
        };
        lane.run(id, probe).await;
        // A case that does not ask for CAP-1 must still not pass on a list that it never saw.
        if id == "CAP-1" && listed.as_ref().is_none_or(|pages| pages.end != End::Reached) {
            run.rule_results.note(rule_of_items, Outcome::unknown(format!("{method} could not be read to its end")));
        }
        listed.iter().for_each(|pages| judge_pages(run, pages));
        lists.extend(listed);
    }
    run.rule_results.note(
        "CAP-2",
        Outcome::held(
            "tools, resources and prompts are all declared",
            run.first.get().and_then(|first| first.server_info.get()),
        ),
    );
    run.rule_results.note("RES-3", Outcome::skipped("the server does not declare `resources`"));
    let _ = run.lists.set(lists);
}

fn judge_pages(run: &ComplianceRun, pages: &Pages) {
    let method = pages.listing.method();
    let is_barren = || pages.items.len() < MAX_PAGES / 2 && pages.limit_passed().is_none();
    run.rule_results.note(
        "PAGE-1",
        match pages.end {
            End::Refused => Outcome::skipped("no list was served"),
            End::Reached if pages.ends_with_empty_cursor => {
                // Only 2026-07-28 says outright that clients must follow an empty cursor.
                let kind = if run.revision.is_modern() { OutcomeKind::Broken } else { OutcomeKind::Mild };
                Outcome::new(kind, format!("the last page of `{method}` has an empty `nextCursor`"), pages.last())
            }
            End::Reached => Outcome::held(
                format!("`{method}` ended after {}", text::count(pages.answers.len(), "page")),
                pages.last(),
            ),
            End::Loops => Outcome::broken(format!("`{method}` repeats a cursor or a page"), pages.last()),
            End::TooLong if is_barren() => {
                Outcome::broken(format!("`{method}` goes on for {MAX_PAGES} pages, most of them empty"), pages.last())
            }
            End::TooLong => {
                let limit = pages.limit_passed().unwrap_or(format!("{MAX_PAGES} pages"));
                Outcome::unknown(format!("`{method}` goes on past the limit of {limit}"))
            }
        },
    );
    let scope = |page: &crate::servers::probe::Answer| page.result().map(|result| result["cacheScope"].clone());
    run.rule_results.note(
        "CACHE-2",
        Outcome::each(pages.answers[1..].iter().filter(|page| page.result().is_some()), "later page", |page| {
            (scope(page) != scope(&pages.answers[0])).then(|| format!("the pages of `{method}` differ in `cacheScope`"))
        }),
    );
}

fn names(items: &[Value]) -> Vec<String> {
    items.iter().map(|item| item.get("uri").unwrap_or(&item["name"]).to_string()).collect()
}

pub async fn paging(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    lane.probe("PAGE-2", async |session| {
        let paged = run.lists.get().into_iter().flatten().find(|pages| pages.answers.len() > 1);
        let Some(listing) = paged.map(|pages| pages.listing) else {
            return Outcome::skipped("no list has several pages");
        };
        // A cursor belongs to its connection, and this may be a new one.
        let first = session.ask(listing.method(), json!({})).await;
        let Some(cursor) = first.result().and_then(|page| page.get("nextCursor")).filter(|cursor| !cursor.is_null())
        else {
            return Outcome::skipped("the list gave no cursor again");
        };
        let (once, again) = (
            session.ask(listing.method(), json!({"cursor": cursor})).await,
            session.ask(listing.method(), json!({"cursor": cursor})).await,
        );
        let on = |page: &crate::servers::probe::Answer| {
            page.result().and_then(|page| page[listing.key()].as_array()).map(|items| names(items))
        };
        Outcome::expect(&again, on(&once).is_some() && on(&once) == on(&again), "a cursor sent again", "the same page")
    })
    .await;
    lane.probe("PAGE-3", async |session| match run.served_list() {
        Some(method) => Outcome::expect_code(
            &*session.ask(method, json!({"cursor": MADE_UP})).await,
            -32602,
            &format!("`{method}` with a made-up cursor"),
        ),
        None => Outcome::skipped("no list was served"),
    })
    .await;
    lane.probe("TOOL-7", async |session| {
        let (before, again) = (names(run.items(Listing::Tools)), session.list(Listing::Tools).await);
        let after = names(&again.items);
        if before.len() < 2 || BTreeSet::from_iter(&before) != BTreeSet::from_iter(&after) {
            return Outcome::skipped("there were not two listings of the same several tools");
        }
        Outcome::each([again.last()], "second listing", |_| {
            (before != after).then(|| "a second listing has another order".to_owned())
        })
    })
    .await;
}

pub async fn second_connection(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    if !run.wants("CAP-6") {
        return;
    }
    let as_set = |pages: &Pages| pages.items.iter().map(crate::util::json::canonical).collect::<BTreeSet<_>>();
    let mut earlier: Vec<_> = run
        .lists
        .get()
        .into_iter()
        .flatten()
        .filter(|pages| pages.end == End::Reached)
        .map(|pages| (pages.listing, as_set(pages)))
        .collect();
    // A list may really have changed in between, so a difference has to show twice.
    for is_last_try in [false, true] {
        let mut differs = false;
        lane.run("CAP-6", async |session| {
            let mut outcome = Outcome::skipped("no list was served");
            for (listing, known) in &mut earlier {
                let pages = session.list(*listing).await;
                let is_equal = std::mem::replace(known, as_set(&pages)) == *known;
                differs |= !is_equal;
                let sent = format!("`{}` on another connection", listing.method());
                outcome = outcome.and(Outcome::expect(pages.last(), is_equal || !is_last_try, &sent, "the same items"));
            }
            outcome
        })
        .await;
        if !differs {
            return;
        }
        lane.close().await;
    }
}
