"""The real Codex CLI in a scratch home and project, talking only to a scripted backend."""

import base64
import json
import os
import subprocess
from pathlib import Path

import tomlkit

from support.tools import require_program

TIMEOUT_SECONDS = 120
PATIENT = {"PYTHONPATH": str(Path(__file__).with_name("patience"))}

# Nothing else is inherited: a developer's key, proxy or base URL must not reach Codex.
INHERITED_VARIABLES = ("PATH", "LANG", "SYSTEMROOT", "COMSPEC", "PATHEXT")


class Codex:
    """Starts out with the built-in provider, a dummy key and the default model.

    `env` and `project` are also the environment and directory to run ctxleft in.
    """

    def __init__(self, binary, backend, root):
        self.binary = binary
        self.backend = backend
        self.home = root / "home"
        self.codex_home = self.home / ".codex"
        self.config_path = self.codex_home / "config.toml"
        self.project = root / "project"
        # Codex sets up no helper programs in a home that lies inside its temporary directory.
        temporary = root / "tmp"
        for directory in (self.codex_home, self.project, temporary):
            directory.mkdir(parents=True)
        self.env = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        self.env |= {
            "PATH": f"{binary.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "CODEX_HOME": str(self.codex_home),
            "CTXLEFT_HOME": str(root / "ctxleft"),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        }
        git = require_program("git")
        subprocess.run([git, "init", "--quiet"], cwd=self.project, env=self.env, check=True)
        (self.codex_home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy"}))
        self.config_path.touch()
        self.configure(
            check_for_update_on_startup=False,
            openai_base_url=backend.base_url,
            chatgpt_base_url=f"{backend.origin}/backend-api/",
            analytics={"enabled": False},
            projects={str(self.project): {"trust_level": "trusted"}},
        )

    def configure(self, **settings):
        """Merge settings into config.toml. A dict is a table."""
        config = tomlkit.parse(self.config_path.read_text(encoding="utf-8")).unwrap()
        self.config_path.write_text(tomlkit.dumps(_merged(config, settings)), encoding="utf-8")

    def use_custom_provider(self):
        """A custom provider gets plain HTTP, no web tool, and local compaction."""
        provider = {"name": "Local", "base_url": self.backend.base_url, "wire_api": "responses"}
        self.configure(model_provider="local", model_providers={"local": provider})

    def log_in_with_chatgpt(self, account="account"):
        """The login is made up, and is never due for renewal."""
        claims = {"https://api.openai.com/auth": {"chatgpt_account_id": account}}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        tokens = {"id_token": f"e30.{payload}.x", "access_token": "a", "refresh_token": "r"}
        tokens["account_id"] = account
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}
        (self.codex_home / "auth.json").write_text(json.dumps(login))

    def run(self, *arguments, cwd=None, check=True):
        result = subprocess.run(
            [self.binary, *arguments],
            cwd=cwd or self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def exec(self, prompt, *replies, options=(), **run_options):
        """Take one turn in a new thread, which must use up `replies`."""
        return self._take_turn([*options, prompt], replies, run_options)

    def resume(self, prompt, *replies, options=(), **run_options):
        """Take one more turn in the newest thread."""
        return self._take_turn([*options, "resume", "--last", prompt], replies, run_options)

    def rollouts(self):
        """The session files written so far, oldest first."""
        return sorted(self.codex_home.glob("sessions/**/rollout-*"))

    def _take_turn(self, arguments, replies, run_options):
        self.backend.script(*replies)
        result = self.run("exec", *arguments, **run_options)
        assert not self.backend.unused_replies, f"Codex stopped early:\n{result.stderr}"
        return result


def _merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
