"""Finds the parts of a command line that a program interprets as code: a shell script, SQL, a filter and so on."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowops.diagnostics import KeyPath


class Interpreter(NamedTuple):
    """How a family of programs receives code. Options are space-separated; `-x:2` takes two values."""

    names: str  # regular expression for the executable's name
    safe_form: str  # how to pass a value as data
    code_options: str = ""  # the option's value is code
    file_options: str = ""  # the option's value names the code to run
    data_options: str = ""  # the option's values are data
    code_operands: slice = slice(0)  # positional arguments that are code, unless an option supplied the code
    reads_stdin: bool = True  # stdin is code, unless an argument supplied the code
    has_script_operand: bool = False  # the first positional argument names the script, and ends the options
    has_short_clusters: bool = True  # `-ec` means `-e -c`


_ARGUMENT = "pass the value in `env`, or as an argument after the script, and read it as {}"
_FROM_ENV = "pass the value in `env`, and read it as {}"
_DRIVER = "this client cannot bind parameters: pass the value as an argument to a script that uses a database driver"
_PREAMBLE_OPTIONS = ("-cmd", "--init-command")  # code that runs before the main input, not instead of it
_FIRST = slice(1)
_AFTER_FIRST = slice(1, None)

# fmt: off
_SHELL = Interpreter(r"(ba|da|k|mk|z|a|c|tc|fi)?sh", _ARGUMENT.format('`"$1"`'), "-c --command", "", "-o -O --rcfile",
                     has_script_operand=True)
_INTERPRETERS = (
    _SHELL,
    Interpreter(r"(python|pypy)[0-9.]*", _ARGUMENT.format("`sys.argv[1]`"), "-c", "-m", "-W -X",
                has_script_operand=True),
    Interpreter(r"node(js)?|bun|tsx", _ARGUMENT.format("`process.argv`"), "-e -p -pe --eval --print", "",
                "-r --require --import --input-type", has_script_operand=True, has_short_clusters=False),
    Interpreter(r"deno", _ARGUMENT.format("`Deno.args`"), "eval", has_script_operand=True),
    Interpreter(r"perl[0-9.]*", _ARGUMENT.format("`$ARGV[0]`"), "-e -E", "", "-I -M -m", has_script_operand=True),
    Interpreter(r"ruby[0-9.]*|lua(jit|[0-9.]*)|Rscript|julia|osascript", _ARGUMENT.format("an argument"), "-e --eval",
                "", "-I -r -l", has_script_operand=True),
    Interpreter(r"php[0-9.]*", _ARGUMENT.format("`$argv[1]`"), "-r -B -R -E --run", "-f -F --file", "-d -c",
                has_script_operand=True),
    Interpreter(r"pwsh|powershell", "pass the value in `env` (`$env:NAME`), or after `-File SCRIPT`", "",
                "-f -File -file", "-ExecutionPolicy -WorkingDirectory", slice(None), has_short_clusters=False),
    Interpreter(r"[gmn]?awk", "pass the value with `-v name=VALUE`, or in `env` (`ENVIRON`)", "-e --source",
                "-f --file", "-v -F --assign --field-separator", _FIRST, reads_stdin=False),
    Interpreter(r"g?sed", "sed has no parameters: use `awk -v name=VALUE`, or the `replace` filter", "-e --expression",
                "-f --file", "-l", _FIRST, reads_stdin=False),
    Interpreter(r"(go)?jq|jaq", "pass the value with `--arg name VALUE`, and read it as `$name`", "", "-f --from-file",
                "--arg:2 --argjson:2 --slurpfile:2 --rawfile:2 --indent -L", _FIRST, reads_stdin=False),
    Interpreter(r"yq", _FROM_ENV.format("`strenv(NAME)`"), "--expression", "--from-file", "-o -p -I --arg:2 e:0 eval:0",
                _FIRST, reads_stdin=False),
    Interpreter(r"gh", _FROM_ENV.format("`env.NAME`"), "--jq -q", "", "-f -F -t -b", reads_stdin=False),
    Interpreter(r"rails", _FROM_ENV.format("`ENV['NAME']`"), "runner r", reads_stdin=False),
    Interpreter(r"manage\.py|django-admin", _FROM_ENV.format("`os.environ`"), "-c --command", reads_stdin=False),
    Interpreter(r"bq", "pass the value as `--parameter=name::VALUE`, and read it as `@name`", "query",
                reads_stdin=False),
    Interpreter(r"snowsql|trino|presto|cockroach|wrangler", _DRIVER, "-q --query -e --execute --command",
                reads_stdin=False),
    Interpreter(r"osqueryi", _DRIVER, code_operands=_FIRST),
    Interpreter(r"psql", "pass the value with `-v name=VALUE`, and read it as `:'name'` in SQL from `stdin` or `-f`",
                "-c --command", "-f --file", "-v -d -h -p -U -F -P -o --set --variable --dbname --host --username"),
    Interpreter(r"mysql|mariadb", _DRIVER, "-e --execute --init-command", "", "-u -h -P -D -S --user --host"),
    Interpreter(r"sqlite3?", "pass the value in `stdin`, and read it as `CAST(readfile('/dev/stdin') AS TEXT)`", "-cmd",
                "", "-init -separator -newline -nullvalue", _AFTER_FIRST, has_short_clusters=False),
    Interpreter(r"duckdb", _FROM_ENV.format("`getenv('NAME')`"), "-c -s -cmd", "-f",
                "-init -separator -newline -nullvalue", _AFTER_FIRST, has_short_clusters=False),
    Interpreter(r"clickhouse(-client|-local)?", "pass the value as `--param_name=VALUE`, and read it as `{name:Type}`",
                "-q --query", "--queries-file", "-h -u -d"),
    Interpreter(r"mongo(sh)?", _FROM_ENV.format("`process.env.NAME`"), "--eval", "-f --file", "-u -p --host"),
    Interpreter(r"sqlcmd|cqlsh", _DRIVER, "-Q -q -e --execute", "-i -f", "-S -U -P -d -u -p -k"),
    Interpreter(r"(redis|valkey)-cli", "pass the value as an argument after the script and its key count (`ARGV[1]`)",
                "EVAL eval EVAL_RO eval_ro", "--eval", "-h -p -a -n -u --user --pass", has_script_operand=True),
    Interpreter(r"ssh", "the remote shell parses every argument: pass the value in `stdin`", "", "",
                "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w", _AFTER_FIRST),
    Interpreter(r"su|runuser|flock", _FROM_ENV.format('`"$NAME"`'), "-c --command", reads_stdin=False),
)
# fmt: on

# Programs that run the command line in their arguments: in their own working directory, and possibly elsewhere.
_LOCAL_WRAPPERS = r"env|sudo|doas|gosu|timeout|nice|ionice|nohup|setsid|stdbuf|time|xargs|uv|poetry|pipenv|pdm|npx"
_WRAPPERS = (
    rf"{_LOCAL_WRAPPERS}|su|runuser|flock|find|chroot|nsenter|unshare|bwrap|firejail|busybox|sshpass|ssh|podman|nerdctl"
    r"|docker(-compose)?|kubectl|oc|uvx|pnpm|yarn|bundle|conda|micromamba|mise|direnv|dotenv|aws-vault|op|doppler"
    r"|systemd-run"
)
_WRAPPER_ARGUMENT = r"run|\w+=.*|\d[\w.]*|(?!-[CD]|--(?:ch)?dir)-.*"  # except options that change the directory
_PROGRAMS = re.compile("|".join(f"(?P<i{index}>{each.names})" for index, each in enumerate(_INTERPRETERS)))
_SCRIPT_NAME = r"[\w./][\w./-]*\.(?:sh|bash|py|[cm]?js|ts|pl|rb|php)"
_SQL = (
    r"(?is)(?:--?[\w-]+=)?\s*(?:select\s+(?:['*]|(?:distinct\s+)?[\w.()*]+(?:,\s*[\w.()*]+)*\s+from\s)|insert\s+into\s"
    r"|update\s+\S+\s+set\s|delete\s+from\s|with\s+\w+\s+as\s*\(|(?:create|alter|drop|truncate)\s+table\s)"
)
_SHELL_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\{\{.*?\}\}|[^\s;&|()'"])+"""


