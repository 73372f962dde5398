"""Runs a flow's steps in the order of its plan."""

import asyncio

from flowops.engine.prepared import PreparedStep
from flowops.engine.run import FlowRun
from flowops.engine.step import run_step
from flowops.engine.tasks import run_concurrently


async def run_stages(flow: FlowRun) -> None:
    for index, stage in enumerate(flow.prepared.stages):
        if index in flow.prepared.parallel_stages:
            await _run_parallel_stage(flow, stage)
        else:
            for step in stage:
                await run_step(flow, step)


async def _run_parallel_stage(flow: FlowRun, stage: list[PreparedStep]) -> None:
    finished = {step.id: asyncio.Event() for step in stage}
    pending = iter(stage)  # in dependency order, so any number of workers makes progress

    async def run_steps() -> None:
        for step in pending:
            for dependency in step.dependencies:
                await finished[dependency].wait()
            await run_step(flow, step)
            finished[step.id].set()

    await run_concurrently(flow.run, run_steps, len(stage))
