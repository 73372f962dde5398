"""The wrapper through which tests read the result of a tool call."""

import json


class CallResult(dict):
    """A `CallToolResult` as JSON, with accessors that assert the success or failure that they depend on."""

    def __init__(self, result, outcome=None):
        super().__init__(result)
        self.outcome = outcome

    @property
    def is_error(self):
        return bool(self["isError"])

    @property
    def serialized(self):
        return json.dumps(self, ensure_ascii=False)

    @property
    def texts(self):
        """The text blocks of a successful call."""
        assert not self.is_error, self["content"][0]["text"]
        return [block["text"] for block in self["content"] if block["type"] == "text"]

    @property
    def text(self):
        return self.texts[0]

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error_summary(self):
        """The readable text of a failed call."""
        assert self.is_error, self
        return self["content"][0]["text"]

    @property
    def report(self):
        """The JSON report of a failed call."""
        assert self.is_error, self
        return json.loads(self["content"][1]["text"])

    @property
    def error(self):
        return self.report["failedAt"]["error"]

    @property
    def code(self):
        return self.report["code"]

    @property
    def writes(self):
        return [(write["step"], write["outcome"]) for write in self.report.get("writes", [])]
