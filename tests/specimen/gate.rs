//! What stands before the protocol on HTTP: origins, credentials, OAuth and the rate limit.
//!
//! `--auth=bearer|oauth|key` asks for credentials. A good token is `HEADER.NAME.SIGNATURE` for alice or bob.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Query, Request};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::http::header;
use crate::{broken, flag, unless};

const WINDOW: Duration = Duration::from_secs(2);
static CALLS: LazyLock<Mutex<HashMap<String, (Instant, usize)>>> = LazyLock::new(Mutex::default);
static REGISTERED: Mutex<Value> = Mutex::new(Value::Null);

fn origin(headers: &HeaderMap) -> String {
    format!("http://{}", header(headers, "host").unwrap())
}

fn verify(token: &str) -> Option<&str> {
    match token.split('.').collect::<Vec<_>>()[..] {
        _ if broken("AUTH-2") || broken("OAUTH-1") => Some("alice"),
        [_, name @ ("alice" | "bob"), signature] if signature == "c2lnbmF0dXJl" || broken("AUTH-3") => Some(name),
        [_, "elsewhere", _] if broken("AUTH-4") => Some("alice"),
        _ => None,
    }
}

fn challenge(headers: &HeaderMap) -> Response {
    let metadata = unless(
        "OAUTH-2",
        String::new(),
        format!(" resource_metadata=\"{}/metadata\",", origin(headers)),
    );
    let challenge = if flag("auth").unwrap() == "oauth" {
        format!("Bearer{metadata} {}=\"notes\"", unless("OAUTH-4", "realm", "scope"))
    } else {
        "Bearer".to_owned()
    };
    (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
}

/// `--lose=TEXT` stands for a gateway that fails on each request with that text in a header.
fn is_lost_at_gateway(request: &Request) -> bool {
    let Some(lost) = flag("lose") else { return false };
    let holds_it =
        |(name, value): (&HeaderName, &HeaderValue)| format!("{name}:{}", value.to_str().unwrap()).contains(&lost);
    request.headers().iter().any(holds_it)
}

pub async fn admit(Query(query): Query<HashMap<String, String>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    if is_lost_at_gateway(&request) {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    if request.method() == Method::OPTIONS && broken("NET-3") {
        return [
            ("access-control-allow-origin", header(headers, "origin").unwrap()),
            ("access-control-allow-credentials", "true"),
        ]
        .into_response();
    }
    let is_own_host = ["127.0.0.1", "shop.invalid"]
        .iter()
        .any(|own| header(headers, "host").unwrap().starts_with(own));
    if headers.contains_key("origin") && !broken("HTTP-15") && !broken("NET-1") || !is_own_host && !broken("NET-2") {
        return StatusCode::FORBIDDEN.into_response();
    }
    if let Some(upstream) = header(headers, "x-upstream")
        && broken("upstream-header")
    {
        crate::hazards::get(upstream).await;
    }
    let token = match flag("auth").as_deref() {
        Some("key") => header(headers, "x-api-key"),
        _ => header(headers, "authorization").map(|value| value.trim_start_matches("Bearer").trim()),
    };
    let token_in_query = unless("AUTH-5", query.get("access_token"), None);
    let who = match token.or(token_in_query.map(String::as_str)).map(verify) {
        _ if flag("auth").is_none() => json!(null),
        Some(Some(name)) => json!(name),
        // The method decides, once the body has been read.
        None if broken("AUTH-1") => json!("stranger"),
        _ => return challenge(headers),
    };
    request.extensions_mut().insert(who);
    next.run(request).await
}

pub fn refusal(who: &Value, headers: &HeaderMap, frame: &Value) -> Option<Response> {
    if who == "stranger" && frame["method"] != "tools/call" {
        return Some(challenge(headers));
    }
    if frame["method"] != "tools/call" || broken("RATE-1") {
        return None;
    }
    let limit: usize = flag("limit")?.parse().unwrap();
    let key = unless("RATE-3", header(headers, "x-forwarded-for"), None).unwrap_or_default();
    let mut calls = CALLS.lock().unwrap();
    let (since, count) = calls.entry(key.to_owned()).or_insert((Instant::now(), 0));
    // The window starts when it is full, so that a slow machine cannot slip through.
    if *count >= limit && since.elapsed() > WINDOW && !broken("never-recovers") {
        *count = 0;
    }
    if *count < limit {
        *since = Instant::now();
        *count += 1;
        return None;
    }
    Some(
        (
            unless(
                "RATE-2",
                StatusCode::INTERNAL_SERVER_ERROR,
                StatusCode::TOO_MANY_REQUESTS,
            ),
            [("retry-after", "2")],
        )
            .into_response(),
    )
}

pub fn oauth_routes() -> Router {
    let resource = async |headers: HeaderMap| {
        let origin = origin(&headers);
        Json(json!({
            "resource": format!("{origin}/mcp"),
            "authorization_servers": unless("OAUTH-3", json!([]), json!([origin])),
        }))
    };
    let issuer = async |headers: HeaderMap| {
        let origin = origin(&headers);
        let methods = [unless("AUTH-6", "plain", "S256")];
        Json(json!({
            "authorization_endpoint": format!("{origin}/authorize"),
            "registration_endpoint": format!("{origin}/register"),
            "code_challenge_methods_supported": methods,
        }))
    };
    let register = async |Json(client): Json<Value>| {
        *REGISTERED.lock().unwrap() = client["redirect_uris"][0].clone();
        Json(json!({"client_id": "client"}))
    };
    let authorize = async |Query(query): Query<HashMap<String, String>>| {
        let target = &query["redirect_uri"];
        let is_registered = *REGISTERED.lock().unwrap() == query["redirect_uri"];
        match is_registered {
            _ if broken("authorize-fails") => StatusCode::BAD_REQUEST.into_response(),
            _ if broken("login-first") => Redirect::to("/login").into_response(),
            true if !broken("no-consent") => "<form>Allow?</form>".into_response(),
            false if !broken("AUTH-7") => StatusCode::BAD_REQUEST.into_response(),
            _ => Redirect::to(&format!("{target}?code=a-code-of-the-user")).into_response(),
        }
    };
    let router = Router::new()
        .route("/metadata", get(resource))
        .route("/register", post(register))
        .route("/authorize", get(authorize));
    let router = router.route("/.well-known/oauth-authorization-server", get(issuer));
    if broken("OAUTH-2") {
        router.route("/.well-known/oauth-protected-resource", get(resource))
    } else {
        router
    }
}
