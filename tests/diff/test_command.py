"""`flowops diff` and `flowops graph` on real git repositories: finding the base, exit codes and formats."""

import json
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.in_memory import load_files, to_revision
from support.project import ProjectBuilder
from support.strategies import SCHEMAS, VALUES, mutate_schema

from flowops.diff.compare import ProjectDiff
from flowops.engine.arguments import ArgumentValidator
from flowops.steps.runtime import StepError

HELLO = "triggers: [{name: Hello}]\nreturns: [Hi.]\n"
ORDER = """
    triggers: [{name: Order}]
    steps:
      price: {value: 2}
      count: {value: 3}
      total: {value: "{{ steps.price * steps.count }}"}
      confirm: {ask: "Pay {{ steps.total }}?"}
      pay: {http: {url: "https://shop.test/pay", method: POST}}
      thanks: {flow: hello}
    returns: ["{{ steps.thanks.text }}"]
"""


@pytest.fixture
def repo(project):
    project.run_git("init", "-q")
    project.commit({"flows/hello.yaml": HELLO})
    project.run_git("switch", "-qc", "work")
    return project


def list_changes(project, ref="main"):
    result = project.run_cli("diff", "--against", ref, "--format", "json")
    assert result.exit_code < 2, result.stderr
    return [(change["level"], change["rule"], change["tool"]) for change in json.loads(result.stdout)]


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        ({"flows/hello.yaml": None}, [1, 1, 0]),
        ({"flows/hello.yaml": HELLO.replace("Hi", "Ho")}, [0, 1, 0]),
        ({"flows/b.yaml": HELLO.replace("Hello", "Other")}, [0, 0, 0]),
    ],
)
def test_exit_codes(repo, files, codes):
    repo.write(files)
    options = [[], ["--fail-on", "review"], ["--fail-on", "never"]]
    assert [repo.run_cli("diff", "--against", "main", *option).exit_code for option in options] == codes


def test_resaved_file_is_no_change(repo):
    repo.commit({"flows/hello.yaml": HELLO.replace("Hi.", "{file: a.md}"), "flows/a.md": "Café\nau lait\n"})
    repo.write(
        {
            name: b"\xef\xbb\xbf" + repo.read(name).replace("\n", "\r\n").encode()
            for name in ("flows/hello.yaml", "flows/a.md")
        }
    )
    assert repo.run_cli("diff", "--against", "HEAD").stdout == "No changes.\n"


def test_diff_compares_with_merge_base(repo):
    repo.commit({"flows/mine.yaml": HELLO.replace("Hello", "Mine")})
    repo.run_git("switch", "-q", "main")
    repo.commit({"flows/theirs.yaml": HELLO.replace("Hello", "Theirs")})
    repo.run_git("switch", "-q", "work")
    assert list_changes(repo) == [("safe", "text-tool-added", "mine")]
    repo.run_git("merge", "--no-commit", "main")
    assert list_changes(repo) == [("safe", "text-tool-added", "mine")]


def test_new_project_in_subdirectory_is_all_additions(repo):
    inner = ProjectBuilder(repo.root / "team tools/é")
    inner.write({"flows/a.yaml": HELLO, "flowops.yaml": "secrets: [T]\nauth: {tokens: [{secret: T}]}"})
    assert list_changes(inner) == [("safe", "text-tool-added", "hello")]
    inner.commit()
    inner.write({"flows/a.yaml": HELLO.replace("Hi", "Ho")})
    assert list_changes(inner, "HEAD") == [("review", "logic-changed", "hello")]


def test_moved_project_is_compared_with_its_old_directory(repo):
    repo.commit({"flows/b.yaml": HELLO.replace("Hello", "Other")})
    (repo.root / "tools").mkdir()
    repo.run_git("mv", "flows", "tools/flows")
    moved = ProjectBuilder(repo.root / "tools")
    assert list_changes(moved, "HEAD") == []
    assert list_changes(moved.write({"flows/b.yaml": None}), "HEAD") == [("breaking", "tool-removed", "other")]


