"""Most commands are only words and separators, and are read here without the Bash grammar.

The grammar costs several times as much. A test holds the two to the same words.
"""

import re

# A script of this length is within every limit that the grammar is held to.
_MAX_CHARACTERS = 1_000
# A special word begins a statement of another kind, or changes the folder of what follows.
_SPECIAL = """if then elif else fi for select while until do done case esac in function declare
    typeset export readonly local unset unsetenv cd pushd popd sl set push pop""".split()
_PROGRAM = rf"(?!(?i:{'|'.join(_SPECIAL)})\b)[A-Za-z./][\w./-]*+"
_WORD = r"""[\w./~*-][\w./~*,:=+-]*+|'[^'\0]*+'|"[^"\0$`\\]*+\""""
_SEPARATOR = r"[|;\n]|&&"
_STAGE = rf"{_PROGRAM}(?: ++(?:{_WORD}))*+"
_SCRIPT = re.compile(rf"{_STAGE}(?: *+(?:{_SEPARATOR}) *+{_STAGE})*+")
_TOKEN = re.compile(rf"({_SEPARATOR})|({_WORD})")


def plain_pipelines(script: str) -> list[list[list[str]]] | None:
    """Returns the words of each pipeline's stages, or None if the script is not that plain."""
    if len(script) > _MAX_CHARACTERS or not (script.isascii() and _SCRIPT.fullmatch(script)):
        return None
    pipelines: list[list[list[str]]] = [[[]]]
    for separator, word in _TOKEN.findall(script):
        if word:
            pipelines[-1][-1].append(word[1:-1] if word[0] in "'\"" else word)
        elif separator == "|":
            pipelines[-1].append([])
        else:
            pipelines.append([[]])
    return pipelines
