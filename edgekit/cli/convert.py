"""`edgekit convert`."""

from pathlib import Path
from typing import Any

from edgekit import verification
from edgekit.cli import printing
from edgekit.cli.descriptions import describe, show_description
from edgekit.cli.job import Job
from edgekit.cli.running import Outcome
from edgekit.conversion import Model
from edgekit.inputs import Preprocessing


def run(output: Path, **options: Any) -> Outcome:
    job = Job(**options, stores=True)
    if job.precision.startswith("fp16"):
        printing.warn([f"a converted file has no precision. Give --precision {job.precision} to deploy or export"])
    model = job.ready()
    model.save(output)
    outcome = written(job, model, output)
    if job.calibration:
        printing.show("Give --precision auto to deploy or export, to use the stored choice.")
    return outcome


def written(job: Job, model: Model, output: Path) -> Outcome:
    """Says what a new file holds."""
    size_bytes, description = output.stat().st_size, describe(model)
    if job.preprocessing != Preprocessing(fit=job.fit) and not job.image_input:
        printing.warn([f"{output} takes normalised inputs. With --image-input it would normalise pictures itself"])
    if job.calibration:
        printing.show(verification.render_calibration(job.calibration))
    printing.show(f"wrote {output} ({printing.size(size_bytes)})")
    show_description(description, operators=False)
    calibration = job.calibration and job.calibration.to_json()
    return Outcome({"output": str(output), "size_bytes": size_bytes, **description, "calibration": calibration})
