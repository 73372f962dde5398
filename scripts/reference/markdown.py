"""Writing Markdown."""


def render_table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def render_fence(info, text):
    return f"```{info}\n{text.strip()}\n```"


def render_page(*parts):
    return "\n\n".join(["<!-- Written by `make generated`. -->", *filter(None, parts)]) + "\n"
