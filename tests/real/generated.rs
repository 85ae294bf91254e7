//! `generate`, then `run`, on servers that others wrote.

use crate::checks::project;

#[test]
fn cases_from_the_schemas_pass_on_healthy_servers() {
    for name in [
        "everything",
        "everything-http",
        "filesystem",
        "memory",
        "time",
        "git",
        "mxcp",
        "ts",
        "mcp-http",
        "fastmcp-http",
    ] {
        let project = project(name);
        project.mcp_t("generate fx --id s --no-model").passed();
        let ran = project.run("").passed();
        println!("{name}: {}", ran.json["summary"]);
        assert!(ran.json["summary"]["passed"].as_u64() > Some(2), "{name}");
        assert!(project.mcp_t("coverage s --json").json["summary"]["tools"]["covered"].as_u64() > Some(0));
    }
}
