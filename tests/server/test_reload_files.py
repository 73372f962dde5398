"""`serve --watch` under each kind of file change, with continuous client traffic."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager

import pytest
from support.serving import serve_http, wait_until_async
from support.shop_api import ShopApi
from support.traffic import (
    build_text_flow,
    call_continuously,
    call_for_text,
    filter_log_events,
    publish,
    wait_for_reload_failure,
)

pytestmark = pytest.mark.anyio

FROM_TEMPLATE = """
    triggers: [{name: Say}]
    steps: {text: {template: {file: ../prompts/say.md}}}
    returns: ["{{ steps.text }}"]
"""


@asynccontextmanager
async def serve_with_traffic(root, *arguments, env=None):
    with serve_http(root, *(arguments or ["--watch"]), env=env) as server:
        async with server.connect() as client, call_continuously(client) as traffic:
            yield server, client, traffic


def list_tool_names(server):
    return {tool["name"] for tool in server.post("modern", "tools/list").json()["result"]["tools"]}


def replace_symlink(link, target):
    (scratch := link.with_name("..scratch")).symlink_to(target)
    scratch.replace(link)


async def test_every_editor_save_strategy_reloads(project):
    project.write({"flows/say.yaml": build_text_flow("1"), "flows/other.yaml": build_text_flow("other", "Other")})
    flow = project.root / "flows/say.yaml"
    async with serve_with_traffic(project.root) as (server, _, traffic):
        flow.with_name(".say.yaml.swp").write_text(build_text_flow("renamed over"))
        flow.with_name(".say.yaml.swp").replace(flow)
        await traffic.wait_for_text("renamed over")

        flow.rename(flow.with_name("say.yaml~"))
        await asyncio.sleep(0.15)  # a slow editor, not a wait for the server
        flow.write_text(build_text_flow("moved away first"))
        await traffic.wait_for_text("moved away first")

        with flow.open("w") as truncated:
            await asyncio.sleep(0.15)
            truncated.write(build_text_flow("truncated first"))
        await traffic.wait_for_text("truncated first")
        assert list_tool_names(server) == {"say", "other"}
    assert traffic.versions == ["1", "renamed over", "moved away first", "truncated first"]


async def test_template_file_reloads_and_is_never_served_truncated(project):
    project.write({"flows/say.yaml": FROM_TEMPLATE, "prompts/say.md": "one"})
    async with serve_with_traffic(project.root) as (_, _, traffic):
        with (project.root / "prompts/say.md").open("w") as truncated:
            await asyncio.sleep(0.15)
            truncated.write("two")
        await traffic.wait_for_text("two")
    assert traffic.versions == ["one", "two"]


async def test_syntax_error_keeps_the_last_good_bundle(project):
    project.write({"flows/say.yaml": build_text_flow("1")})
    async with serve_with_traffic(project.root) as (server, _, traffic):
        good = server.get("/readyz").json()
        project.write({"flows/say.yaml": build_text_flow("{{ input. }}")})
        (finding,) = (await wait_for_reload_failure(server, "template-syntax"))["findings"]
        assert (finding["file"], finding["line"]) == ("flows/say.yaml", 2)
        assert server.get("/readyz").status_code == 200
        assert server.get("/readyz").json() == good | {"last_reload_failed": True}
        await traffic.wait_for_calls()

        project.write({"flows/say.yaml": build_text_flow("1")})
        await wait_until_async(lambda: server.get("/readyz").json() == good)
        project.write({"flows/say.yaml": build_text_flow("2")})
        await traffic.wait_for_text("2")
        assert len(filter_log_events(server, "reload_failed")) == 1
    assert traffic.versions == ["1", "2"]


async def test_new_subdirectory_and_deleted_file_reload(project):
    project.write({"flows/say.yaml": build_text_flow("1")})
    async with serve_with_traffic(project.root) as (server, client, _):
        project.write({"flows/team/new/extra.yaml": build_text_flow("extra", "Extra")})
        await wait_until_async(lambda: list_tool_names(server) == {"say", "extra"})
        assert await call_for_text(client, "extra") == "extra"
        (project.root / "flows/team/new/extra.yaml").unlink()
        await wait_until_async(lambda: list_tool_names(server) == {"say"})


async def test_undecodable_file_names_do_not_stop_reloading(project):
    project.write({"flows/say.yaml": build_text_flow("1")})
    async with serve_with_traffic(project.root) as (_, _, traffic):
        for number, path in enumerate(("flows/caf\udce9.txt", "flows/caf\udce9/notes.txt", "notes.txt"), 2):
            project.write({path: "Latin-1", "flows/say.yaml": build_text_flow(number)})
            await traffic.wait_for_text(str(number))


@pytest.mark.parametrize("is_linked_work_tree", [False, True])
async def test_checkout_is_served_atomically(project, tmp_path, is_linked_work_tree):
    def build_version(text):
        return {
            "flows/a.yaml": FROM_TEMPLATE.replace("{{ steps.text }}", text + " {{ steps.text }}"),
            "notes.txt": text,
            "prompts/say.md": text,
        }

    first = publish(project, build_version("1") | {".gitattributes": "*.txt filter=slow\n"})
    publish(project, build_version("2"))
    root = tmp_path / "linked" if is_linked_work_tree else project.root
    if is_linked_work_tree:
        project.run_git("worktree", "add", "--detach", root)
    async with serve_with_traffic(root) as (_, _, traffic):
        # The filter blocks git between the flow and its template, for longer than the debounce interval.
        slow_checkout = ("-C", root, "-c", "filter.slow.smudge=sleep 1; cat", "checkout", "--quiet", first)
        await asyncio.to_thread(project.run_git, *slow_checkout)
        await traffic.wait_for_text("1 1")
    assert traffic.versions == ["2 2", "1 1"]


async def test_config_map_swap_reloads(project):
    """The kubelet writes a new directory, renames a link to it over `..data`, and removes the old one."""
    project.write({f"..v{n}/flows/say.yaml": build_text_flow(f"{n} {{{{ vars.n }}}}") for n in (1, 2, 3)})
    project.write({f"..v{n}/flowops.yaml": f"vars: {{n: {n}}}" for n in (1, 2, 3)})
    (project.root / "flows").rmdir()
    for link, target in {"..data": "..v1", "flows": "..data/flows", "flowops.yaml": "..data/flowops.yaml"}.items():
        (project.root / link).symlink_to(target)
    async with serve_with_traffic(project.root) as (_, _, traffic):
        for n in (2, 3):
            replace_symlink(project.root / "..data", f"..v{n}")
            shutil.rmtree(project.root / f"..v{n - 1}")
            await traffic.wait_for_text(f"{n} {n}")
    assert traffic.versions == ["1 1", "2 2", "3 3"]


async def test_retargeted_root_symlink_reloads(project):
    flow = 'triggers: [{name: Say}]\nsteps: {a: {command: {argv: [cat, data]}}}\nreturns: ["%s {{ steps.a.stdout }}"]'
    project.write({"1/flows/say.yaml": flow % 1, "1/data": "1", "2/flows/say.yaml": flow % 2, "2/data": "2"})
    (root := project.root / "current").symlink_to("1")
    with serve_http(project.root, "--watch", root_option=root) as server:
        async with server.connect() as client, call_continuously(client, interval=0.05) as traffic:
            replace_symlink(root, "2")
            await traffic.wait_for_text("2 2")
            project.write({"2/flows/say.yaml": flow % 3})
            await traffic.wait_for_text("3 2")
    assert traffic.versions == ["1 1", "2 2", "3 2"]


async def test_deleted_project_keeps_serving_and_reloads_when_restored(project):
    project.write({"flows/say.yaml": build_text_flow("1"), "flowops.yaml": "name: tools"})
    async with serve_with_traffic(project.root) as (server, _, traffic):
        shutil.rmtree(project.root)
        await wait_for_reload_failure(server, "no flows any more")
        await traffic.wait_for_calls()
        project.write({"flows/say.yaml": build_text_flow("2")})
        await traffic.wait_for_text("2")


async def test_settings_reload_and_wait_for_their_secrets(project, tmp_path_factory):
    secret = tmp_path_factory.mktemp("secrets") / "key"
    keyed = """
        triggers: [{name: Keyed}]
        steps: {a: {http: {url: "{{ vars.api }}/items/1", headers: {x-key: "{{ secrets.KEY }}"}}}}
        returns: ["{{ steps.a.status }}"]
    """
    project.write({"flows/say.yaml": build_text_flow("{{ vars.n }}"), "flowops.yaml": "vars: {n: 1}"})
    with ShopApi() as shop:
        async with serve_with_traffic(project.root, "--poll", "0.05", env={"KEY_FILE": str(secret)}) as (
            server,
            _,
            traffic,
        ):
            project.write({"flowops.yaml": f'vars: {{n: 2, api: "{shop.url}"}}\nsecrets: [KEY]'})
            await wait_for_reload_failure(server, "the secret KEY")
            await traffic.wait_for_calls()
            assert traffic.versions == ["1"]

            secret.write_text("first-key")
            await traffic.wait_for_text("2")
            project.write({"flows/keyed.yaml": keyed})
            await wait_until_async(lambda: "keyed" in list_tool_names(server))
            secret.write_text("rotated-key")
            await wait_until_async(lambda: server.call("keyed") and "rotated-key" in shop.requests[-1].headers["x-key"])


async def test_pin_reloads(project):
    def build_pin(read_only):
        tool = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": read_only}}
        return {"schemas/servers/docs.json": json.dumps({"version": 1, "tools": {"find": tool}})}

    def is_read_only():
        find, _ = server.post("modern", "tools/list").json()["result"]["tools"]
        return find["annotations"]["readOnlyHint"]

    find = 'triggers: [{name: Find}]\nsteps: {a: {mcp: {server: docs, tool: find}}}\nreturns: ["{{ steps.a.text }}"]'
    project.write({"flowops.yaml": "servers: {docs: {command: docs}}", "flows/find.yaml": find} | build_pin(True))
    project.write({"flows/say.yaml": build_text_flow("1")})
    async with serve_with_traffic(project.root) as (server, _, _):
        assert is_read_only()
        project.write(build_pin(False))
        await wait_until_async(lambda: not is_read_only())


async def test_served_name_stays_with_its_trigger(project):
    project.write({"flows/z.yaml": build_text_flow("first")})
    async with serve_with_traffic(project.root) as (server, client, traffic):
        project.write({"flows/a.yaml": build_text_flow("second")})
        await wait_until_async(lambda: list_tool_names(server) == {"say", "say_2"})
        assert await call_for_text(client, "say_2") == "second"

        # Without a lock, `compile` assigns the unsuffixed name to the first flow by id.
        assert project.run_cli("compile").exit_code == 0
        await wait_for_reload_failure(server, "is being served for")
        await traffic.wait_for_calls()
    assert traffic.versions == ["first"]


async def test_locked_waits_for_the_lock(project):
    publish(project, {"flows/say.yaml": build_text_flow("1")})
    async with serve_with_traffic(project.root, "--watch", "--locked") as (server, _, _):
        project.write({"flows/extra.yaml": build_text_flow("extra", "Extra")})
        await wait_for_reload_failure(server, "Run `flowops compile`")
        assert list_tool_names(server) == {"say"}
        assert project.run_cli("compile").exit_code == 0
        await wait_until_async(lambda: list_tool_names(server) == {"say", "extra"})


async def test_bundle_file_is_watched(project, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("artifacts") / "bundle.json"

    def build(files):
        project.write(files)
        assert project.run_cli("compile", "-o", str(bundle)).exit_code == 0

    build({"flows/z.yaml": build_text_flow("1")})
    async with serve_with_traffic(bundle.parent, "--watch", "--bundle", bundle) as (server, _, traffic):
        build({"flows/z.yaml": build_text_flow("2")})
        await traffic.wait_for_text("2")
        bundle.write_bytes(bundle.read_bytes()[:-20])
        await wait_for_reload_failure(server, "is not a bundle")
        (project.root / "flowops.lock").unlink()
        build({"flows/a.yaml": build_text_flow("another trigger")})
        await wait_for_reload_failure(server, "is being served for")
        await traffic.wait_for_calls()
    assert traffic.versions == ["1", "2"]


async def test_call_finishes_on_the_bundle_it_began_with(project):
    with ShopApi() as shop:
        project.write(shop.build_files() | {"flows/say.yaml": build_text_flow("1")})
        async with serve_with_traffic(project.root) as (_, client, traffic):
            held = asyncio.create_task(call_for_text(client, "slow_read"))
            await wait_until_async(lambda: shop.requests)
            project.write(
                {"flows/slow.yaml": build_text_flow("new", "Slow read"), "flows/say.yaml": build_text_flow("2")}
            )
            await traffic.wait_for_text("2")
            assert await call_for_text(client, "slow_read") == "new"
            shop.released.set()
            assert await held == "finished"
