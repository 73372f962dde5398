"""A language client connected to a real `flowops lsp` process over stdio."""

import asyncio
import sys
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient

TIMEOUT_SECONDS = 60


class Editor:
    """A pygls client that tracks document versions and published diagnostics."""

    def __init__(self, root):
        self.root = root
        self.client = LanguageClient("editor", "1")
        self.published = {}
        self.versions = {}
        self.registrations = []
        self.messages = []
        self._updated = asyncio.Event()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def on_diagnostics(params):
            self.published[params.uri] = params
            self._updated.set()

        self.client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: self.registrations.append(params))
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))

    def get_uri(self, file):
        return (self.root / file).as_uri()

    def get_document(self, file):
        return types.TextDocumentIdentifier(self.get_uri(file))

    def set_text(self, file, text):
        """Open `file` with the unsaved `text`, or replace the text if it is already open."""
        version = self.versions[file] = self.versions.get(file, 0) + 1
        if version == 1:
            item = types.TextDocumentItem(self.get_uri(file), "yaml", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, self.get_uri(file))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close(self, file):
        del self.versions[file]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.get_document(file)))

    async def wait_for_diagnostics(self, file, until=lambda diagnostics: True):
        """Return the diagnostics for the latest version of `file`, once they satisfy `until`."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while True:
                self._updated.clear()
                last = self.published.get(self.get_uri(file))
                if last and last.version == self.versions.get(file) and until(last.diagnostics):
                    return list(last.diagnostics)
                await self._updated.wait()


@asynccontextmanager
async def start_editor(root, encoding="utf-16"):
    """Start `flowops lsp` for `root`, and yield an initialized `Editor`."""
    editor = Editor(root)
    client = editor.client
    await client.start_io(sys.executable, "-m", "flowops", "lsp", "--stdio")
    capabilities = types.ClientCapabilities(
        general=types.GeneralClientCapabilities(position_encodings=[encoding]),
        workspace=types.WorkspaceClientCapabilities(
            did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
        ),
    )
    try:
        await client.initialize_async(types.InitializeParams(capabilities, root_uri=root.as_uri()))
        client.initialized(types.InitializedParams())
        yield editor
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
