"""The docs name all the commands and flags, and no others, and their links lead somewhere."""

import re
import runpy
from functools import cache
from urllib.parse import unquote

import click
import pytest

from runtime.cli import poise
from tests.docs.pages import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CLI_PAGE = ROOT / "docs/reference/cli.md"
FENCE = re.compile(r"^ *```.*?\n(.*?)^ *```", re.M | re.S)  # indented within a list
SPAN = re.compile(r"`([^`]+)`")
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
CALL = re.compile(r"(?:^|[\s\\/])poise ([a-z][\w-]*)(.*)")
OTHER_PROGRAM = re.compile(
    r"\s*(\S*python3?|py|\S*pip|\S*pytest|ray|tensorboard|sudo|make|softwareupdate) "
)


def path_of(page):
    return page.relative_to(ROOT).as_posix()


each_page = pytest.mark.parametrize("page", PAGES, ids=path_of)


@cache
def flags_by_command():
    context = click.Context(poise)
    commands = {name: poise.get_command(context, name) for name in poise.list_commands(context)}
    return {name: flags_of(command) for name, command in commands.items()}


def flags_of(command):
    return {flag for param in command.params for flag in param.opts if flag.startswith("--")}


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def mentions(text):
    """Each (command, flag) in a text. A command alone has no flag, and a bare flag no command."""
    prose = FENCE.sub("", text)
    lines = [line for block in FENCE.findall(text) for line in block.splitlines()]
    pieces = [piece for line in lines for piece in re.split(r"\s#|&&|\|", line)]
    pieces += [*(" ".join(span.split()) for span in SPAN.findall(prose)), SPAN.sub("", prose)]
    for piece in pieces:
        if "\n" not in piece and (call := CALL.search(piece)):
            yield from ((call[1], flag) for flag in (None, *FLAG.findall(call[2])))
        elif not OTHER_PROGRAM.match(piece):
            first_word = piece.partition(" ")[0]
            command = first_word if first_word in flags_by_command() else None
            yield from ((command, flag) for flag in FLAG.findall(piece))


def unknown(text):
    known = flags_by_command()
    known = known | {None: set().union(*known.values(), flags_of(poise))}
    return [
        (command, flag)
        for command, flag in mentions(text)
        if command not in known or flag not in {None, "--help", *known[command]}
    ]


def anchors_of(page):
    """As GitHub makes them."""
    anchors = []
    for heading in re.findall(r"^#+ (.+)", prose_of(page), re.M):
        anchors.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    repeats = {f"{name}-{n}" for name in anchors for n in range(1, anchors.count(name))}
    return {*anchors, *repeats}


def broken_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", SPAN.sub("code", prose_of(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@each_page
def test_its_commands_and_flags_exist(page):
    assert unknown(page.read_text("utf-8")) == []


@each_page
def test_its_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("command", flags_by_command())
def test_a_command_and_its_flags_are_documented(command):
    """A bare flag counts only on a page that shows the command, unless many commands share it."""
    # The generated page lists every flag, so it would pass this test whatever the guides said.
    pages = [set(mentions(page.read_text("utf-8"))) for page in PAGES if page != CLI_PAGE]
    own = [found for found in pages if (command, None) in found]
    assert own
    documented = {flag for found in own for name, flag in found if name in (command, None)}
    anywhere = {flag for found in pages for _, flag in found}
    documented |= anywhere & {"--json", "--port", "--yes"}
    assert flags_by_command()[command] - documented == set()


def test_the_readme_leads_to_every_page():
    assert [path for path in map(path_of, PAGES[1:]) if path not in prose_of(PAGES[0])] == []


def test_the_cli_page_is_up_to_date():
    current_page = runpy.run_path(str(ROOT / "docs/make_cli_page.py"))["current_page"]
    assert CLI_PAGE.read_text("utf-8") == current_page(), "Run `python docs/make_cli_page.py`."


def test_these_checks_find_mistakes(tmp_path):
    text = """# A `page`
```sh
poise run policy --steps 3    # or --stepz
pip install --quiet .
```
`poise fly`, `eval
--seconds`, `--sed` and --nothing. [Here](#a-page), [there](#other) and [gone](gone.md).
"""
    named = [command or flag for command, flag in unknown(text)]
    assert named == ["run", "--stepz", "fly", "eval", "--sed", "--nothing"]
    (page := tmp_path / "page.md").write_text(text)
    assert list(broken_links(page)) == ["#other", "gone.md"]
