//! Answers in nested JSON, with names in camelCase, paged lists and no way to delete.
//!
//! Faults: `create-lost`, `assignment-lost`, `comment-lost`, `close-lost`, `updates-first`, `closes-all`,
//! `status-ignored` and `query-ignored`.

use serde_json::{Value, json};

use crate::{has_fault, refused, said, tool};

const PAGE: u64 = 5;
const AGENTS: [(&str, &str); 2] = [("ag_41", "Mira"), ("ag_42", "Tomas")];

pub fn tools() -> Vec<Value> {
    let text = json!({"type": "string"});
    let priority = json!({"enum": ["low", "normal", "urgent"]});
    let filters = json!({"status": {"enum": ["open", "closed"]}, "priority": priority, "limit": {"type": "integer"}, "cursor": text});
    vec![
        tool("listTickets", "Lists tickets.", &[], filters),
        tool(
            "getTicket",
            "Shows one ticket.",
            &["ticketId"],
            json!({"ticketId": text}),
        ),
        tool(
            "searchTickets",
            "Finds tickets by subject.",
            &["query"],
            json!({"query": text}),
        ),
        tool("listAgents", "Lists the staff.", &[], json!({})),
        tool(
            "getInvoice",
            "Shows an invoice.",
            &["invoiceId"],
            json!({"invoiceId": text}),
        ),
        tool(
            "createTicket",
            "Opens a ticket.",
            &["subject"],
            json!({"subject": text, "body": text, "priority": priority}),
        ),
        tool(
            "updateTicket",
            "Edits a ticket.",
            &["ticketId"],
            json!({"ticketId": text, "subject": text, "priority": priority}),
        ),
        tool(
            "assignTicket",
            "Hands a ticket over.",
            &["ticketId", "agentId"],
            json!({"ticketId": text, "agentId": text}),
        ),
        tool(
            "addComment",
            "Comments on a ticket.",
            &["ticketId", "text"],
            json!({"ticketId": text, "text": text}),
        ),
        tool(
            "closeTicket",
            "Closes a ticket.",
            &["ticketId"],
            json!({"ticketId": text}),
        ),
        tool(
            "reopenTicket",
            "Opens a closed ticket again.",
            &["ticketId"],
            json!({"ticketId": text}),
        ),
        tool(
            "removeAgent",
            "Removes one of the staff.",
            &["agentId"],
            json!({"agentId": text}),
        ),
    ]
}

fn ticket(number: usize, subject: &Value, body: &Value, priority: &Value, status: &str) -> Value {
    json!({
        "id": format!("HD-{}", 100 + number),
        "subject": subject,
        "body": body,
        "priority": priority.as_str().unwrap_or("normal"),
        "status": status,
        "assignee": null,
        "comments": [],
        "createdAt": jiff::Timestamp::now().to_string(),
    })
}

pub fn seed() -> Value {
    json!([
        ticket(0, &json!("Printer jams"), &json!("Third floor"), &json!("low"), "open"),
        ticket(
            1,
            &json!("Cannot sign in"),
            &json!("Since the update"),
            &json!("urgent"),
            "closed"
        ),
    ])
}

pub fn answer(state: &mut Value, name: &str, arguments: &Value) -> Value {
    let tickets = state.as_array_mut().unwrap();
    match name {
        "listTickets" => list(tickets, arguments),
        "searchTickets" => {
            let query = arguments["query"].as_str().unwrap_or_default();
            let is_hit = |ticket: &&Value| has_fault("query-ignored") || ticket["subject"].to_string().contains(query);
            said(json!({"query": query, "hits": tickets.iter().filter(is_hit).map(brief).collect::<Value>()}))
        }
        "listAgents" => said(
            json!({"process": std::process::id(), "agents": AGENTS.map(|(id, name)| json!({"id": id, "name": name}))}),
        ),
        "getInvoice" => refused("There is no such invoice"),
        "removeAgent" => said(json!({"removed": arguments["agentId"]})),
        "createTicket" => {
            let new = ticket(
                tickets.len(),
                &arguments["subject"],
                &arguments["body"],
                &arguments["priority"],
                "open",
            );
            tickets.push(if has_fault("create-lost") {
                json!({})
            } else {
                new.clone()
            });
            said(json!({"data": {"ticket": new}}))
        }
        _ => match tickets.iter().position(|ticket| ticket["id"] == arguments["ticketId"]) {
            Some(position) => act_on(tickets, position, name, arguments),
            None => refused(format!("There is no ticket {}", arguments["ticketId"])),
        },
    }
}

fn brief(ticket: &Value) -> Value {
    ["id", "subject", "status", "priority"]
        .into_iter()
        .map(|key| (key, ticket[key].clone()))
        .collect()
}

fn list(tickets: &[Value], arguments: &Value) -> Value {
    let passes = |ticket: &Value, key: &str| arguments[key].is_null() || arguments[key] == ticket[key];
    let is_wanted =
        |ticket: &&Value| passes(ticket, "priority") && (passes(ticket, "status") || has_fault("status-ignored"));
    let wanted: Vec<Value> = tickets.iter().filter(is_wanted).map(brief).collect();
    let start = arguments["cursor"]
        .as_str()
        .and_then(|cursor| cursor.parse().ok())
        .unwrap_or(0);
    let size = arguments["limit"].as_u64().unwrap_or(PAGE) as usize;
    let items: Vec<&Value> = wanted.iter().skip(start).take(size).collect();
    let next = (start + size < wanted.len()).then(|| (start + size).to_string());
    said(json!({"data": {"items": items}, "total": wanted.len(), "nextCursor": next}))
}

fn act_on(tickets: &mut [Value], position: usize, name: &str, arguments: &Value) -> Value {
    match name {
        "getTicket" => return said(json!({"data": {"ticket": tickets[position]}})),
        "updateTicket" => {
            let position = if has_fault("updates-first") { 0 } else { position };
            for key in ["subject", "priority"]
                .into_iter()
                .filter(|key| !arguments[key].is_null())
            {
                tickets[position][key] = arguments[key].clone();
            }
        }
        "assignTicket" => match AGENTS.iter().find(|(id, _)| arguments["agentId"] == *id) {
            None => return refused(format!("There is no agent {}", arguments["agentId"])),
            Some(_) if has_fault("assignment-lost") => {}
            Some((id, _)) => tickets[position]["assignee"] = json!(id),
        },
        "addComment" if has_fault("comment-lost") => {}
        "addComment" => tickets[position]["comments"]
            .as_array_mut()
            .unwrap()
            .push(json!({"text": arguments["text"]})),
        "closeTicket" if has_fault("close-lost") => {}
        "closeTicket" if has_fault("closes-all") => {
            tickets.iter_mut().for_each(|ticket| ticket["status"] = "closed".into())
        }
        "closeTicket" => tickets[position]["status"] = "closed".into(),
        _ if tickets[position]["status"] == "open" => return refused("The ticket is not closed"),
        _ => tickets[position]["status"] = "open".into(),
    }
    said(json!({"ok": true, "ticketId": arguments["ticketId"]}))
}