class CodeLocation(NamedTuple):
    """A part of a command that `program` interprets as code, and the safe way to pass a value instead."""

    program: str
    key_path: KeyPath  # `("argv", index)`, `("env", name)` or `("stdin",)`
    safe_form: str


def find_code(argv: Sequence[str], stdin: str) -> Iterator[CodeLocation]:
    """Yield each part of a command that the program, or one that it starts, interprets as code."""
    for start, interpreter in _find_interpreters(argv):
        program = _get_program_name(argv[start])
        for role, index in _parse_arguments(interpreter, argv, start + 1):
            if role == "code":
                yield CodeLocation(program, ("argv", index), interpreter.safe_form)
                if interpreter.names == _SHELL.names:
                    yield from _find_code_in_script(argv[index], stdin, index)
            # xargs turns its stdin into arguments.
            elif role == "stdin" and "xargs" not in map(_get_program_name, argv[:start]):
                yield CodeLocation(program, ("stdin",), interpreter.safe_form)
        for index in range(start + 1, len(argv)) if program == "psql" else ():
            # psql quotes a variable in `:'name'`, but not in `:name`.
            variable = re.match(r"(?:-v|--set=|--variable=)?(\w+)=", argv[index])
            if variable and re.search(rf"(?<![:\w]):{variable[1]}\b", stdin):
                yield CodeLocation(program, ("argv", index), interpreter.safe_form)
    for index, text in enumerate([stdin, *argv[1:]]):
        if re.match(_SQL, text):
            safe_form = "this looks like SQL: pass the value separately, and bind it as a parameter"
            yield CodeLocation(_get_program_name(argv[0]), ("argv", index) if index else ("stdin",), safe_form)