@pytest.mark.parametrize(
    ("ref", "hint"),
    [
        ("mian", "Did you mean `main`?"),
        ("upstream/next", "`git fetch upstream next:refs/remotes/upstream/next`"),
        ("HEAD~9", "git has no commit `HEAD~9` here.\n"),
    ],
)
def test_hint_matches_ref(repo, ref, hint):
    for remote in ("origin", "upstream"):
        repo.run_git("remote", "add", remote, repo.root)
    assert hint in repo.run_cli("diff", "--against", ref).stderr


def test_oversized_mermaid_graph_is_omitted_without_affecting_others(repo):
    wide = {"triggers": [{"name": "A"}], "steps": {f"s{n}": {"value": n} for n in range(260)}, "returns": ["x"]}
    repo.write({"flows/a.yaml": json.dumps(wide), "flows/order.yaml": ORDER})
    page = repo.run_cli("diff", "--against", "main", "--format", "markdown").stdout
    assert (page.count("Too large to draw"), page.count("```mermaid")) == (1, 1)
    assert "maxEdges" in repo.run_cli("graph", "a").stderr


def test_blank_name_gives_no_empty_label(repo):
    repo.write({"flows/a.yaml": "triggers: [{name: ' ', as: internal}]\nreturns: [x]"})
    assert '(["#160;"])' in repo.run_cli("graph", "a").stdout


def test_stale_lock_hides_nothing(repo):
    repo.run_cli("compile")
    repo.commit({"flows/b.yaml": HELLO.replace("Hello", "Unrecorded")})
    repo.write({"flows/b.yaml": None, "flows/hello.yaml": HELLO.replace("Hello}", "Hello, scopes: [a]}")})
    assert list_changes(repo, "HEAD") == [
        ("breaking", "scope-added", "hello"),
        ("breaking", "tool-removed", "unrecorded"),
    ]


def test_shallow_clone_error_names_ref_to_fetch(repo, tmp_path_factory):
    repo.commit({"flows/b.yaml": HELLO.replace("Hello", "Other")})
    clone = tmp_path_factory.mktemp("clone")
    repo.run_git("clone", "-q", "--depth=1", repo.root.as_uri(), clone)
    shallow = ProjectBuilder(clone)
    for _ in ("without the branch", "without the history"):
        result = shallow.run_cli("diff", "--against", "origin/main")
        assert result.exit_code == 2
        shallow.run_git("fetch", "--depth=1", "origin", "main:refs/remotes/origin/main")
        hint = re.search("`git (fetch --unshallow .*?)`", result.stderr)[1]
    shallow.run_git(*hint.split())
    assert list_changes(shallow, "origin/main") == [("safe", "text-tool-added", "other")]


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", ""])
def test_unknown_ref_is_reported(repo, ref):
    result = repo.run_cli("diff", f"--against={ref}")
    assert result.exit_code == 2
    assert f"no commit `{ref}`" in result.stderr


def test_diff_fails_without_git_or_with_lint_errors(project):
    assert "git repository" in project.write({"flows/a.yaml": HELLO}).run_cli("diff", "--against", "main").stderr
    project.run_git("init", "-q")
    project.commit()
    result = project.write({"flows/a.yaml": "["}).run_cli("diff", "--against", "main", "--fail-on", "never")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "flows/a.yaml" in result.stderr


def test_graph_of_a_flow_and_of_the_project(repo):
    repo.write({"flows/shop/order.yaml": ORDER})
    assert repo.run_cli("graph", "shop/order").stdout.splitlines() == [
        "flowchart TD",
        '  n0(["order"])',
        '  n1["price<br>value"]',
        '  n2["count<br>value"]',
        '  n3["total<br>value"]',
        '  n4{{"confirm<br>ask"}}',
        '  n5[["pay<br>http"]]',
        '  n6["thanks<br>flow hello"]',
        '  n7(["result"])',
        *(f"  n{a} --> n{b}" for a, b in ["01", "02", "13", "23", "34", "45", "56", "67"]),
    ]
    assert repo.run_cli("graph", "order").stdout == repo.run_cli("graph", "flows/shop/order.yaml").stdout
    assert {'  n4[("shop.test<br>host")]', "  n2 --> n4", "  n2 --> n0"} <= set(
        repo.run_cli("graph").stdout.splitlines()
    )
    assert "Did you mean `shop/order`" in repo.run_cli("graph", "shop/ordr").stderr


