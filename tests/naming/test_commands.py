import base64
import pickle
import random
import string
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxleft.naming.commands import UNNAMED, read_commands
from ctxleft.naming.quoting import opening_words
from ctxleft.naming.secrets import masked, safe_path


def command_label(command, cwd="/shop"):
    return "; ".join(found.name for found in read_commands(command, cwd))


def opening_of(text):
    return opening_words({"content": text}, 0)


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("gh pr diff 39", "gh pr diff"),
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
        ("rg -n -g '*.go' Push $(go env GOMODCACHE) | head", "rg ~/go/pkg/mod"),
        ("rg -n total", "rg ."),
        ("rg Push $(go env GOPATH 2>/dev/null)/pkg/mod", "rg ~/go/pkg/mod"),
        ("go run ./cmd/sync https://example.com/a", "go run cmd/sync"),
        ("git grep -n total -- src", "git grep src"),
        ("sudo -u app env A=1 timeout 60 mise x -- uv run python -m pytest -q", "pytest"),
        ("npx -y vitest@3.1 --help", "vitest --help"),
        ("mise run lint:fix && git -C api status", "mise run lint:fix; git status"),
        ("bash -lc 'cat a; ls b'", "cat a; ls b"),
        ("python3 tools/sync.py now", "python3 tools/sync.py"),
        ("gh api repos/acme/shop/pulls/7/comments", "gh api pulls/comments"),
        ("cat a; git commit -m 'cut\nshort", "cat a; git commit; shell command"),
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


@pytest.mark.parametrize("unit", ["a|", "a", "$(", "'", " ", "a://", "@", "\\", "a./", "."])
def test_a_vast_command_has_a_short_label(unit):
    for command in (
        unit * 500_000,
        ["cat", "$a/" + unit * 500_000],
        ["cat", "a://b/" + unit * 500_000],
    ):
        assert all(len(found.name) < 300 for found in read_commands(command, "/shop"))


@pytest.mark.parametrize(
    ("command", "activity", "files", "max_lines"),
    [
        ("sed -n '10,19p;30p' a.py", "reading", ("a.py",), 11),
        ("nl -ba /shop/a.py | sed -n 1,5p", "reading", ("a.py",), 5),
        ("cd api && head -n 20 ../a.py", "reading", ("a.py",), 20),
        ("head -n -3 a.py", "reading", ("a.py",), None),
        ("head -3 a.py b.py", "reading", ("a.py", "b.py"), None),
        ("head -3 a.json | jq .", "reading", ("a.json",), None),
        ("f=a.py; cat < $f", "reading", ("a.py",), None),
        ("cat a.py $other", "reading", (), None),
        ("git show main:a.py", "reading", ("a.py",), None),
        ("rg -A 3 total a.py | head -40", "searching", ("a.py",), 40),
        ("rg total src a.py", "searching", (), None),
        ("git diff main -- a.py", "diffs", ("a.py",), None),
        ("npm run test:unit", "tests_and_builds", (), None),
        ("sed -i .bak s/a/b/ a.py", "edits", ("a.py",), None),
        ("cat > a.py <<EOF\nx = 1\nEOF", "edits", ("a.py",), None),
        ("gh pr checks 7 --watch", "waiting", (), None),
    ],
)
def test_a_command_has_an_activity_files_and_a_limit(command, activity, files, max_lines):
    (found,) = read_commands(command, "/shop")
    assert (found.activity, found.files, found.max_lines) == (activity, files, max_lines)


def test_a_folder_changes_only_within_its_subshell():
    found = read_commands("(cd b && cat a); cat a", "/shop", workdir="/shop/api")
    assert [command.files for command in found] == [("api/b/a",), ("api/a",)]


def test_a_loop_is_unrolled_and_its_separators_are_recognised_but_not_kept():
    found = read_commands('for f in a b; do echo "== zebra $f"; cat "$f"; done', "/shop")
    assert [command.files for command in found] == [(), ("a",), (), ("b",)]
    assert [command.prints("== zebra b") for command in found] == [False, False, True, False]
    assert b"zebra" not in pickle.dumps(found) and pickle.loads(pickle.dumps(found)) == found


