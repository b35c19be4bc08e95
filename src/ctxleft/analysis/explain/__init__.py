"""Why a session is so full: its stays in the window, what came back, and the calls behind it."""
