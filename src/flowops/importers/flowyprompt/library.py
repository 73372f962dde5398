"""Saved templates that are imported with flows, and the shared files written for them."""

from flowops.importers.draft import ImportDraft
from flowops.importers.flowyprompt.templates import PromptTemplate
from flowops.importers.names import NameAllocator, to_file_stem

DIRECTORY = "templates"


class TemplateLibrary:
    """Indexes saved templates by file name, id and title."""

    def __init__(self, draft: ImportDraft) -> None:
        self.templates: list[PromptTemplate] = []
        self.used: dict[PromptTemplate, dict[str, str]] = {}  # file path by generated text
        self._by_file: dict[str, PromptTemplate] = {}
        self._by_id: dict[str, PromptTemplate] = {}
        self._by_title: dict[str, PromptTemplate] = {}
        self._draft = draft
        self._stems = NameAllocator()

    def add(self, template: PromptTemplate, file_stem: str) -> None:
        self.templates.append(template)
        self._by_file.setdefault(file_stem, template)
        self._by_id.setdefault(template.id, template)
        self._by_title.setdefault(template.title, template)

    def find(self, selected: str) -> PromptTemplate | None:
        """Look up by file name, as FlowyPrompt's server does, then by id, as its editor does, then by title."""
        by_file = self._by_file.get(selected.removesuffix(".json"))
        return by_file or self._by_id.get(selected) or self._by_title.get(selected)

    def add_shared_file(self, template: PromptTemplate, text: str) -> str:
        """Add a shared file for each distinct `text` of the template; return its path relative to flows/."""
        paths = self.used.setdefault(template, {})
        if text not in paths:
            path = paths[text] = f"{DIRECTORY}/{self._stems.allocate(to_file_stem(template.title, 'template'))}.md"
            self._draft.files[path] = text
            if len(paths) > 1:
                message = f"its placeholders are bound in another way too, which is in {path}"
                self._draft.warn(template.location, message)
        return paths[text]
