"""Random episodes, and the fast networks' weights under the reference's names."""

import torch

from twgq_fast.envs.base import EnvSpec
from twgq_fast.training.episode import Episode
from twgq_fast.training.reference import ReferenceLearner
from twgq_kernels.selfcheck.tolerance import errors


def small_spec(agents=3):
    return EnvSpec(
        n_agents=agents,
        n_actions=5,
        obs_dim=7,
        state_dim=11,
        episode_limit=20,
        bounded=True,
        timeout_is_terminal=True,
    )


def random_episodes(spec, lengths, seed=0, *, bootstrapping=(), dtype=torch.float32, device="cpu"):
    """One episode per length. Those whose index is in `bootstrapping` were cut short."""
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(shape, generator=generator).to(device)

    episodes = []
    for i, steps in enumerate(lengths):
        rows = steps + (i in bootstrapping)
        scores = uniform(rows, spec.n_agents, spec.n_actions)
        reward = uniform(rows)
        reward[steps:] = 0
        episodes.append(
            Episode(
                obs=(2 * uniform(rows, spec.n_agents, spec.obs_dim) - 1).to(dtype),
                state=(2 * uniform(rows, spec.state_dim) - 1).to(dtype),
                avail_actions=scores >= scores.median(-1, keepdim=True).values,
                actions=scores.argmax(-1),
                reward=reward,
                steps=steps,
                bootstraps=i in bootstrapping,
            )
        )
    return episodes


def reference_weights(networks):
    """The `agent.` and `mixer.` entries of a ReferenceLearner that computes what `networks` do."""
    agent, mixer = networks.agent, networks.mixer
    layers = {
        "agent.phi_obs": (agent.encoder.weight, agent.encoder.bias),
        "agent.phi_q": (agent.head.weight, agent.head.bias),
        "mixer.w1.2": (mixer.to_w1.weight, mixer.to_w1.bias),
        "mixer.w2.2": (mixer.to_w2.weight, mixer.to_w2.bias),
        "mixer.value.2": (mixer.to_value.weight, mixer.to_value.bias),
    }
    merged = (p.split(mixer.parts) for p in mixer.from_state.parameters())
    for name, *layer in zip(("w1.0", "w2.0", "value.0", "b1"), *merged, strict=True):
        layers[f"mixer.{name}"] = layer
    weights = {f"agent.psi_gru.{name}_l0": p for name, p in agent.gru.named_parameters()}
    if (graph := agent.graph) is not None:
        tcn = graph.temporal
        layers["agent.graph.project"] = tcn.project.weight, tcn.project.bias
        layers["agent.graph.phi_w"] = graph.edge_head.weight, graph.edge_head.bias
        for i in range(len(tcn.dilations)):
            name = f"agent.graph.temporal.{i}"
            layers[f"{name}.conv"] = tcn.conv_weight[i].flatten(0, 1).T, tcn.conv_bias[i]
            layers[f"{name}.residual"] = tcn.res_weight[i].T, tcn.res_bias[i]
        weights |= {f"agent.graph.layers.{i}.weight": w.T for i, w in enumerate(graph.weight)}
    for name, (weight, bias) in layers.items():
        weights |= {f"{name}.weight": weight, f"{name}.bias": bias}
    return {name: w.detach().clone() for name, w in weights.items()}


def reference_twin(networks, spec, config):
    """A ReferenceLearner that starts from the weights of `networks`."""
    twin = ReferenceLearner(spec, config)
    weights = reference_weights(networks)
    twin.load_state_dict(weights | {f"target_{name}": w for name, w in weights.items()})
    return twin


def relative_error(actual, expected):
    """The error's RMS over the expected value's."""
    return errors(actual.cpu(), expected.cpu())[0]
