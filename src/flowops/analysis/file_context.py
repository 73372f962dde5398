"""Parses one file's templates, reads the files that it includes, and collects its problems."""

import base64
import posixpath
import re
from collections.abc import Iterable

from flowops._utils.json import iter_strings
from flowops.analysis.dependency_tracker import DependencyTracker
from flowops.analysis.facts import ScopedTemplate, VariableReference
from flowops.analysis.findings import MAX_FINDINGS, Problem, locate
from flowops.analysis.loader import check_file_size
from flowops.analysis.runtime_files import check_lfs_pointer, check_submodule
from flowops.diagnostics import Finding, KeyPath, Span
from flowops.expr.check import MAX_SUGGESTIONS
from flowops.expr.syntax import ExprSyntaxError, Template, parse_template
from flowops.source.yaml.document import SourceDocument, decode
from flowops.steps.kind import TemplateField

EXPRESSION_USES = ("condition", "items")
_SINGLE_BRACES = re.compile(r"\{(?<![{$]\{) ?((?:input|steps)(?:\.\w+)+) ?\}")  # `${ }` is JavaScript's


class FileContext:
    """The state of checking one file: its includes, variable references and problems."""

    def __init__(self, document: SourceDocument, lookups: DependencyTracker, dropped: set[KeyPath]) -> None:
        self.document = document
        self.lookups = lookups
        self.files: dict[str, str] = {}
        self.references: list[VariableReference] = []
        self.scoped: list[ScopedTemplate] | None = None
        self.has_errors = False
        self.is_incomplete = False  # an error makes the flow impossible to compile
        self.suggestion_quota = MAX_SUGGESTIONS
        self._dropped = dropped
        self._documents: dict[str, SourceDocument] = {}
        self._problems: dict[tuple[object, ...], Problem] = {}

    def report(self, problem: Problem) -> None:
        """Record a problem once for all triggers; it is an error if it is one under any trigger."""
        self.has_errors |= not problem.warning
        self.is_incomplete |= not problem.warning and self.lookups.rules[problem.rule].prevents_compilation
        if self._dropped and any(problem.path[:depth] in self._dropped for depth in range(1, len(problem.path) + 1)):
            return
        source = problem.template_file.path if problem.template_file else problem.path
        key = (source, problem.within, problem.on_key, None if problem.within else (problem.rule, problem.message))
        self.suggestion_quota -= key not in self._problems and problem.rule == "unknown-reference"
        if key not in self._problems or (self._problems[key].warning and not problem.warning):
            self._problems[key] = problem

    def locate_findings(self) -> list[Finding]:
        problems = sorted(self._problems.values(), key=lambda problem: problem.warning)
        errors = sum(not problem.warning for problem in problems)
        kept = problems[:MAX_FINDINGS] if errors else problems  # truncation must not hide an unsuppressed warning
        return [locate(self.document, problem) for problem in kept]

    def parse_template(
        self, source: str, path: KeyPath, is_expression: bool, file: SourceDocument | None
    ) -> Template | None:
        try:
            return parse_template(source, expression=is_expression)
        except ExprSyntaxError as error:
            within = Span(error.start, error.end)
            self.report(Problem("template-syntax", error.message, path, within=within, template_file=file))
            return None

    def scan(self, fields: Iterable[TemplateField], base: KeyPath) -> list[VariableReference]:
        """Parse the templates in the fields, and record and return their variable references."""
        found: list[VariableReference] = []
        for field in fields:
            path, value, file = base + field.path, field.value, None
            if field.is_file:
                file = self.include_text_file(value, path)
                value = file.text if file else None
            is_expression = field.use in EXPRESSION_USES
            for key_path, source in iter_strings(value, path):
                if (is_expression or "{" in source) and (
                    template := self.parse_template(source, key_path, is_expression, file)
                ):
                    found += [VariableReference(each, key_path, field.secrets, file) for each in template.references]
                    if not is_expression and not file and (match := _SINGLE_BRACES.search(source)):
                        self._report_single_braces(match, key_path)
        self.references += found
        return found

    def _report_single_braces(self, match: re.Match[str], path: KeyPath) -> None:
        problem = Problem("template-syntax", "single braces are not rendered", path, warning=True)
        self.report(problem._replace(within=Span(*match.span()), suggestion=f"{{{{ {match[1]} }}}}"))

    def include_text_file(self, relative_path: str, path: KeyPath) -> SourceDocument | None:
        """Read a UTF-8 file that the flow includes, and add it to the bundle."""
        if not (document := self._read_included_file(relative_path, path)):
            return None
        try:
            decode(document.content)
        except UnicodeDecodeError as error:
            self.report(Problem("schema", f"{document.path} is not UTF-8 text (byte {error.start})", path))
            return None
        self.files[relative_path] = document.text
        return document

    def include_media_file(self, relative_path: str, path: KeyPath) -> None:
        if document := self._read_included_file(relative_path, path):
            self.files[relative_path] = base64.b64encode(document.content).decode()

    def _read_included_file(self, relative_path: str, path: KeyPath) -> SourceDocument | None:
        if relative_path in self._documents:
            return self._documents[relative_path]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(self.document.path), relative_path))
        content: bytes | str | None
        if target.startswith(("/", "../")) or target == ".." or "\0" in target:
            content = f"`{relative_path}` is outside the project"
        elif any(part.startswith(".") for part in target.split("/")):
            content = f"`{relative_path}` is a dot file, or in a dot directory; those are never read"
        else:
            content = self.lookups.read_file(target)
            status = self.lookups.get_status(target)
            if problem := check_submodule(status) or check_lfs_pointer(target, content):
                is_warning = content is not None and (problem.warning or not status.is_served)
                self.report(problem._replace(path=path, warning=is_warning))
                if content is None:
                    self.is_incomplete = True
                    return None
        if content is None:
            note = "the path is relative to the flow's directory"
            self.report(Problem("unknown-reference", f"there is no file {target}", path, note=note))
            return None
        if isinstance(content, bytes):
            document = SourceDocument(target, content, is_yaml=False)
            content = check_file_size(document, self.lookups.project_settings.settings.limits)
            if content is None:
                return self._documents.setdefault(relative_path, document)
        self.report(Problem("schema", content, path))
        return None
