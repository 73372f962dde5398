"""Resolution of the words in a command line or a script to the files that it may load. Nothing is parsed or run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import filterfalse
from typing import Protocol

from flowops.source.layout import LOCK, SETTINGS, is_flow, is_test

_WORD = re.compile(r"[\w./*@+-]+")
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//) .*", re.MULTILINE)
_SHELL_VARIABLE = re.compile(r"\$\{?\w+\}?")
_STRING_LITERAL = re.compile(r""""[^"\n]*"|'[^'\n]*'|`[^`\n]*`""")
_IMPORT = re.compile(  # an import statement, `-m module`, or an entry point such as `package.module:main`
    r"(?:\b(?:import\w*|from|require\w*|use)\b|\W-\w?m\b)[^\n(]*(?:\([^)]*)?|(?<![\w.])[\w.]+(?=:[a-z_])"
)
_SCRIPT_OPERAND = re.compile(
    r"(?<![\w.-])(?:\w{0,2}sh|source|\.|python[\d.]*|node|ruby|perl|php|lua|include|(?:awk|make|psql|sed)\b.{0,200}?-f)"
    r"\s+(?:[-<]\S*\s+)*+(?=(\S+))"
)
_CHANGE_DIRECTORY = re.compile(r"\b(?:cd|pushd|chdir|cwd)\b|\W-C\b")
_MODULE_SUFFIX = re.compile(r"(?:/(?:__init__|__main__|index))?\.(?:py|[cm]?[jt]sx?|json|rb|pm|lua|php)$")
_DOCUMENT_SUFFIXES = (".md", ".rst", ".txt", ".csv", ".lock")
_MANUAL_PAGE = re.compile(r"(?:^|/)(?:docs?/.+|README|CHANGELOG)\.(?:md|rst)$")
# A program loads the configuration file that is named after it, and these files.
_CONFIGURATION_NAME = re.compile(r"(?:gnu|\.)?([a-z]+?)(?:file(?:\.\w+)?|rc|\.(?:ini|cfg|toml|lock|ya?ml|config\.\w+))")
_IMPLICIT_FILES = {
    **dict.fromkeys(("npm", "npx", "pnpm", "yarn", "bun"), "package.json"),
    **dict.fromkeys(("uv", "poetry"), "pyproject.toml"),
    **dict.fromkeys(("terraform", "tofu"), "*.tf*"),
    **dict.fromkeys(("compose", "docker-compose"), "*compose.y*ml"),
    "cargo": "*.rs",
}


class FileListing(Protocol):
    """The files that commands may load. Paths are normalized, and the project's start with `prefix`."""

    prefix: str

    @property
    def paths(self) -> Collection[str]:
        """The files that can be found by their name or through a directory."""

    def find_file(self, path: str) -> str | None:
        """Return `path` if it is a file, or else the symlink or submodule that contains it, if any."""

    def is_data(self, path: str) -> bool:
        """Return whether to omit the file unless it is an interpreter's operand."""

    def read_link(self, path: str) -> str:
        """Return the target of a symlink that must be followed, or ""."""

    def read_content(self, path: str) -> bytes:
        """Return the content to search for more files; empty if it cannot be read."""


