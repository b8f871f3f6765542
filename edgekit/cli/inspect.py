"""`edgekit inspect`."""

from dataclasses import replace
from typing import Any

from edgekit import compiler, deployment
from edgekit.cli import printing
from edgekit.cli.descriptions import describe, show_description
from edgekit.cli.job import Job
from edgekit.cli.running import Outcome
from edgekit.conversion import Model, OpenShapeError
from edgekit.conversion.shapes import describe_shape
from edgekit.modelfile import StoredPlan
from edgekit.plan import Precision


def run(layers: bool, target: str | None, **options: Any) -> Outcome:
    job = Job(**options)
    declared = list(job.source.inputs().values()) if job.source else []
    document = {
        "model": job.name,
        "format": job.source.format if job.source else "ekm",
        "declared_inputs": [{"name": each.name, "dtype": str(each.dtype), "shape": each.shape} for each in declared],
    }
    printing.show(printing.titled(job.name, f" ({document['format']})"))
    if job.source and job.source.has_open_shapes:
        rows = [["declared", each.name, str(each.dtype), describe_shape(each)] for each in declared]
        printing.show(printing.table([""] * 4, rows), indent=2)
    try:
        model = job.ready()
    except OpenShapeError as error:  # the declared inputs are what the user needs in order to give the shapes
        printing.warn([str(error)])
        return Outcome({**document, "entries": []})
    if not model.entry().plans and (target or layers or job.precision != "fp32"):
        model = _with_plans(model, target or "portable", job.precision)
    description = describe(model, layers)
    show_description(description)
    return Outcome({**document, **description})


def _with_plans(model: Model, target: str, precision: Precision) -> Model:
    device = compiler.generic_description(target)
    entries = tuple(
        replace(entry, plans=(StoredPlan(deployment.plan_for(entry, device, precision, target)),))
        for entry in model.contents.entries
    )
    return model.with_entries(entries)