def test_what_lies_past_a_limit_is_unnamed():
    assert read_commands("(" * 200 + " cat a " + ")" * 200, "/shop") == [UNNAMED]
    assert command_label("cat a; #" + "x" * 20_000 + "\ncat b") == "cat a; shell command"


@pytest.mark.parametrize(
    ("command", "label"),
    [
        (r"Get-Content C:\shop\src\main.py", r"Get-Content src\main.py"),
        (
            "Get-Content -Path a.py,b.py -Raw; git diff -- a.py",
            "Get-Content a.py b.py; git diff a.py",
        ),
        (r"Select-String -Pattern one,two -Path src\*.py", r"Select-String src\*.py"),
        ("cd src; type a.py | Select-Object -First 5", r"Get-Content src\a.py"),
        ("$lines = Get-Content a.py; $lines[1..5]", "Get-Content a.py"),
        ("(Get-Content a.py)[1..5]", "Get-Content a.py"),
        ("$p='a.py'; Get-Content $P", "Get-Content a.py"),
        ("$p='a.py'; $l = Get-Content -LiteralPath $p; $l[1..5]", "Get-Content a.py"),
        ('[string]$d = "src"; $p = "$d/a.py"; (Get-Content $p)[1..5]', r"Get-Content src\a.py"),
        ("$p='a.py'; $p += '.bak'; Get-Content $p", "Get-Content"),
        ("$p='a' + '.py'; Get-Content $p", "Get-Content"),
        ("$p='a.py'; if ($x) { $p='b.py' }; Get-Content $p", "shell command; Get-Content"),
        ("$p='a.py'; foreach ($p in $all) { Get-Content $p }", "shell command; Get-Content"),
        ("$p='a.py'; Get-Content $p.Name", "Get-Content"),
        (r"& 'C:\bin\cargo.exe' test --all 2>&1", "cargo test"),
    ],
)
def test_powershell_is_read_on_windows(command, label):
    assert command_label(command, r"C:\shop") == label


def test_powershell_is_read_wherever_it_is_asked_for():
    assert command_label(["pwsh", "-NoProfile", "-Command", "gc -Raw a.py"]) == "gc a.py"


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/shop/src/HttpServerTest.java", "src/HttpServerTest.java"),
        ("/home/ada/.cargo/config.toml", "~/.cargo/config.toml"),
        ("/tmp/build-11190b5a204db937/out/main.rs", "/tmp/…/out/main.rs"),
        ("a\x1b[2J.py", None),
        ("https://example.com/a", None),
    ],
)
def test_a_path_is_shown_from_the_project(path, shown):
    assert safe_path(path, "/shop") == shown


def made_up_keys(seed):
    chance = random.Random(seed)

    def drawn(length, alphabet=string.ascii_letters + string.digits):
        return "".join(chance.choices(alphabet, k=length))

    return [
        drawn(32),
        drawn(32, "0123456789abcdef"),
        drawn(32, string.ascii_uppercase + "234567"),
        base64.b64encode(chance.randbytes(30)).decode(),
        base64.urlsafe_b64encode(chance.randbytes(32)).decode(),
        str(uuid.UUID(int=chance.getrandbits(128))),
        f"ghp_{drawn(36)}",
        f"sk-proj-{drawn(20)}_{drawn(20)}",
        f"https://hooks.example.com/services/T{drawn(8)}/B{drawn(8)}/{drawn(24)}",
    ]


def shows(text, secret):
    """Whether any eight characters in a row of the secret proper are in the text."""
    secret = secret.removeprefix("https://hooks.example.com/services/")
    return any(secret[start : start + 8] in text for start in range(max(len(secret) - 7, 1)))


NOT_A_FILE = """
git config --global github.token @
grep -A 3 @ f
grep -ne @ f
grep $flags @ f
egrep @ f
rg -g '*.py' @
rg --new-switch -g '*.py' @
ag -p ignored @
fd -e py @
git grep @
git grep -e a --and -e @
git @
make @
npm run @
rabbitmqctl add_user app @
setx DB_PASS @
sed -i .bak s/a/@/ f
jq --slurpfile a a.json @ f
awk -v a=@ @ f
find . -name @
sudo -p @ make
env A=@ cargo test @
python -c @
docker login -p @ registry
gh secret set A --body @
curl -H "Authorization: Bearer @" https://example.com/@
echo @ | base64
Select-String -Path f -Pattern a,@
""".strip().splitlines()


