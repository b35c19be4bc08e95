"""The footer and the hooks run beside Codex. When they fail, Codex carries on."""
