"""The installed command; and its man page and completions, held to what its parser takes."""

import re
import shutil

import pytest
from installing import ROOT, attempt, run


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(scope="module")
def surd(prefix):
    return prefix / "bin/surd"


@pytest.fixture(scope="module")
def taken(surd):
    """Each command's options, and whether each needs a value. Any that cli/ spells is tried."""
    sources = "".join(path.read_text() for path in (ROOT / "cli").rglob("*.c"))
    spelled = set(re.findall(r'"(--[a-z][a-z0-9-]*|-[a-z])"', sources))
    listed = attempt(surd, "nonsense")[1].splitlines()[0].partition("the commands are ")[2]
    found = {command: {} for command in re.split(", | and ", listed)}
    for command, options in found.items():
        for option in spelled:
            reply = attempt(surd, command, "--version", option)
            if reply[0] == 0 or "needs a value" in reply[1]:
                options[option] = reply[0] != 0
    assert (found["train"]["--lr"], found["fit"]["--json"]) == (True, False)
    return found


def bash(prefix, *words):
    script = 'source "$0"; COMP_WORDS=(surd "$@"); COMP_CWORD=$#; _surd; echo "${COMPREPLY[@]}"'
    file = prefix / "share/bash-completion/completions/surd"
    return set(run("bash", "-c", script, file, *words).split())


def fish(prefix, *words):
    script = 'source $argv[1]; complete -C "surd $argv[2..]"'
    file = prefix / "share/fish/vendor_completions.d/surd.fish"
    lines = run("fish", "--no-config", "-c", script, "--", file, *words).splitlines()
    return {line.partition("\t")[0] for line in lines}


def test_the_command_runs(surd):
    assert run(surd, "eval", "grad(sqrt(x), x)", "x=4.0") == "0.25\n"
    assert run(surd, "--help") == (ROOT / "cli/help.txt").read_text()


@pytest.mark.parametrize("shell", [bash, pytest.param(fish, marks=needs("fish"))])
def test_completions(prefix, taken, shell):
    assert shell(prefix, "") == set(taken)
    for command, options in taken.items():
        assert shell(prefix, command, "-") == set(options), command
    assert shell(prefix, "train", "--optimizer", "ada") == {"adam", "adamw", "adagrad"}
    assert shell(prefix, "train", "--lr", "") == set()


@needs("zsh")
def test_zsh_completions(prefix, taken):
    script = 'words=(surd $2); _arguments() { print -l -- "$@" }; f() { source $1 }; f $1'
    for command, options in taken.items():
        lines = run("zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions/_surd", command)
        specs = re.findall(r"^\*?(-[\w-]+)=?\[.*[^\\]\](:?)", lines, re.M)
        assert {name: bool(value) for name, value in specs} == options, command


def test_the_parser_takes_each_choice(prefix, surd, taken, tmp_path):
    arguments = {"train": ["missing.surd"], "show": ["missing.surd"], "fit": ["y=a*x", "no.csv"]}
    companions = {"step": ["--schedule-period=1"], "exponential": ["--schedule-period=1"]}
    tried = set()
    for command, given in arguments.items():
        for option in filter(taken[command].get, taken[command]):
            for choice in bash(prefix, command, option, ""):
                words = [command, *given, option, choice, *companions.get(choice, [])]
                code, output = attempt(surd, *words, cwd=tmp_path)
                assert code == 1, output  # a missing file, where bad usage would be 2
                tried.add(choice)
    assert {"huber", "cosine", "plan", "cuda"} <= tried


@needs("groff")
def test_the_man_page(prefix, taken):
    page = prefix / "share/man/man1/surd.1"
    assert run("groff", "-man", "-ww", "-z", page) == ""
    text = run("groff", "-man", "-Tascii", "-P-cbou", "-rLL=300n", page)
    listed = re.findall(r"^ {7}(-[\w-]+)(?:, (--\w+))?", text, re.M)
    assert {name for names in listed for name in names if name} == set().union(*taken.values())
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    assert set(re.findall(r"SURD_\w+", text)) >= set(re.findall(r'getenv\("(SURD_\w+)', sources))
