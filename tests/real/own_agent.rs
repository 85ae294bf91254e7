//! The official clients use the address that an agent of the user's own is given.

use serde_json::json;

use crate::support::*;
use crate::{installed, npm, python};

#[test]
fn the_official_clients_reach_a_server_through_the_relay() {
    let clients = [
        format!("{} {ROOT}/tests/real/servers/sdk_client.py", python("python")),
        format!("{} {}", installed("tools/bin/node"), installed("npm/sdk_client.mts")),
    ];
    in_parallel(clients, |client| {
        let server = json!([installed("tools/bin/node"), npm("mcp-server-everything")]);
        let project = Project::empty().server(&format!("command: {server}"));
        let got = project.path("got.json");
        let script = format!(
            r#"read -r turn
            url=${{turn##*\"url\":\"}}
            {client} "${{url%%\"*}}" > {} || exit
            echo '{{"answer": "Done."}}'"#,
            got.display()
        );
        project.write("agent.sh", script);
        project.case("steps: [{say: Hi}], expect_tools: {called: [get-sum, get-structured-content]}");
        project.run("--agent 'command:sh agent.sh'").passed();

        let got = project.read_json("got.json");
        assert_has(&got["sum"].to_string(), "is 5");
        assert!(got["weather"]["temperature"].is_number(), "{got}");
    });
}
