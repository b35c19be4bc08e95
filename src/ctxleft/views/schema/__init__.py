"""JSON Schema and TypeScript for what ctxleft prints, generated from its records."""