class ScriptIndex:
    """Over-approximates the files that a command loads, directly or through other files."""

    def __init__(self, files: FileListing) -> None:
        self._files = files
        self._by_directory: dict[str, list[str]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_module: dict[str, list[str]] = defaultdict(list)  # by the module's name and by `/` plus its path
        self._by_program: dict[str, list[str]] = defaultdict(list)  # by directory and program name
        for path in sorted(path for path in files.paths if not is_project_source(path, files.prefix)):
            directory, name = posixpath.split(path)
            self._by_name[name].append(path)
            if configuration := _CONFIGURATION_NAME.fullmatch(name.lower()):
                self._by_program[posixpath.join(directory, configuration[1])].append(path)
            if (module := _MODULE_SUFFIX.sub("", path)) != path:
                for key in {f"/{module}", posixpath.basename(module), name.partition(".")[0]}:
                    self._by_module[key].append(path)
            for directory in ["."] + [path[: slash.start()] for slash in re.finditer("/", path)]:
                self._by_directory[directory].append(path)
        names = {*self._by_name, *map(posixpath.basename, self._by_directory)}
        self._multiword_names = sorted((name for name in names if not _WORD.fullmatch(name)), reverse=True)
        self._scan_file = cache(self._find_file_references)

    def find_files(self, cwd: str, arguments: tuple[str, ...]) -> dict[str, str | None]:
        """Map each file that a command may load to the file that refers to it, or to None if the command does."""
        cwd = posixpath.normpath(posixpath.join(self._files.prefix, cwd))
        # An argument is also a path as a whole, whatever characters it has. For jq, `.` is a filter.
        words = {*arguments} - {"", "." if {"jq", "yq"} & {*arguments} else ""}
        if cwd != posixpath.normpath(self._files.prefix):
            words.add("./")
        referrers: dict[str, str | None] = dict.fromkeys(self._scan_text(" ".join(arguments), {cwd}, words))
        queue = list(referrers)
        for referrer in queue:
            for path in self._scan_file(referrer, cwd):
                if path not in referrers:
                    referrers[path] = referrer
                    queue.append(path)
        return referrers

    def _find_file_references(self, path: str, cwd: str) -> list[str]:
        directory = posixpath.dirname(path) or "."
        if target := self._files.read_link(path):
            return self._resolve_path(posixpath.normpath(posixpath.join(directory, target)))
        content = b"" if path.endswith(_DOCUMENT_SUFFIXES) else self._files.read_content(path)
        if not content or b"\0" in content[:1024]:
            return []
        text = _COMMENT_LINE.sub("", content.decode(errors="replace"))
        return sorted(set(self._scan_text(text, {cwd, directory}, set(), bool(_MODULE_SUFFIX.search(path)))))

    def _scan_text(self, text: str, directories: set[str], words: set[str], is_module: bool = False) -> Iterator[str]:
        """Yield the files that `words` and the words of `text` may name. In a module, a bare word is an identifier."""
        text = _SHELL_VARIABLE.sub("*", text).replace("\\ ", " ")
        found = set(_WORD.findall(text))
        if names := [re.escape(name) for name in self._multiword_names if name in text]:
            found.update(re.findall(rf"(?:{'|'.join(names)}|[\w./-])+", text))
        found |= {word[2:] for word in found if word.startswith("-")}  # as in `-fquery.sql`
        for word in sorted(set(_find_words(_IMPORT, text))):
            if not (_MODULE_SUFFIX.search(word) and self._by_name.get(posixpath.basename(word))):
                modules = (path for name in re.split("[./]", word) for path in self._by_module.get(name, ()))
                yield from filterfalse(self._files.is_data, modules)
        if is_module:
            found = {*(word for word in found if "/" in word or "." in word), *_find_words(_STRING_LITERAL, text)}
        found |= {_IMPLICIT_FILES.get(posixpath.basename(word), "") for word in found}
        operands = set(_find_words(_SCRIPT_OPERAND, text))
        may_change_directory = bool(_CHANGE_DIRECTORY.search(text))
        for word in sorted(words | {word for word in found if word.strip("./*")}):
            paths = [path for directory in sorted(directories) for path in self._resolve_word(directory, word)]
            if may_change_directory or not paths:
                paths += self._match_suffix(word)
            operand = posixpath.basename(word) if word in operands and word.strip("*") else ""
            yield from (p for p in paths if fnmatchcase(posixpath.basename(p), operand) or not self._files.is_data(p))

    def _resolve_word(self, directory: str, word: str) -> list[str]:
        """Return the files that `word` may name in `directory`, as a path, a module or a program."""
        path, program = (posixpath.normpath(posixpath.join(directory, each)) for each in (word, word.split("/")[-1]))
        # A bare word such as `docs` is seldom a path, so it matches no manual page under the directory of that name.
        files = [f for f in self._resolve_path(path) if "/" in word or f == path or not _MANUAL_PAGE.search(f)]
        return [*files, *self._by_module.get(f"/{path}", ()), *self._by_program.get(program, ())]

    def _resolve_path(self, path: str) -> list[str]:
        if (file := self._files.find_file(path)) is None:
            return self._by_directory.get(path, [])
        return [] if is_project_source(file, self._files.prefix) else [file]

    def _match_suffix(self, word: str) -> list[str]:
        """Return the files that `word` may name from an unknown directory. `*` stands for an unknown part."""
        suffix = re.sub(r"^(?:[.*]*/)+", "", word)
        name, prefix = posixpath.basename(suffix), self._files.prefix
        candidates = self._by_name.get(name, [])
        if "*" in name and _WORD.fullmatch(word) and word.strip("./*") and re.search("[./]", suffix):  # not `*args`
            candidates = self._by_directory[prefix.rstrip("/") or "."]
        return [
            path
            for path in candidates
            if fnmatchcase(f"/{path}", f"*/{suffix}") or suffix.endswith(f"/{path.removeprefix(prefix)}")
        ]


def _find_words(pattern: re.Pattern[str], text: str) -> list[str]:
    return _WORD.findall(" ".join(pattern.findall(text)))


def is_project_source(path: str, prefix: str) -> bool:
    """Return whether `path` is a file that flowops itself loads for the project at `prefix`, and so no script."""
    name = path.removeprefix(prefix)
    return path.startswith(prefix) and (name in (SETTINGS, LOCK) or is_flow(name) or is_test(name))
