"""The entries of `returns`: one content block each."""

import mimetypes
from typing import Annotated, Self

from pydantic import model_validator

from flowops.model.base import Model, doc, make_shorthand, require_one
from flowops.model.modifiers import Conditional


class MediaSpec(Model):
    """An image or an audio clip."""

    file: str | None = doc("A file to send unchanged, relative to the flow.", None)
    data: str | None = doc("The content in base64. May contain expressions.", None)
    mime_type: str | None = doc("The media type. For a file, the default depends on its extension.", None)

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        require_one(self, ("file", "data"))
        if self.mime_type is None:
            # A new MimeTypes uses only Python's built-in table, so the result is the same on every machine.
            table = mimetypes.MimeTypes()
            table.add_type("audio/x-wav", ".wav")  # what clients of existing flows get; Python says audio/vnd.wave
            self.mime_type = table.guess_file_type(self.file or "")[0]
        if self.mime_type is None:
            raise ValueError("this needs a `mime_type`")
        return self


Media = Annotated[MediaSpec, make_shorthand("file", str | MediaSpec)]


class Resource(Model):
    """A document embedded in the result."""

    uri: str = doc("The document's URI.")
    mime_type: str | None = doc("Its media type.", None)
    text: str | None = doc("Its content, as text.", None)
    blob: str | None = doc("Its content, in base64.", None)

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        require_one(self, ("text", "blob"))
        return self


class ReturnSpec(Conditional):
    """One content block of the result."""

    text: str | None = doc("A template.", None)
    file: str | None = doc("A file that contains a template, relative to the flow.", None)
    image: Media | None = doc("An image: a file's path, or its data.", None)
    audio: Media | None = doc("An audio clip: a file's path, or its data.", None)
    resource: Resource | None = doc("An embedded document.", None)

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        require_one(self, ("text", "file", "image", "audio", "resource"))
        return self


Return = Annotated[ReturnSpec, make_shorthand("text", str | ReturnSpec)]