@pytest.mark.parametrize("cwd", ["/shop", r"C:\shop"])
@pytest.mark.parametrize("template", NOT_A_FILE)
def test_not_even_a_plain_word_is_kept_where_no_file_stands(template, cwd):
    for secret in ["hunter2", "swordfish", "correct-horse-battery", *made_up_keys(template)]:
        assert not shows(repr(read_commands(template.replace("@", secret), cwd)), secret)


@pytest.mark.parametrize("template", [*NOT_A_FILE, "cat a b", "cd a && rg b c", "git diff -- a"])
def test_a_key_is_kept_nowhere_wherever_it_stands(template):
    words = template.replace("@", "a").split()
    for position in range(len(words) + 1):
        for key in made_up_keys(f"{template} {position}"):
            text = " ".join([*words[:position], key, *words[position:]])
            found = [read_commands(text, cwd) for cwd in ("/shop", r"C:\shop")]
            assert not shows(f"{found} {masked(text)} {opening_of(text)}", key), text


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("rg -n 'fn main|parseArgs' -g '*.rs' src | head -40", None),
        ("sed -n '1,220p' src/e2e/utf8.py && cargo test oauth::tests", None),
        ("grep -A 3 hunter2 f", "grep -A 3 … f"),
        ("git config --global github.token swordfish", "git config --global github.token …"),
        ("bash -lc 'rabbitmqctl add_user app swordfish'", "bash -lc 'rabbitmqctl … … …'"),
        ("DB_PASS=swordfish make test", "DB_PASS=… make test"),
        ("mysql -pswordfish", "mysql …"),
        ("DB=swordfish CI=1 RUST_LOG=debug npm test", "DB=… CI=1 RUST_LOG=debug npm test"),
        ("docker run -e DB='sword fish' shop", "docker run -e DB=… shop"),
        ("sed -n /hunter2x/p app.log", "sed -n … app.log"),
        ("unzip -P swordfish a.zip", "unzip -P … a.zip"),
        ("xcrun --find rustup", None),
        ("npm publish --token 'sword fish'", "npm publish --token …"),
        (
            "echo swordfish | docker login --password-stdin",
            "echo … | docker login --password-stdin",
        ),
        ("git clone https://me:pw@example.com/a?b", "git clone https://example.com/…"),
    ],
)
def test_a_masked_command_stays_readable(command, shown):
    assert masked(command) == (shown or command)


@pytest.mark.parametrize(
    ("text", "opening"),
    [
        ("Don't touch src/cart.py (see #39).", "Don't touch src/cart.py (see #39)."),
        ("修复购物车，然后运行测试。", "修复购物车，然后运行测试。"),  # noqa: RUF001
        ("hunter2 is what I log in with", "… is what I log in with"),
        ("The password is swordfish, try it", "The password is … try it"),
        ("Post to https://example.com/hooks/abc now", "Post to … now"),
    ],
)
def test_opening_words_are_those_that_read_as_words(text, opening):
    assert opening_of(text) == opening


def test_no_character_crashes_the_grammar():
    for code in range(0x100, 0x110000, 0x3001):
        assert command_label("cat é.py; echo {" + chr(code)) == "cat é.py; echo"


FRAGMENTS = r"""
cat sed rg git gh echo printf cd env bash -lc pwsh -Command for f in do done if then fi case esac gc
-n -e -- - a.py 1,5p a= $a ${a[@]} $( ( ) { } [ ] ` ' " \ | && ; , < > << <<< 2>&1 # @ é
""".split()


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*FRAGMENTS, *"\n\0\x1b\ud800"]) | st.text(max_size=3), max_size=25),
    st.sampled_from(["", " "]),
    st.sampled_from(["", "/shop", r"C:\shop"]),
)
def test_any_text_gives_printable_names(fragments, between, cwd):
    text = between.join(fragments)
    for command in (text, fragments):
        found = read_commands(command, cwd)
        assert found and all(each.name and each.name.isprintable() for each in found)
    assert bool(masked(text)) == bool(text)
