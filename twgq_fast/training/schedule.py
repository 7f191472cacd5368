"""How exploration and learning follow the episodes collected."""

from twgq_fast.config import Config


def epsilon(config: Config, env_steps: int) -> float:
    """The exploration rate of an episode that starts after `env_steps` steps of finished ones."""
    progress = min(env_steps / config.epsilon_steps, 1)
    return config.epsilon_start + progress * (config.epsilon_end - config.epsilon_start)


def updates_due(config: Config, episodes: int) -> int:
    """The updates that the first `episodes` earn, from the one that first fills a batch."""
    return int(max(episodes - config.batch_size + 1, 0) * config.updates_per_episode)
