"""A driver that takes every liberty of the OpenCL specification which PoCL does not. lax.cl lists them.

python -m tests.fake_driver.lax FOLDER [full]     # prints what EDGEKIT_OPENCL_LIBRARY takes
"""

import sys
from pathlib import Path

from edgekit.plan.description import FLOAT_FEATURES
from tests.fake_driver import POCL, fake_driver

UNARY = "exp log log1p sqrt rint floor ceil sin cos tan sinpi cospi asin acos atan sinh cosh asinh acosh atanh"
BINARY = "atan2 pow fmod"
WIDTHS = ("", "2", "4", "8")


def _renamed(name, replacement):
    return f"#undef {name}\n#define {name} {replacement}\n"


def _prelude(embedded):
    functions = [(kind, name) for kind, names in (("UNARY", UNARY), ("BINARY", BINARY)) for name in names.split()]
    shields = [f"WIDTHS({kind}, lax_{name}, {name})\n{_renamed(name, f'lax_{name}')}" for kind, name in functions]
    stores = [f"vstore{aligned}_half{n}" for aligned in ("", "a") for n in WIDTHS]
    renames = [_renamed(name, f"{name}_rtz") for name in stores]
    renames += [_renamed(f"convert_float{n}_rte", "lax_convert") for n in WIDTHS]
    text = Path(__file__).with_suffix(".cl").read_text()
    text = text.replace("@SHIELDS@", "".join(shields)).replace("@EMBEDDED@", "".join(renames))
    return "#define __EMBEDDED_PROFILE__ 1\n" * embedded + text


def lax_driver(folder, embedded=True):
    profile = "EMBEDDED_PROFILE" if embedded else "FULL_PROFILE"
    features = ("inf_nan", "round_to_zero" if embedded else "round_to_nearest")
    config = sum(1 << FLOAT_FEATURES.index(each) for each in features)
    settings = {"device_name": f"Lax {profile}", "profile": profile, "float_config": config}
    library = fake_driver(folder, real=POCL, lax=True, **settings)
    Path(f"{library}.cl").write_text(_prelude(embedded))
    return library


if __name__ == "__main__":
    print(lax_driver(sys.argv[1], embedded=sys.argv[2:] != ["full"]))
