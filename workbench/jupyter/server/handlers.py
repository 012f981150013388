"""The routes. Each needs Jupyter's authentication, and only passes its request to the manager."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from tornado import web

from ...runtime.errors import NotFoundError, WorkbenchError
from .files import OutsideRoot
from .manager import Manager
from .wording import for_sidebar


class _Route(APIHandler):
    auth_resource = "contents"  # a database is one of the user's files

    def initialize(self, manager: Manager) -> None:
        self.manager = manager

    @property
    def db(self) -> str:
        return self.get_query_argument("db", "", strip=False)

    @property
    def folder(self) -> str:
        return self.get_query_argument("folder", "", strip=False)

    async def reply(self, work: Callable[..., Any], *arguments: object) -> None:
        """Work on a thread: a database that is being written may keep its readers waiting."""
        try:
            answer = await asyncio.to_thread(work, *arguments)
        except WorkbenchError as error:
            missing = isinstance(error, NotFoundError)
            self.set_status(403 if isinstance(error, OutsideRoot) else 404 if missing else 400)
            answer = {"message": for_sidebar(str(error))}
        await self.finish(json.dumps(answer))


class Databases(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        named = self.get_query_arguments("db", strip=False)
        await self.reply(self.manager.databases, self.folder, named)


class Stamp(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.reply(self.manager.stamp, self.db)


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
        keys = ("format", "template", "values", "device", "at")
        settings = [self.get_query_argument(key, "") for key in keys]
        combinations = self.get_query_argument("combinations", "") == "true"
        await self.reply(self.manager.export, self.db, name, *settings, combinations)


class Templates(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.reply(self.manager.templates, self.folder)


class Includes(_Route):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        names, search = self.get_query_arguments("name"), self.get_query_arguments("search")
        await self.reply(self.manager.includes, self.folder, names, search)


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
