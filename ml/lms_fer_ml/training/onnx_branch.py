"""Adding control flow to a traced ONNX graph. Tracing records only the branch that ran."""

import copy
from collections.abc import Collection, Iterable, Sequence

import onnx
from onnx import helper


def find_ancestors(
    graph: onnx.GraphProto, value_names: Iterable[str], boundary: Collection[str] = ()
) -> set[int]:
    """Return the indices of the nodes of `graph` that are required to compute `value_names`.

    The backward traversal stops at the value names in `boundary`.
    """
    required_names = set(value_names)
    indices = set()
    for index, node in reversed(list(enumerate(graph.node))):
        if any(name in required_names and name not in boundary for name in node.output):
            indices.add(index)
            required_names.update(filter(None, node.input))
    return indices


def build_branch(
    name: str, nodes: Sequence[onnx.NodeProto], value_names: Sequence[str]
) -> onnx.GraphProto:
    """Return a subgraph that runs `nodes` and outputs the float tensors `value_names`."""
    identities = [
        helper.make_node("Identity", [value], [f"{name}/{value}"]) for value in value_names
    ]
    outputs = [
        helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, None)
        for node in identities
    ]
    return helper.make_graph([*nodes, *identities], name, [], outputs)


def insert_if_node(
    graph: onnx.GraphProto, condition: str, then_values: Sequence[str], else_values: Sequence[str]
) -> None:
    """Insert an If node that computes `then_values` if `condition` is true, else `else_values`.

    `condition`, `then_values` and `else_values` name outputs of `graph`, and are removed from
    `graph.output`. `condition` and `else_values` must have been traced before the branch.
    """
    branch_values = {condition, *then_values, *else_values}
    start_index = max(find_ancestors(graph, [condition, *else_values])) + 1
    then_indices = sorted(
        index for index in find_ancestors(graph, then_values) if index >= start_index
    )
    # The exporter deduplicates nodes, so nodes outside the branch may depend on `then_indices`.
    shared_indices = find_ancestors(graph, (output.name for output in graph.output), then_values)
    then_nodes = [copy.deepcopy(graph.node[index]) for index in then_indices]
    # Value names must be unique across a graph and its subgraphs.
    scoped_names = {name: f"then/{name}" for node in then_nodes for name in node.output if name}
    for node in then_nodes:
        node.input[:] = [scoped_names.get(name, name) for name in node.input]
        node.output[:] = [scoped_names.get(name, name) for name in node.output]
    if_node = helper.make_node(
        "If",
        [condition],
        then_values,
        then_branch=build_branch("then", then_nodes, [scoped_names[name] for name in then_values]),
        else_branch=build_branch("else", [], else_values),
    )
    graph.node.insert(then_indices[-1] + 1, if_node)
    for index in sorted(set(then_indices) - shared_indices, reverse=True):
        del graph.node[index]
    for output in [output for output in graph.output if output.name in branch_values]:
        graph.output.remove(output)