def _find_code_in_script(script: str, stdin: str, script_index: int) -> Iterator[CodeLocation]:
    """Yield the stdin, variables and positional parameters that a shell script passes to a program as code."""
    for words, inherits_stdin in _split_script(script):
        for location in find_code([word.strip("'\"") for word in words], stdin):
            if location.key_path == ("stdin",) and inherits_stdin:
                yield location
            elif location.key_path[0] == "argv":
                expanded = re.sub(r"""("(?:\\.|[^"\\])*")|'[^']*'""", r"\1", words[int(location.key_path[1])])
                for name in re.findall(r"(?<!\\)\$\{?(\w+)", expanded):
                    key_path = ("argv", script_index + 1 + int(name)) if re.fullmatch("[0-9]", name) else ("env", name)
                    yield location._replace(key_path=key_path)


def _split_script(script: str) -> Iterator[tuple[list[str], bool]]:
    """Yield the words of each simple command, still quoted, and whether it reads the script's stdin."""
    previous: list[str] = []
    for separator, command in re.findall(rf"([;&|()\s]*)((?:{_SHELL_WORD}[ \t]*)+)", script):
        words = re.findall(_SHELL_WORD, command)
        while words[1:] and re.fullmatch(r"exec|then|else|do|\w+=.*", words[0]):
            del words[0]
        is_piped = separator.strip() == "|" and previous != ["cat"]
        yield words, not is_piped and not any(word.startswith("<") for word in words)
        previous = words


