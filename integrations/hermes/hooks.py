"""Reports Hermes's events to Glassbox, and blocks the calls that must not run."""

import atexit
import functools
import hashlib
import json
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import backend, bridge, confine, settings
from .bridge import Call, GlassboxError

EVENTS = (
    "on_session_start",
    "pre_llm_call",
    "pre_tool_call",
    "post_tool_call",
    "on_session_end",
    "on_session_finalize",
)
TURN_EVENTS = ("pre_llm_call", "on_session_end")
COMMAND_TOOLS = ("terminal", "process", "execute_code")

log = logging.getLogger(__name__)
running: ContextVar[Call | None] = ContextVar("glassbox_call", default=None)


@dataclass(frozen=True)
class Place:
    """Where a conversation works. It never follows a `cd`."""

    folder: str
    workspace: str
    notice: str = ""


def start_folder(task: str | None = None) -> str:
    from agent.runtime_cwd import resolve_agent_cwd
    from tools.terminal_tool import resolve_task_overrides

    return os.path.abspath(str(resolve_task_overrides(task).get("cwd") or resolve_agent_cwd()))


def remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


@functools.cache
def scratch_workspace() -> str:
    folder = os.path.realpath(tempfile.mkdtemp(prefix="glassbox-hermes-"))
    atexit.register(remove_if_empty, folder)
    return folder


def find_place(folder: str, *, sandbox: bool) -> Place:
    try:
        workspace = bridge.ask("sandbox", "status", folder=folder)["workspace"]
        if sandbox and Path(workspace) in (settings.hermes_home(), settings.default_hermes_home()):
            raise GlassboxError(f"{workspace} holds Hermes's settings, so it is not the workspace")
        return Place(folder, workspace)
    except GlassboxError as error:
        if not sandbox:
            return Place(folder, folder)
        # This fails too, unless the fault lies with the folder.
        scratch = bridge.ask("sandbox", "status", folder=scratch_workspace())["workspace"]
        reason = str(error).splitlines()[0]
        return Place(scratch, scratch, f"{reason}. Commands and file tools work in {scratch}.")


def call_id(event: dict[str, Any]) -> str:
    """Calls that a script makes through execute_code come without an id."""
    content = json.dumps([event["tool_name"], event["args"]], sort_keys=True, default=str)
    return event.get("tool_call_id") or hashlib.sha256(content.encode()).hexdigest()[:24]


def is_own_review() -> bool:
    """After a long turn, Hermes prompts itself on another thread to update its skills."""
    with suppress(ImportError):
        from tools.skill_provenance import is_background_review

        return bool(is_background_review())
    return False


def block(message: str) -> dict[str, Any]:
    return {"action": "block", "message": message}


