"""sim mcp."""
