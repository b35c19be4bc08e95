import pytest

from ctxleft.codex.labels.commands import command_label


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("gh pr diff 39", "gh pr diff 39"),
        ("sed -n '1,200p' /shop/src/cart.py", "sed src/cart.py"),
        ("cd api && CI=1 /usr/bin/make test 2>&1 | tail -5", "make test"),
        ("curl https://me:pw@example.com:8443/a/b?q=1#top", "curl https://example.com:8443"),
        ("python - <<'EOF'\nprint(1)\nEOF", "python"),
        ("tmp=$(mktemp -d) && git clone repo", "git clone"),
        ("cd $(dirname $(pwd))/sub && make", "make"),
        ("cd `git rev-parse --show-toplevel`; make", "make"),
        ("cd api  # the service\nmake test", "make test"),
        ("git add \\\n  a.py", "git add"),
        ("find src -exec sh -c 'wc \"$1\"' _ {} \\;", "find src"),
        (
            "cat $(go env GOMODCACHE)/git@v5/remote.go app/[id]/page.tsx",
            "cat ~/go/pkg/mod/git@v5/remote.go app/[id]/page.tsx",
        ),
        ("", "shell command"),
    ],
)
def test_a_label_is_the_program_and_its_plain_operands(command, label):
    assert command_label(command, "/shop") == label


@pytest.mark.parametrize("in_shell", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "mysql -p hunter2 shop",
        "mysql -phunter2",
        "deploy --password=hunter2",
        "deploy --password \\\n hunter2",
        "deploy --token 'a hunter2'",
        "PASS=hunter2 deploy",
        "PASS=$(echo a)hunter2 deploy",
        "PASS=(a hunter2); deploy",
        "env PASS=hunter2 deploy",
        "export PASS=hunter2; deploy",
        "make deploy PASS=hunter2",
        "echo hunter2 | docker login --password-stdin",
        "echo $(pwd) hunter2",
        "echo ';' hunter2",
        "echo \\; hunter2",
        "deploy <<< hunter2",
        "cat <<EOF\nhunter2\nEOF",
        "curl -H 'Authorization: Bearer hunter2' example.com",
        "curl https://example.com/?key=hunter2",
        "curl https://example.com?mail=a@hunter2",
        "git clone https://hunter2@example.com/a.git",
        "psql postgres://bob:hunter2/x@db/shop",
        "psql postgres://bob:hunter2#x@db/shop",
        "scp bob:hunter2@host:file .",
        "sqlplus bob/hunter2@db.local",
        "redis-cli AUTH hunter2",
        "htpasswd -b users bob hunter2",
        "aws configure set aws_secret_access_key hunter2",
        "deploy ghp_hunter2",
        "curl https://example.com/hooks/hunter2AAAABBBBCCCCDDDD",
        "deploy 'hunter2" + " x" * 5_000,
    ],
    ids=lambda command: command[:50],
)
def test_a_label_holds_no_secret(command, in_shell):
    assert "hunter2" not in command_label(["bash", "-lc", command] if in_shell else command)


@pytest.mark.parametrize("unit", ["a", "$(", "'", " ", "a://", "@", "\\", "a./", "."])
def test_a_vast_command_has_a_short_label(unit):
    for command in (
        unit * 500_000,
        ["cat", "$a/" + unit * 500_000],
        ["cat", "a://b/" + unit * 500_000],
    ):
        assert len(command_label(command)) < 300


def test_a_windows_path_keeps_its_backslashes():
    command = r"Get-Content C:\shop\src\main.py"
    assert command_label(command, r"C:\shop") == r"Get-Content src\main.py"
