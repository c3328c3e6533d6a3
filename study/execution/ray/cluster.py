"""Connecting to a Ray cluster, or starting a private one that reaches nothing but loopback."""

import logging
import os
import secrets
import signal
import site
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import ray
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from edgenoise.study.errors import InputError
from edgenoise.study.execution.scratch import folder_for_sockets, scratch_folder


@contextmanager
def connected(address: str | None, import_path: Sequence[str] = ()) -> Iterator[bool]:
    """Yields whether the cluster is a private one. A connection that the user made is kept.

    The workers of a private cluster also import from `import_path`.
    """
    if ray.is_initialized():
        yield False
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        if address is None:
            _start_private(stack, import_path)
        else:
            _join(address, stack)
        if on_sigterm is not None and current_thread() is main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own prints a stack and exits
        yield address is None


def _join(address: str, stack: ExitStack) -> None:
    stack.callback(ray.shutdown)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError:
        raise InputError(
            f"no Ray cluster answers at {address}. Check --address, or leave it out to run here."
        ) from None


def _start_private(stack: ExitStack, import_path: Sequence[str]) -> None:
    home = stack.enter_context(scratch_folder(folder_for_sockets()))
    # Ray asks the metadata services of three clouds where it runs, whatever its usage settings,
    # unless it finds this file in its home. So its processes get a home of their own.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    for_ray = {
        "HOME": str(home),
        "USERPROFILE": str(home),  # the home on Windows
        "TMPDIR": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this means loopback only
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would write one to the home
    }
    if import_path:
        for_ray["PYTHONPATH"] = os.pathsep.join(str(Path(p).absolute()) for p in import_path)
    stack.enter_context(overriding(vars(ray_constants), ENABLE_RAY_CLUSTER=False))
    stack.enter_context(overriding(os.environ, RAY_AUTH_TOKEN=for_ray["RAY_AUTH_TOKEN"]))
    forget_token = AuthenticationTokenLoader.instance().reset_cache
    forget_token()
    stack.callback(forget_token)
    stack.callback(ray.shutdown, wait_for_processes=True)
    with overriding(os.environ, **for_ray):
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=str(home),
        )


@contextmanager
def overriding(settings: MutableMapping[str, Any], **values: Any) -> Iterator[None]:
    """For what Ray reads only from the environment, or from a module's variables."""
    before = dict(settings)
    settings.update(values)
    try:
        yield
    finally:
        for name in settings.keys() - before.keys():  # Ray adds some of its own
            del settings[name]
        settings.update(before)
