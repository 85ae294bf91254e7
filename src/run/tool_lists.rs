//! The tools that a server listed, as a run stores them.

use crate::record::ToolList;
use crate::servers::ObservedServer;
use crate::util::secrets;

/// One list for each identity.
pub(super) fn of_server(server: &ObservedServer) -> Vec<ToolList> {
    let mut lists = Vec::new();
    for listed in &server.tool_lists {
        let definitions = listed
            .tools
            .iter()
            .map(|tool| secrets::json_without_credentials(tool.definition.as_ref().clone()));
        lists.push(ToolList {
            server_name: server.name.clone(),
            identity: listed.identity.clone(),
            instructions: listed.instructions.clone(),
            tools: definitions.collect(),
        });
    }
    lists
}
