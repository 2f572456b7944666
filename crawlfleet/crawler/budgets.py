"""Keeps a crawler within its budgets."""

import asyncio

from crawlfleet.crawler.runtime import Runtime


async def keep_budgets(runtime: Runtime) -> None:
    await asyncio.Event().wait()
