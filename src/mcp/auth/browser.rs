//! Sends the user to the authorization server, and catches the redirect back.

use std::time::Duration;

use axum::extract::RawQuery;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::util::{net, text};

const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Callback {
    listener: TcpListener,
    pub uri: String,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self, String> {
        let cannot = |error| format!("cannot listen for the browser's return: {error}");
        let listener = TcpListener::bind(("127.0.0.1", port.unwrap_or(0))).await.map_err(cannot)?;
        Ok(Self { uri: format!("http://{}/callback", listener.local_addr().map_err(cannot)?), listener })
    }

    /// Opens `page`, and returns the address that the browser comes back with.
    pub async fn visit(self, page: &str) -> Result<String, String> {
        // The server chose this address, and a browser opens more than web pages.
        let page =
            net::parse_url(page).map_err(|why| format!("the authorization endpoint is not a web address: {why}"))?;
        let state_in = |query: &str| {
            form_urlencoded::parse(query.as_bytes())
                .find(|(name, _)| name == "state")
                .map(|(_, state)| state.into_owned())
        };
        let state = state_in(page.query().unwrap_or_default());
        let (report, mut returns) = tokio::sync::mpsc::channel(1);
        let catch = async move |RawQuery(query): RawQuery| match query.filter(|query| state_in(query) == state) {
            Some(query) if report.try_send(query.clone()).is_ok() => "mcp-t has your answer. You can close this page.",
            _ => "This is not the login that mcp-t is waiting for.",
        };
        let _serving = AbortOnDropHandle::new(tokio::spawn(
            axum::serve(self.listener, axum::Router::new().route("/callback", axum::routing::get(catch))).into_future(),
        ));
        anstream::eprintln!("To log in, open this address:\n  {page}");
        crate::mcp::open_in_browser(page.as_str()).await;
        let query = tokio::time::timeout(LONGEST_WAIT, returns.recv()).await.ok().flatten();
        let query =
            query.ok_or_else(|| format!("the browser did not come back within {}", text::duration(LONGEST_WAIT)))?;
        // Time for the page to reach the browser.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(format!("{}?{query}", self.uri))
    }
}
