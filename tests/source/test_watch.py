"""The watcher detects changes through events alone; the periodic rescan is disabled here."""

import asyncio
import shutil
from contextlib import aclosing, asynccontextmanager

import pytest

from flowops.source.watch import watch_project

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def start_watcher(root, **options):
    """Yield a function that waits until the watcher is idle, runs an action, and returns whether it fired."""
    hinted = asyncio.Event()

    async def consume_events():
        async with aclosing(watch_project(root, rescan_interval=3600, **options)) as changes:
            async for _ in changes:
                hinted.set()

    async def is_hinted(seconds):
        try:
            await asyncio.wait_for(hinted.wait(), seconds)
        except TimeoutError:
            return False
        hinted.clear()
        return True

    async def apply_change(action, seconds=20):
        while "poll" not in options and await is_hinted(0.5):
            pass
        action()
        return await is_hinted(seconds)

    task = asyncio.create_task(consume_events())
    try:
        assert await is_hinted(20)
        yield apply_change
    finally:
        task.cancel()
        await asyncio.wait([task])


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("more\n")


async def test_new_directories_are_watched(tmp_path):
    async with start_watcher(tmp_path, extra=lambda: ["prompts/deep/a.md"]) as change:
        for path in ("flows/new/a.yaml", "prompts/deep/a.md", "schemas/servers/a.json"):
            assert await change(lambda path=path: write(tmp_path / path))
            assert await change(lambda path=path: write(tmp_path / path)), path


async def test_replaced_directory_is_watched_again(tmp_path):
    write(flow := tmp_path / "flows/a.yaml")
    async with start_watcher(tmp_path) as change:
        assert await change(lambda: (shutil.rmtree(flow.parent), write(flow)))
        assert await change(lambda: write(flow))


async def test_links_are_followed(tmp_path):
    for version in "12":
        write(tmp_path / version / "shared/a.yaml")
        (tmp_path / version / "flows").mkdir()
        (tmp_path / version / "flows/a.yaml").symlink_to("../shared/a.yaml")
        (tmp_path / f"link{version}").symlink_to(version)
    async with start_watcher(tmp_path / "link1") as change:
        assert await change(lambda: (tmp_path / "link2").replace(tmp_path / "link1"))
        assert await change(lambda: write(tmp_path / "2/shared/a.yaml"))


async def test_growing_log_and_unrelated_directories_trigger_no_event(tmp_path):
    others = [tmp_path / "server.log", tmp_path / "node_modules/a/b.js"]
    for path in [*others, tmp_path / "flowops.yaml"]:
        write(path)
    async with start_watcher(tmp_path) as change:
        assert not await change(lambda: list(map(write, others)), seconds=0.5)
        assert await change(lambda: write(tmp_path / "flowops.yaml"))


async def test_polling_needs_no_events(tmp_path):
    async with start_watcher(tmp_path / "missing", poll=0.01) as change:
        assert await change(lambda: None)
