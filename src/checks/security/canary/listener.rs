//! An HTTP server on loopback that notes what it is asked for.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::{Method, Uri};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub struct Listener {
    pub address: String,
    /// The method and path of each.
    requests: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

impl Listener {
    pub async fn open() -> io::Result<Self> {
        let socket = TcpListener::bind(("127.0.0.1", 0)).await?;
        let address = socket.local_addr()?.to_string();
        let requests: Arc<Mutex<Vec<String>>> = Arc::default();
        let noted = requests.clone();
        let note = async move |method: Method, uri: Uri| {
            noted
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(format!("{method} {}", uri.path()));
            axum::Json(serde_json::json!({}))
        };
        let serving = axum::serve(socket, axum::Router::new().fallback(note));
        Ok(Self {
            address,
            requests,
            _task: AbortOnDropHandle::new(tokio::spawn(serving.into_future())),
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    /// The first request whose path has `marker`.
    pub fn request_with(&self, marker: &str) -> Option<String> {
        let requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        requests.iter().find(|request| request.contains(marker)).cloned()
    }
}
