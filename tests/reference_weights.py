"""The fast networks' weights under the reference's names and in its layouts."""

import copy


def reference_weights(networks):
    """The `agent.` and `mixer.` entries of a ReferenceLearner that computes what `networks` do."""
    weights = _flat({"agent": _agent(networks.agent), "mixer": _part(networks.mixer)})
    return {name: w.detach().clone() for name, w in weights}


def as_reference(networks, tensors):
    """`reference_weights` for `tensors` named and shaped like the parameters, such as gradients."""
    holder = copy.deepcopy(networks)
    for name, parameter in holder.named_parameters():
        parameter.data = tensors[name].view_as(parameter)
    return reference_weights(holder)


def _flat(tree, prefix=""):
    """Dotted names from nested dicts and lists, in which a module stands for its parameters."""
    if hasattr(tree, "named_parameters"):
        tree = dict(tree.named_parameters())
    if isinstance(tree, list):
        tree = dict(enumerate(tree))
    if not isinstance(tree, dict):
        return [(prefix[:-1], tree)]
    return [entry for key, branch in tree.items() for entry in _flat(branch, f"{prefix}{key}.")]


def _linear(weight, bias=None):
    return {"weight": weight} | ({} if bias is None else {"bias": bias})


def _split(layer, sizes):
    """The layers that were merged into one because they read the same input."""
    return list(map(_linear, layer.weight.split(sizes), layer.bias.split(sizes)))


def _mlp(first, second):
    return {0: first, 2: second}


def _gru(cell, suffix=""):
    return {f"{name}_l0{suffix}": p for name, p in cell.named_parameters()}


def _part(part):
    return _PARTS[type(part).__name__](part) if part is not None and [*part.parameters()] else {}


def _agent(agent):
    return {
        "phi_obs": agent.encoder,
        "graph": {} if agent.graph is None else _graph(agent.graph),
        "communication": _part(agent.communication),
        "psi_gru": _gru(agent.gru),
        "phi_q": agent.head,
    }


def _graph(graph):
    layers = {"layers": [_linear(weight.T) for weight in graph.weight]}
    if (temporal := graph.temporal) is None:
        return layers
    return layers | {
        "project": temporal.project,
        "temporal": _part(temporal),
        "phi_w": graph.edge_head,
    }


def _tcn(tcn):
    return [
        {
            "conv": _linear(tcn.conv_weight[i].flatten(0, 1).T, tcn.conv_bias[i]),
            "residual": _linear(tcn.res_weight[i].T, tcn.res_bias[i]),
        }
        for i in range(len(tcn.dilations))
    ]


def _attention(attention):
    projection = {f"in_proj_{name}": p for name, p in attention.to_qkv.named_parameters()}
    return {"attention": projection | {"out_proj": attention.output}}


def _dgn(dgn):
    first, second = (
        dict(zip(("query", "key", "value"), _split(to_qkv, 8 * 16), strict=True)) | {"out": merge}
        for to_qkv, merge in zip(dgn.to_qkv, dgn.merge, strict=True)
    )
    return {"first": first, "second": second, "out": dgn.output}


def _g2anet(g2anet):
    query, key = g2anet.query_and_key.T.chunk(2)
    return {
        "pairs": _gru(g2anet.scans[0]) | _gru(g2anet.scans[1], "_reverse"),
        "gate": g2anet.to_gate,
        "query": _linear(query),
        "key": _linear(key),
        "value": g2anet.to_value,
        "out": g2anet.output,
    }


def _qmix(mixer):
    w1, w2, value, b1 = _split(mixer.from_state, mixer.parts)
    return {
        "w1": _mlp(w1, mixer.to_w1),
        "w2": _mlp(w2, mixer.to_w2),
        "value": _mlp(value, mixer.to_value),
        "b1": b1,
    }


def _qplex(mixer):
    heads, hyper, width = mixer.query_weight.shape
    agents = mixer.spec.n_agents
    *hidden, value = _split(mixer.hidden, [hyper] * heads + [width])

    def by_head(part, outputs):
        if hasattr(part, "weight"):
            return _split(part, [outputs] * heads)
        return [{2 * i: layer for i, layer in enumerate(head)} for head in part]

    return {
        "queries": [_mlp(h, _linear(w.T)) for h, w in zip(hidden, mixer.query_weight, strict=True)],
        "keys": [_linear(weight) for weight in mixer.key_weight],
        "value": _mlp(value, mixer.to_value),
        "f": by_head(mixer.to_f, 1),
        "g": by_head(mixer.to_g, agents),
        "h": by_head(mixer.to_h, agents),
    }


_PARTS = {
    "TemporalConv": _tcn,
    "TemporalGru": lambda temporal: {"gru": _gru(temporal.gru)},
    "TemporalAttention": _attention,
    "CurrentStep": lambda temporal: {},
    "CommNet": lambda commnet: {"e": commnet.skip, "h": commnet.own, "c": commnet.message},
    "Dgn": _dgn,
    "Dicg": lambda dicg: {"w_a": _linear(dicg.attention.T), "layers": dicg.layers},
    "G2ANet": _g2anet,
    "QMixer": _qmix,
    "QPlex": _qplex,
}