def find_files(argv: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the index and path of each script that the command loads, relative to its working directory."""
    start = 0
    while re.fullmatch(_LOCAL_WRAPPERS, _get_program_name(argv[start])):
        start = next((i for i in range(start + 1, len(argv)) if not re.fullmatch(_WRAPPER_ARGUMENT, argv[i])), 0)
        if not start:
            return
        if argv[start].startswith("./") or argv[start].endswith(".py"):
            yield start, argv[start]
    if not (interpreter := _find_interpreter(argv[start])):
        return
    for role, index in _parse_arguments(interpreter, argv, start + 1):
        argument = argv[index] if role != "stdin" else ""
        if role == "code" and interpreter is _SHELL:
            # A later command may follow a `cd` or a build.
            words = next((words for words, _ in _split_script(argument)), [""])
            names = words[:1] if "/" in words[0] else [name for _, name in find_files(words)]
            yield from ((index, name.strip("'\"")) for name in names)
        elif role == "file" and interpreter.file_options != "-m":  # not a Python module
            path = re.sub(r"^(?:--[\w-]+=|-\w)", "", argument)
            yield from [(index, path)] if re.search("[./]", path) else []
        elif role == "script" and (re.fullmatch(_SCRIPT_NAME, argument) or (interpreter is _SHELL and "/" in argument)):
            yield index, argument


def _find_interpreter(executable: str) -> Interpreter | None:
    match = _PROGRAMS.fullmatch(_get_program_name(executable))
    return _INTERPRETERS[int(match.lastgroup[1:])] if match and match.lastgroup else None


def _find_interpreters(argv: Sequence[str]) -> Iterator[tuple[int, Interpreter]]:
    """Yield the index of the program, and of each one that it may wrap, if that is an interpreter."""
    for start, executable in enumerate(argv):
        if interpreter := _find_interpreter(executable):
            if start and not re.fullmatch(_WRAPPERS, _get_program_name(argv[0])):
                # The name may be an ordinary argument, so only a code option counts.
                interpreter = interpreter._replace(code_operands=slice(0), reads_stdin=False)
            yield start, interpreter


def _get_program_name(executable: str) -> str:
    return executable.rpartition("/")[2].removesuffix(".exe")


def _parse_arguments(interpreter: Interpreter, argv: Sequence[str], index: int) -> Iterator[tuple[str, int]]:
    """Yield `(role, index)` for each source of code: "code" itself, a "file", a "script" operand, or "stdin"."""
    operands: list[int] = []
    has_code = names_stdin = False
    while index < len(argv):
        argument = argv[index]
        role, value_count = _classify_option(interpreter, argument)
        if role == "code" and value_count:
            # A shell's script is its first operand, so more options may follow `-c`.
            while index + 2 < len(argv) and re.fullmatch(r"--?(?:[a-z][-\w]*(?:=.*)?)?", argv[index + 1]):
                index += 1
        index += value_count
        if role in ("code", "file") and index < len(argv):
            has_code |= not argument.startswith(_PREAMBLE_OPTIONS)
            names_stdin |= argv[index] in ("-", "/dev/stdin", "--file=-", "-f-")
            yield role, index
        elif role == "operand" and len(operands) == interpreter.code_operands.start:
            operands += range(index, len(argv))  # options from here on are part of the code
            break
        elif role == "operand":
            operands.append(index)
            if interpreter.has_script_operand:
                names_stdin |= not has_code and (argument in ("-", "/dev/stdin") or argv[index - 1] == "-s")
                yield from () if has_code or names_stdin else [("script", index)]
                has_code = True
                break
        if role == "file" and interpreter.has_script_operand:
            break
        index += 1
    code_operands = [] if has_code else operands[interpreter.code_operands]
    yield from (("code", operand) for operand in code_operands)
    if names_stdin or (interpreter.reads_stdin and not has_code and not code_operands):
        yield "stdin", 0


def _classify_option(interpreter: Interpreter, argument: str) -> tuple[str, int]:
    """Return the argument's role, and how many of the following arguments are its values."""
    options = {
        name: (role, int(count or 1))
        for role in ("code", "file", "data")
        for name, _, count in (entry.partition(":") for entry in getattr(interpreter, f"{role}_options").split())
    }
    if argument in options:
        return options[argument]
    if argument == "-" or not argument.startswith("-"):
        return "operand", 0
    if argument.startswith("--") or not interpreter.has_short_clusters:
        return options.get(argument.partition("=")[0], ("flag", 0))[0], 0
    for end, letter in enumerate(argument[1:].partition("{")[0], 2):
        if option := options.get(f"-{letter}"):
            # The letters that follow are more flags in `sh -ce SCRIPT`, and the value in `psql -cSQL`.
            has_next_value = end == len(argument) or (option[0] == "code" and re.fullmatch("[eflux]+", argument[end:]))
            return option if has_next_value else (option[0], 0)
    return "flag", 0