def test_markdown_marks_the_changed_steps(repo):
    repo.commit({"flows/order.yaml": ORDER})
    repo.write({"flows/order.yaml": ORDER.replace("value: 2", "value: 4").replace("confirm:", "check:")})
    page = repo.run_cli("diff", "--against", "HEAD", "--format", "markdown").stdout
    marked = dict(re.findall(r'"(\w+)<br>.*:::(\w+)', page))
    assert marked == {"price": "changed", "check": "added", "confirm": "removed"}
    assert page.count("```mermaid") == 1


HOSTILE = (
    '"]; click n0 x\n```\n::error::x ##[error]x | `` <img src=x> [a](http://e.test) www.e.test @all #1 *b* \\|'
    " $x$ %%{init}%% direction TB \x1b[2J \u202e &lt;"
)


def test_author_text_is_escaped(repo):
    def build_flow(text):
        trigger = {"name": HOSTILE, "tool": "t", "description": text, "parameters": {HOSTILE: {"enum": [text, 1]}}}
        internal = {"name": HOSTILE + "2", "as": "internal"}
        return {"flows/<b>`a|b.yaml": json.dumps({"triggers": [trigger, internal], "returns": ["x"]})}

    repo.commit(build_flow(HOSTILE))
    repo.write(build_flow("plain"))
    page, text, data = (
        repo.run_cli("diff", "--against", "HEAD", "--format", f).stdout for f in ("markdown", "text", "json")
    )
    assert [change["rule"] for change in json.loads(data)] == ["parameter-narrowed", "description-changed"]
    for output in (page, text, data):
        assert not re.search(r"(?m)^\s*::|##\[|[\x1b\u202e]", output)
    html = MarkdownIt().enable(["table", "strikethrough"]).render(page)
    assert set(re.findall(r"<(\w+)", html)) == {
        "h2",
        "h3",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "strong",
        "code",
        "pre",
    }
    assert (html.count("<td>"), html.count("<pre>"), html.count("<strong>")) == (8, 1, 1)
    assert not re.search(r"@all|#1|://|www\.", re.sub(r"(?s)<code.*?</code>", "", html))
    for label in re.findall(r'(?m)^  n\d+\W+?"(.*)"', page):
        assert re.fullmatch(r"(?:[\w ./-]|#\d+;|<br>)*", label)
        assert "direction TB" not in label


def test_large_diff_fits_comment_size_limit(repo):
    triggers = [{"name": f"T{n}", "description": f"{n} " * 80} for n in range(400)]
    repo.commit({"flows/a.yaml": json.dumps({"triggers": triggers, "returns": ["x"]})})
    repo.write({"flows/a.yaml": json.dumps({"triggers": [{"name": t["name"]} for t in triggers], "returns": ["x"]})})
    page = repo.run_cli("diff", "--against", "HEAD", "--format", "markdown").stdout
    assert len(page) < 65_536
    assert "400 to review" in page
    assert "More changes do not fit" in page


def build_revision(parameter):
    flow = {"triggers": [{"name": "T", "parameters": {} if parameter is None else {"p": parameter}}], "returns": ["x"]}
    project = load_files({"flows/a.yaml": json.dumps(flow)})
    assume(not project.analysis.has_errors)
    return to_revision(project)


def iter_accepted_arguments(side):
    parameters = ArgumentValidator(side.tools["t"].inputSchema)
    for arguments in [{}, *({"p": value} for value in VALUES)]:
        try:
            parameters.validate(arguments)
            yield repr(arguments)
        except StepError:
            pass


@settings(max_examples=150)
@given(SCHEMAS.flatmap(lambda schema: st.tuples(st.just(schema), mutate_schema(schema))), st.booleans(), st.booleans())
def test_valid_calls_stay_valid_unless_diff_is_breaking(pair, was_optional, is_optional):
    sides = build_revision(pair[0] | {"optional": was_optional}), build_revision(pair[1] | {"optional": is_optional})
    for old, new in (sides, sides[::-1]):
        if not any(change.level == "breaking" for change in ProjectDiff(old, new).changes):
            assert set(iter_accepted_arguments(old)) <= set(iter_accepted_arguments(new))