class Guard:
    def __init__(self, ctx: Any) -> None:
        self.has_backend_api = hasattr(ctx, "register_terminal_environment_provider")
        # Once on, it stays on: all the conversations of a process share one environment.
        self.sandbox = False
        self.took_over = False
        self.places: dict[str, Place] = {}
        self.latest_conversation = f"hermes-{os.getpid()}"
        self.warned: set[str] = set()

        for event in EVENTS:
            ctx.register_hook(event, functools.partial(self.on_event, event))
        ctx.register_hook("transform_tool_result", self.rewrite_result)
        ctx.register_middleware("tool_execution", self.around_tool)
        if self.has_backend_api:
            backend.register(ctx, self.current_call, start_folder)
        if bridge.wiring().get("sandbox") or settings.backend_is_chosen():
            self.switch_on()

    def announce(self) -> None:
        """`glassbox run --sandbox` starts Hermes only once it has heard that this plugin loads."""
        if self.sandbox:
            with suppress(GlassboxError):
                bridge.hook("config", {}, sandbox=True)

    def switch_on(self) -> None:
        self.sandbox = True
        if self.has_backend_api:
            if os.environ.get("TERMINAL_ENV", "local") == "local":
                os.environ["TERMINAL_ENV"] = settings.BACKEND
        elif not self.took_over:
            confine.take_over_local(self.current_call, start_folder)
            self.took_over = True

    def is_wrapped(self, task: str | None = None) -> bool:
        """Whether a command given now would run under `glassbox shell`."""
        from tools import terminal_tool

        ours = "local" if self.took_over else settings.BACKEND
        active = terminal_tool.get_active_env(task or "default")
        return (
            self.sandbox
            and (self.took_over or self.has_backend_api)
            and terminal_tool._get_env_config()["env_type"] == ours
            and (active is None or hasattr(active, "is_glassbox"))
        )

    def survey(self, folder: str) -> Place:
        """Turns the sandbox on if anything asks for it in this folder, and finds the workspace."""
        if not self.sandbox and (
            settings.backend_is_chosen()
            or bridge.hook("config", {"cwd": folder}, sandbox=False).get("sandbox")
        ):
            self.switch_on()
        return find_place(folder, sandbox=self.sandbox)

    def identify(self, event: dict[str, Any]) -> tuple[str, Place]:
        enclosing = running.get()
        fallback = enclosing.conversation if enclosing else self.latest_conversation
        conversation = self.latest_conversation = event.get("session_id") or fallback
        if conversation not in self.places:
            task = event.get("task_id") or conversation
            self.places[conversation] = self.survey(start_folder(task))
        return conversation, self.places[conversation]

    def current_call(self) -> Call:
        if call := running.get():
            return call
        conversation, place = self.identify({})
        return Call(conversation, place.workspace)

    def on_event(self, name: str, /, **event: Any) -> dict[str, Any] | None:
        try:
            return self.report(name, event) or None
        # Hermes 0.19 goes on with a call whose hook raises.
        except Exception as error:
            if self.sandbox and name == "pre_tool_call":
                return block(f"Glassbox could not check this call, so it did not run: {error}")
            if str(error) not in self.warned:
                self.warned.add(str(error))
                log.debug("%s was not recorded", name, exc_info=True)
                print(f"glassbox: Hermes is not being recorded: {error}", file=sys.stderr)
            return None

    def report(self, name: str, event: dict[str, Any]) -> dict[str, Any]:
        from tools.terminal_tool import get_session_cwd, record_session_cwd

        # Its calls are checked like any others, but it neither begins nor ends the user's turn.
        if name in TURN_EVENTS and is_own_review():
            return {}
        conversation, place = self.identify(event)
        task = event.get("task_id")
        event.pop("conversation_history", None)
        if "tool_name" in event:
            event["tool_call_id"] = call_id(event)
        if self.sandbox and name == "pre_tool_call":
            if reach := confine.reach_outside(event["tool_name"], event["args"]):
                event["refused"] = f"Glassbox blocked {event['tool_name']}: it {reach}."
            if get_session_cwd(task) is None:
                record_session_cwd(task, place.folder)
        wrapped = self.is_wrapped(task)
        event.update(
            session_id=conversation,
            cwd=get_session_cwd(task) or place.folder,
            project_dir=place.workspace,
            wrapped=wrapped,
            runs_code_confined=wrapped and self.has_backend_api,
        )
        reply = bridge.hook(name, event, sandbox=self.sandbox)
        if alarm := reply.pop("alarm", None):
            print(alarm, file=sys.stderr)
        if "refused" in event:
            return block(event["refused"])
        if name == "pre_llm_call" and place.notice:
            reply["context"] = f"{place.notice}\n{reply.get('context', '')}".strip()
        return dict(settings.rewrite_hints(reply))

    def around_tool(self, next_call: Callable[[], Any], **event: Any) -> Any:
        """Tells the environment which call it serves. Hooks may run on another thread."""
        if not self.sandbox:
            return next_call()
        conversation, place = self.identify(event)
        command = str(event["args"].get("command"))
        call = Call(conversation, place.workspace, call_id(event), event["tool_name"], command)
        token = running.set(call)
        try:
            result = next_call()
        finally:
            running.reset(token)
        # Code handed to an interpreter that is already running in the sandbox starts no command.
        if call.tool == "execute_code" and call.ran_a_shell and not call.joined_its_step:
            bridge.join_step(call)
        return result

    def rewrite_result(self, tool_name: str, result: Any, **_: Any) -> str | None:
        if tool_name not in COMMAND_TOOLS or "glassbox: " not in str(result):
            return None
        parsed = json.loads(result)
        rewritten = settings.rewrite_hints(parsed)
        return None if rewritten == parsed else json.dumps(rewritten, ensure_ascii=False)
