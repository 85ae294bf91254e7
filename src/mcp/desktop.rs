//! Opens a page in the user's browser, and leaves that browser running.
//!
//! We end our descendants when we exit, and Ctrl-C ends our process group. So a short-lived copy of mcp-t, in a
//! group of its own, starts the browser, which is no longer our descendant once that copy has gone.

use std::process::ExitCode;

/// The first argument of that copy. The second is the page.
const HELPER: &str = "--open-in-browser";

/// Does the helper's job, if this process was started as one.
pub fn run_browser_helper() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != HELPER {
        return None;
    }
    let page = crate::util::net::parse_url(arguments.next()?.to_str()?).ok()?;
    Some(if webbrowser::open(page.as_str()).is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Callers print the address too, so a machine without a browser loses nothing.
#[cfg(unix)]
pub async fn open_in_browser(page: &str) {
    use std::process::Stdio;

    /// The helper stays for as long as a text browser does.
    const LONGEST_START: std::time::Duration = std::time::Duration::from_secs(5);

    let Some(program) = crate::process::own_program() else {
        return;
    };
    let mut helper = tokio::process::Command::new(program);
    helper.args([HELPER, page]).process_group(0);
    helper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(target_os = "linux")]
    let _not_adopting = NotAdopting::begin();
    let _ = tokio::time::timeout(LONGEST_START, helper.status()).await;
}

/// Windows has the shell start the browser, so it is never our child.
#[cfg(not(unix))]
pub async fn open_in_browser(page: &str) {
    let page = page.to_owned();
    let _ = tokio::task::spawn_blocking(move || webbrowser::open(&page)).await;
}

/// While this lives, a descendant whose parent exits goes to the system and not to us.
#[cfg(target_os = "linux")]
struct NotAdopting {
    was_adopting: bool,
}

#[cfg(target_os = "linux")]
impl NotAdopting {
    fn begin() -> Self {
        let was_adopting = nix::sys::prctl::get_child_subreaper().unwrap_or(false);
        let _ = nix::sys::prctl::set_child_subreaper(false);
        Self { was_adopting }
    }
}

#[cfg(target_os = "linux")]
impl Drop for NotAdopting {
    fn drop(&mut self) {
        if self.was_adopting {
            let _ = nix::sys::prctl::set_child_subreaper(true);
        }
    }
}
