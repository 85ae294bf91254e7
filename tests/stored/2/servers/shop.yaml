format_version: 1
name: shop
command: [mcp-t, demo-server]
