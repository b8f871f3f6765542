"""What a model holds, as plain data and as text: for `inspect`, `convert` and `export`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from edgekit.cli import printing
from edgekit.cli.printing import counted, show, size, table
from edgekit.conversion import Model
from edgekit.conversion.pixels import describe_normalization
from edgekit.ir import Port
from edgekit.ir.values import format_shape
from edgekit.modelfile import Entry, StoredPlan
from edgekit.verification.report.text import node_cell


def describe(model: Model, layers: bool = False) -> dict[str, Any]:
    contents = model.contents
    asked = contents.conversion
    return {
        "source_hash": contents.source_hash,
        "constants": list(asked.constants),
        "state": dict(asked.state),
        "image_input": asked.image_input and asdict(asked.image_input),
        "entries": [_entry(entry, layers) for entry in contents.entries],
    }


def _entry(entry: Entry, layers: bool) -> dict[str, Any]:
    graph = entry.graph
    constants = set(graph.values) - set(graph.arguments) - set(graph.producers)
    return {
        "name": entry.name,
        "inputs": list(map(_port, graph.inputs)),
        "outputs": list(map(_port, graph.outputs)),
        "operators": dict(Counter(type(node.operator).__name__ for node in graph.nodes).most_common()),
        "weight_bytes": sum(value.size_bytes for value in constants),
        "calibrated": entry.float_values is not None,
        "plans": [_plan(stored, layers) for stored in entry.plans],
    }


def _port(port: Port) -> dict[str, Any]:
    return {"name": port.name, "dtype": str(port.dtype), "shape": port.value.shape, "trimmed": port.trim is not None}


def _plan(stored: StoredPlan, layers: bool) -> dict[str, Any]:
    plan = stored.plan
    return {
        "target": plan.target,
        "precision": plan.precision,
        "device": stored.device_name or None,
        "dispatches": len(plan.dispatches),
        "operations": sum(layer.operations for layer in plan.layers),
        "weight_bytes": plan.size_bytes("constant"),
        "activation_bytes": plan.size_bytes("scratch"),
        "binary_bytes": sum(map(len, stored.binaries)),
        "layers": [
            {"nodes": layer.sources, "kernel": layer.kernel, "shapes": [each.shape for each in layer.outputs]}
            for layer in (plan.layers if layers else ())
        ],
    }


def show_description(description: Mapping[str, Any], operators: bool = True) -> None:
    entries, notes = description["entries"], _notes(description)
    for entry in entries:
        if len(entries) > 1:
            show(printing.styled(f"entry {entry['name']}", "bold"))
        rows = [
            [side, port["name"], port["dtype"], _shape(port), notes.get((side, port["name"]), "")]
            for side in ("input", "output")
            for port in entry[f"{side}s"]
        ]
        show(table([""] * 5, rows), indent=2)
        if operators:
            kinds = ", ".join(f"{count} {name}" for name, count in entry["operators"].items())
            show(f"{counted(sum(entry['operators'].values()), 'operator')}: {kinds or 'none'}", indent=2)
            show(f"{size(entry['weight_bytes'])} of weights{', calibrated for auto' * entry['calibrated']}", indent=2)
        for plan in entry["plans"]:
            _show_plan(plan)


def _shape(port: Mapping[str, Any]) -> str:
    return ("up to " if port["trimmed"] else "") + format_shape(port["shape"])


def _notes(description: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    notes = {("input", name): f"carried from {output}" for output, name in description["state"].items()}
    if image := description["image_input"]:
        formula = describe_normalization(image["mean"], image["std"])
        notes["input", image["name"]] = f"RGB pixels, {'to BGR and ' * image['bgr']}{formula} on the device"
    return notes


def _show_plan(plan: Mapping[str, Any]) -> None:
    facts = [
        counted(plan["dispatches"], "dispatch"),
        f"{plan['operations'] / 1e9:.3g} GFLOP",
        f"{size(plan['weight_bytes'])} of weights",
        f"{size(plan['activation_bytes'])} of activations",
        *[f"{size(plan['binary_bytes'])} of kernel binaries"] * bool(plan["binary_bytes"]),
    ]
    show(f"{plan['precision']} plan for {plan['device'] or plan['target']}: {', '.join(facts)}", indent=2)
    if layers := plan["layers"]:
        rows = [
            [str(index), node_cell(layer["nodes"]), layer["kernel"], ", ".join(map(format_shape, layer["shapes"]))]
            for index, layer in enumerate(layers)
        ]
        show(table([">layer", "nodes", "kernel", "output"], rows), indent=4)
