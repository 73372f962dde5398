"""Detection and masking of literal credentials in a source file, by name or by format."""

import re

from flowops._utils.casing import to_snake_case

_NAME = re.compile(
    r"(^|_)(auth|authorization|authentication|cookie|passw(or)?d|pwd|pass_?phrase|credentials?|jwt|bearer|session_?id"
    r"|[a-z]*secret|[a-z]*token|[a-z]*api_?key|(access|secret|private|subscription|app|auth|license|consumer)_?key)$"
)
_PAGING = re.compile(r"(^|_)(page|next|prev|previous|continuation|pagination|sync|cursor)_?token$")
# These denote credentials in a URL or a header, but not in a JSON body or a prompt.
_SHORT_NAME = re.compile(r"(^|_)(key|sig|signature|app_?id|session|pass)$")
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|api-?key|key) +", re.IGNORECASE)

# Token formats of well-known services, and the secret part of their webhook URLs.
TOKEN_PATTERN = re.compile(
    r"\b(?:sk-(?=[a-z_-]*[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-[\w-]{10,}|AKIA[0-9A-Z]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)\d+/[\w-]{20,}|(?<=/bot)\d+:[\w-]{30,}",
    re.ASCII,
)

MASK = "***"
SEPARATOR = "\x1f"  # joins the arguments of a command line for `mask_string`; `\s` matches it
# Names whose value is as often a setting, as in `auth: none` or `?key=staging`.
_AMBIGUOUS_NAME = re.compile(r"(?i)-*(auth(entication)?|(?!.*(api|access|secret|private|auth)).*(key|session))")
_PLAIN_WORD = re.compile(r"[a-z_-]{1,15}|[A-Z_]{1,15}")
_URL_USER_INFO = re.compile(r"(?<=://)[^\s/?#{]+(?=@)")
_VALUE = r"""(?<=\x1f)[^\x1f{]+|(?<=["'])[^"'\x1f{]+|(?:(?i:bearer|basic) +)?[^\s&"'{]+"""
_ASSIGNMENT = re.compile(rf"""(?<![\w-])(--[\w-]+(?=\s)|[\w-]+(?="?[=:]))"?[=: \x1f] *["']?(?=({_VALUE}))""")
# `-u user:password`, and the short password options of well-known programs.
_PASSWORD_OPTION = re.compile(
    r"""((?:(?<!\S)(?:-[a-zA-Z]{0,4}[uU]\s?|--(?:proxy-)?user[\s=])["']?(?!\d+:\d)[^\s:]+:(?!//)"""
    + "".join(
        rf"|\b(?:{programs})\b[^|;&\n]{{0,500}}?\s{option}"
        for programs, option in (
            (r"mysql\w*|mariadb", "-p"),
            (r"sshpass|login|mongo\w*", r"-p\s?"),
            (r"sqlcmd|bcp|zip|unzip", r"-P\s?"),
            (r"ldap\w+", r"-w\s?"),
            ("redis-cli", r"-a\s"),
        )
    )
    + rf""")["']?)(?:{_VALUE})"""
)


def is_credential_name(name: str, *, in_header_or_url: bool = False) -> bool:
    """Return whether `name` denotes a credential. Set `in_header_or_url` for a header or query name."""
    words = to_snake_case(name)
    if _PAGING.search(words) or words.endswith(("idempotency_key", "sort_key")):
        return False
    return bool(_NAME.search(words) or (in_header_or_url and _SHORT_NAME.search(words)))


def is_credential_value(name: str, value: str, in_header_or_url: bool) -> bool:
    """Return whether `value` is a credential, judged by `name` and, if that is ambiguous, by its own form."""
    is_setting = _AMBIGUOUS_NAME.fullmatch(name) and _PLAIN_WORD.fullmatch(value)
    return not is_setting and is_credential_name(name, in_header_or_url=in_header_or_url)


def mask_string(text: str) -> str:
    """Mask known token formats, a URL's user info, password options, and the value in `token=X` or `--token X`."""
    parts, end = [], 0
    for match in _ASSIGNMENT.finditer(text):
        is_query = text[match.start() - 1 : match.start()] in ("?", "&")
        if match.start() >= end and is_credential_value(match[1], match[2], is_query):
            parts += [text[end : match.end()], MASK]
            end = match.end(2)
    text = _PASSWORD_OPTION.sub(rf"\1{MASK}", "".join(parts) + text[end:])
    return TOKEN_PATTERN.sub(MASK, _URL_USER_INFO.sub(MASK, text))


def get_auth_scheme(value: str) -> str:
    """Return the authentication scheme prefix of `value`, such as `Bearer `, or an empty string."""
    return match[0] if (match := _SCHEME.match(value)) else ""


def is_credential(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(value) and (is_credential_name(name) or bool(TOKEN_PATTERN.search(value)))
