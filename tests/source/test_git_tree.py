"""A commit read from git's objects has the same content as its checkout."""

import os
import socket
import threading

import pytest

from flowops.source.git import GitError, GitTree, run_git
from flowops.source.tree import DiskTree, UnreadableError

FILES = {
    "flowops.yaml": "name: x\n",
    "flows/a.yaml": "a\n",
    "flows/same.yaml": "a\n",
    "flows/empty.yaml": "",
    "flows/café menu/tab\tand\nnewline.yaml": "odd\r\n",
    "flows/.hidden/b.yaml": "b\n",
    "flows/big.yaml": "x" * 500,
    "shared/deep/c.yaml": "c\n",
    "..data/d.yaml": "d\n",
    ".env": "KEY=1\n",
}
LINKS = {
    "flows/file.yaml": "../shared/deep/c.yaml",
    "flows/chain.yaml": "file.yaml",
    "flows/folder": "../shared",
    "flows/through.yaml": "folder/../flowops.yaml",
    "flows/config-map.yaml": "../..data/d.yaml",
    "flows/dangling.yaml": "nothing.yaml",
    "flows/loop.yaml": "loop.yaml",
    "flows/up": ".",
    "flows/dot.yaml": "../.env",
    "flows/out.yaml": "../../outside.yaml",
}


def commit(repo, prefix, links):
    root = repo / prefix
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    for path, target in links.items():
        (root / path).symlink_to(target)
    (root.parent / "outside.yaml").write_text("outside\n")
    run_git("init", "-q", cwd=repo)
    run_git("add", "-f", ".", cwd=repo)
    run_git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Files", cwd=repo)
    return GitTree(root, "HEAD", prefix), DiskTree(root)


def read(tree, path):
    try:
        content = tree.read(path, 100)
    except UnreadableError as error:
        return str(error)
    return "too long" if content and len(content) > 100 else content


@pytest.mark.parametrize("prefix", ["", "team [a]/tools"])
def test_commit_matches_its_checkout(tmp_path, prefix):
    in_git, on_disk = commit(tmp_path / "repo", prefix, {**LINKS, "flows/absolute.yaml": tmp_path / "outside.yaml"})
    assert in_git.list_files("flows") == on_disk.list_files("flows")
    assert in_git.list_files("schemas/servers") == []
    paths = [*on_disk.list_files("flows"), *FILES, "flows", "missing.yaml", "flows/a.yaml/below"]
    assert {path: read(in_git, path) for path in paths} == {path: read(on_disk, path) for path in paths}
    assert read(in_git, "flows/folder/deep/c.yaml") == b"c\n"
    assert read(in_git, "flows/out.yaml") == "flows/out.yaml is a link to a path outside the project"


def test_directory_symlink_leaving_project_is_rejected(tmp_path):
    in_git, _ = commit(tmp_path, "project", {"flows/away": "../.."})
    with pytest.raises(UnreadableError, match="flows/away is a link to a path outside"):
        in_git.list_files("flows")


def test_hooks_variables_do_not_redirect_git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other"))
    in_git, _ = commit(tmp_path / "repo", "", {})
    assert in_git.read("flows/a.yaml", 100) == b"a\n"
    assert not (tmp_path / "other").exists()


def test_unknown_commit_is_reported(tmp_path):
    commit(tmp_path, "project", {})
    with pytest.raises(GitError, match="nowhere"):
        GitTree(tmp_path, "nowhere")


def test_missing_git_is_user_error(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(GitError, match="cannot run git"):
        run_git("version")


@pytest.mark.parametrize("credentials", ["hunter2", "user:hunter2", "user:hunter2@hunter3", "user:hunter%32"])
def test_credentials_stay_out_of_errors(credentials):
    # This command quotes its argument, and makes no connection.
    with pytest.raises(GitError) as raised:
        run_git("rev-parse", "--resolve-git-dir", f"https://{credentials}@git.example.com/a?token=hunter4")
    assert "hunter" not in str(raised.value)
    assert "git.example.com" in str(raised.value)


@pytest.mark.parametrize("stop", [None, threading.Event()])
def test_unresponsive_remote_times_out_and_helpers_are_killed(stop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a.git"
        with pytest.raises(GitError, match="did not finish in 1 s"):
            run_git("ls-remote", url, timeout=1, stop_event=stop, env={"no_proxy": "127.0.0.1"})
        silent.settimeout(10)
        with silent.accept()[0] as connection:
            connection.settimeout(10)
            assert connection.makefile("rb").read().startswith(b"GET /a.git")
