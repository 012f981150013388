"""The routes. Each needs Jupyter's authentication, and only passes its request to the manager."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from tornado import web

from ...runtime.errors import NotFoundError, WorkbenchError
from .manager import Manager, OutsideRoot


class _Route(APIHandler):
    auth_resource = "contents"  # a database is one of the user's files

    def initialize(self, manager: Manager) -> None:
        self.manager = manager

    @property
    def db(self) -> str:
        return self.get_query_argument("db", "", strip=False)

    async def reply(self, work: Callable[..., Any], *arguments: object) -> None:
        """Work on a thread: a database that is being written may keep its readers waiting."""
        try:
            answer = await asyncio.to_thread(work, *arguments)
        except WorkbenchError as error:
            missing = isinstance(error, NotFoundError)
            self.set_status(403 if isinstance(error, OutsideRoot) else 404 if missing else 400)
            answer = {"message": str(error)}
        await self.finish(json.dumps(answer))


class Winners(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.reply(self.manager.winners, self.db, self.get_query_argument("filter", ""))


class History(_Route):
    @web.authenticated
    @authorized
    async def get(self, winner: str) -> None:
        await self.reply(self.manager.history, self.db, int(winner))


class Change(_Route):
    @web.authenticated
    @authorized
    async def post(self, winner: str, action: str) -> None:
        await self.reply(self.manager.change, self.db, int(winner), action)


class Export(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        name = self.get_query_argument("name", "", strip=False) or None
        form, template, values, combinations = (
            self.get_query_argument(key, "")
            for key in ("format", "template", "values", "combinations")
        )
        settings = (template, values, combinations == "true")
        await self.reply(self.manager.export, self.db, name, form, *settings)


class Templates(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.reply(self.manager.templates, self.get_query_argument("folder", "", strip=False))


class Language(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.reply(self.manager.language)


class Script(JupyterHandler, web.StaticFileHandler):
    """Serving BokehJS keeps its megabytes out of every saved notebook."""

    @web.authenticated
    async def get(self, path: str, include_body: bool = True) -> None:  # type: ignore[override]
        await super().get(path, include_body)
