"""An ONNX file has one graph, so an inpainter's two become the branches of an `If`."""

import onnx
from onnx import compose, helper

_READERS = {"image": "Identity", "mask": "OptionalGetElement"}


def _branch(graph: onnx.GraphProto, prefix: str) -> onnx.GraphProto:
    """The graph, reading its inputs from the one around it."""
    branch, names = compose.add_prefix_graph(graph, prefix), [each.name for each in graph.input]
    links = [helper.make_node(_READERS[name], [name], [prefix + name]) for name in names]
    return helper.make_graph([*links, *branch.node], prefix, [], branch.output, branch.initializer)


def either(finding: onnx.ModelProto, masked: onnx.ModelProto) -> onnx.ModelProto:
    nodes = [
        helper.make_node("OptionalHasElement", ["mask"], ["has_mask"]),
        helper.make_node(
            "If",
            ["has_mask"],
            ["restored"],
            then_branch=_branch(masked.graph, "masked/"),
            else_branch=_branch(finding.graph, "finding/"),
        ),
    ]
    image, mask = masked.graph.input
    inputs = [image, helper.make_value_info("mask", helper.make_optional_type_proto(mask.type))]
    graph = helper.make_graph(nodes, "inpaint", inputs, masked.graph.output)
    return helper.make_model(graph, opset_imports=masked.opset_import, ir_version=masked.ir_version)
