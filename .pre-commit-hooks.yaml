- id: ctxleft-budget
  name: Codex's fixed cost is within budget
  description: Probes each directory that has an AGENTS.md. Needs codex on PATH.
  entry: ctxleft probe --project-only --each-directory
  args: [--budget, "20000"]
  language: python
  files: (^|/)(AGENTS(\.override)?\.md$|\.codex/|\.agents/)
  pass_filenames: false
