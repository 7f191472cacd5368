"""An optional copy of a run's settings, metrics and summary in Weights & Biases."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twgq_fast.config import Config
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file

RUN_ID = "wandb-id.txt"
_WITHOUT_SERVER = ("offline", "dryrun", "disabled")


def check(config: Config) -> None:
    """Refuse a run that could not log. This asks no server, and never prompts for a key."""
    if not config.wandb_project:
        return
    try:
        # By name, since without the package Python would import a folder of W&B's logs.
        from wandb import Settings, setup
        from wandb.sdk.lib import wbauth  # the public `login` asks the server for the user's name
    except ImportError as error:
        raise UserError(
            f"wandb_project is set, but wandb cannot be imported ({error}); "
            'install the extra with `pip install ".[wandb]"`'
        ) from None
    try:
        Settings(project=config.wandb_project)
        settings = setup().settings
        is_ready = (
            settings.mode in _WITHOUT_SERVER
            or os.environ.get("WANDB_IDENTITY_TOKEN_FILE")
            or os.environ.get("WANDB_API_KEY")
            or settings.api_key
            or wbauth.session_credentials(host=settings.base_url)
            or wbauth.read_netrc_auth(host=settings.base_url)
        )
    except Exception as error:
        raise UserError(f"wandb_project is set, but W&B refuses to start: {error}") from None
    if not is_ready:
        raise UserError(
            "wandb_project is set, but W&B has no login; run `wandb login`, set WANDB_API_KEY, "
            "or set WANDB_MODE=offline to upload later"
        )


class WandbLog:
    """Does nothing without a `wandb_project`, and nothing more once W&B has failed."""

    def __init__(self, config: Config, folder: Path, warn: Callable[[str], None]) -> None:
        self._config, self._folder, self._warn = config, folder, warn
        self._run: Any = None
        self._has_failed = False

    def start(self, earlier: Sequence[Mapping[str, Any]]) -> None:
        """Open the folder's W&B run, and send it those of the `earlier` rows that it lacks."""
        config = self._config
        if not config.wandb_project:
            return
        with self._survivable():
            import wandb

            settings = wandb.setup().settings
            name = f"{Path(config.map).name}-{config.algo}-seed{config.seed}"
            self._run = wandb.init(
                project=config.wandb_project,
                id=self._run_id(),
                name=settings.run_name or name,
                dir=self._folder,
                config=config.model_dump(mode="json"),
                resume=None if settings.mode in _WITHOUT_SERVER else "allow",
                allow_val_change=True,
                reinit="create_new",  # the caller may have a W&B run of its own
                settings=wandb.Settings(console="off"),  # or it would record the live bar
            )
            # Not W&B's own step, which drops the rows that a resumed run plays again.
            self._run.define_metric("*", step_metric="env_steps")
            sent = self._run.summary.get("env_steps", -1)
            for row in earlier:
                if row["env_steps"] > sent:
                    self._run.log(dict(row))

    def add_row(self, row: Mapping[str, Any]) -> None:
        if self._run is not None and not self._has_failed:
            with self._survivable():
                self._run.log(dict(row))

    def add_summary(self, summary: Mapping[str, Any]) -> None:
        # After a failure, its env_steps would tell the next start that no row is missing.
        if self._run is not None and not self._has_failed:
            with self._survivable():
                self._run.summary.update(dict(summary))

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._run is not None:
            with self._survivable():
                self._run.finish(exit_code=int(failure is not None))

    def _run_id(self) -> str:
        path = self._folder / RUN_ID
        if not path.exists():
            replace_file(path, f"{secrets.token_hex(8)}\n".encode())
        return path.read_text(encoding="utf-8").strip()

    @contextmanager
    def _survivable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                self._warn(f"W&B failed, and the run goes on without it: {error}")
            self._has_failed = True
