"""The public names of the language, the command and Python. Running this adds them to surface.txt.

An entry is a kind and a name, and for a function its parameters as Python writes them.
"""

import ast
import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import surd

RECORD = Path(__file__).with_name("surface.txt")
LANGUAGE = Path(__file__).parents[2] / "docs" / "language.md"
COMMANDS = ("eval", "train", "fit", "show", "merge", "info")
CALLED = ("__init__", "__call__")
NOT_MADE_BY_USERS = ("Array", "Fit", "Function", "Group", "Solution", "Traced")


def command(*arguments):
    words = [*shlex.split(os.environ["SURD_COMMAND"]), *arguments]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def built_in_names():
    section = LANGUAGE.read_text().split("## Built-in names")[1].split("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.M))
    return re.findall(r"`(\w+)[`(]", cells)


def language():
    for operator in surd._operand.TABLE.values():
        parameters = (
            f"{name}={default}" if default else name for name, default in operator.parameters
        )
        yield f"text {operator.name}", ", ".join(parameters)
    for name in built_in_names():
        message = command("eval", f"{name}(no_such_thing=1)").stderr
        if found := re.search(r"\((.*)\) has no argument", message):
            yield f"text {name}", found[1]
        elif "unknown" not in message:
            yield f"text {name}", None


def options():
    """Each with the commands that take it, as the parser tells."""
    listed = re.findall(r"^  (?:-h, )?(-[\w-]+)(?: (\S+))?", command("--help").stdout, re.M)
    for flag, value in sorted(set(listed)):
        choices = [word for word in value.split("|") if word.islower()] if "|" in value else []
        given = (flag, choices[0] if choices else "x=1" if "=" in value else "1")[: 1 + bool(value)]
        for name in COMMANDS:
            if command(name, *given, "--help").returncode == 0:
                yield f"option {name} {flag}{' VALUE' if value else ''}", None
                yield from ((f"option {name} {flag} {choice}", None) for choice in choices)


def parameters_of(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def python_class(title, kind):
    if issubclass(kind, Exception):
        bases = (base.__name__ for base in kind.__mro__[1:] if issubclass(base, Exception))
        yield from ((f"{title} is {base}", None) for base in bases)
    yield title, None
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        is_ours = any(name in vars(c) for c in kind.__mro__ if c.__module__.startswith("surd"))
        if inspect.isfunction(member) and is_ours and (name[0] != "_" or name in CALLED):
            if name != "__init__" or kind.__name__ not in NOT_MADE_BY_USERS:
                yield f"{title}.{name}", parameters_of(member)
        elif is_ours and name[0] != "_":
            yield f"{title}.{name}", None


def python_attributes():
    """Those that only an instance has."""
    data = Path(__file__).with_name("data")
    fit = surd.fit("energy = a * temperature**b", data / "lamp.csv")
    for thing in (fit, surd.lbfgs(surd.square, 1.0), surd.Model(data / "model.onnx"), surd.world()):
        names = (name for name in vars(thing) if not name.startswith("_"))
        yield from ((f"python {type(thing).__name__}.{name}", None) for name in names)


def python():
    for name in dir(surd):
        thing, title = getattr(surd, name), f"python {name}"
        if name.startswith("_"):
            continue
        if inspect.isclass(thing) and thing.__module__.startswith("surd"):
            yield from python_class(title, thing)
        elif inspect.isfunction(thing) and name not in surd._operators.__all__:
            yield title, parameters_of(thing)
        else:  # an operator's parameters are those of the language
            yield title, None
    yield from (
        (f"python jit option {name}", None) for name in surd._function.Options.__annotations__
    )


def current():
    return dict([*language(), *options(), *python(), *python_attributes()])


def recorded():
    lines = (line.partition("(") for line in RECORD.read_text().splitlines())
    return {name: rest[:-1] if bracket else None for name, bracket, rest in lines}


def _parsed(parameters):
    """Those that have a place, those that have none, and the names of the starred ones."""
    found = ast.parse(f"def f({parameters}): pass").body[0].args
    names = [a.arg for a in found.posonlyargs] + [f"{a.arg}=" for a in found.args]
    defaults = [None] * (len(names) - len(found.defaults)) + list(map(ast.unparse, found.defaults))
    pairs = zip(found.kwonlyargs, found.kw_defaults, strict=True)
    keywords = {a.arg: default and ast.unparse(default) for a, default in pairs}
    return list(zip(names, defaults, strict=True)), keywords, (found.vararg, found.kwarg)


def still_takes(old, new):
    """Whether each call that fits the old parameters means the same with the new ones."""
    (places, keywords, stars), (new_places, new_keywords, new_stars) = _parsed(old), _parsed(new)
    kept, added = new_places[: len(places)], new_places[len(places) :]
    return (
        [name for name, _ in kept] == [name for name, _ in places]
        and all(was in (None, now) for (_, was), (_, now) in zip(places, kept, strict=True))
        and all(default is not None and not stars[0] for _, default in added)
        and all(
            name in new_keywords and was in (None, new_keywords[name])
            for name, was in keywords.items()
        )
        and all(
            default is not None for name, default in new_keywords.items() if name not in keywords
        )
        and all(now or not was for was, now in zip(stars, new_stars, strict=True))
    )


def breaks(old, new):
    for name, parameters in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif parameters is not None and (
            new[name] is None or not still_takes(parameters, new[name])
        ):
            yield f"{name}({parameters}) has become ({new[name]})"


def record():
    entries = current()
    if RECORD.exists() and (found := list(breaks(recorded(), entries))):
        sys.exit("\n".join([*found, "That would break programs; see docs/compatibility.md."]))
    lines = (name if taken is None else f"{name}({taken})" for name, taken in entries.items())
    RECORD.write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    record()
