"""How exploration and learning follow the episodes collected."""

from dataclasses import dataclass

from twgq_fast.config import Config


def epsilon(config: Config, env_steps: int) -> float:
    """The exploration rate of an episode that starts after `env_steps` steps of finished ones."""
    progress = min(env_steps / config.epsilon_steps, 1)
    return config.epsilon_start + progress * (config.epsilon_end - config.epsilon_start)


@dataclass(frozen=True, slots=True)
class Pace:
    """The updates that episodes earn, if replay was empty after `episodes` and `updates`."""

    config: Config
    episodes: int = 0
    updates: int = 0

    def updates_due(self, episodes: int) -> int:
        """The total after `episodes`. They earn from the one that first fills a batch."""
        earning = max(episodes - self.episodes - self.config.batch_size + 1, 0)
        return self.updates + int(earning * self.config.updates_per_episode)
