//! Sends the user to the authorization server, and catches the redirect back.

use std::time::Duration;

use axum::extract::RawQuery;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::error::LoginError;
use crate::mcp::desktop::open_in_browser;
use crate::util::net;

const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Callback {
    listener: TcpListener,
    pub uri: String,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self, LoginError> {
        let listener = TcpListener::bind(("127.0.0.1", port.unwrap_or(0)))
            .await
            .map_err(LoginError::Listen)?;
        let address = listener.local_addr().map_err(LoginError::Listen)?;
        Ok(Self {
            uri: format!("http://{address}/callback"),
            listener,
        })
    }

    /// Opens `page`, and returns the address that the browser comes back with.
    pub async fn open_and_wait(self, page: &str) -> Result<String, LoginError> {
        // The server chose this address, and a browser opens more than web pages.
        let page = net::parse_url(page).map_err(LoginError::NotAWebAddress)?;
        let state = state_in(page.query().unwrap_or_default());
        let (report, mut returns) = tokio::sync::mpsc::channel(1);
        let catch = async move |RawQuery(query): RawQuery| {
            if let Some(query) = query
                && state_in(&query) == state
                && report.try_send(query).is_ok()
            {
                return "mcp-t has your answer. You can close this page.";
            }
            "This is not the login that mcp-t is waiting for."
        };
        let router = axum::Router::new().route("/callback", axum::routing::get(catch));
        let _serving = AbortOnDropHandle::new(tokio::spawn(axum::serve(self.listener, router).into_future()));

        anstream::eprintln!("To log in, open this address:\n  {page}");
        open_in_browser(page.as_str()).await;
        let Ok(Some(query)) = tokio::time::timeout(LONGEST_WAIT, returns.recv()).await else {
            return Err(LoginError::NoReturn(LONGEST_WAIT));
        };
        // Time for the page to reach the browser.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(format!("{}?{query}", self.uri))
    }
}

fn state_in(query: &str) -> Option<String> {
    let (_, state) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "state")?;
    Some(state.into_owned())
}
