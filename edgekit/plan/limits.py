"""Whether a device has room for a plan."""

from edgekit.plan.description import DeviceDescription
from edgekit.plan.program import Plan


def exceeded_limit(plan: Plan, device: DeviceDescription) -> str | None:
    """What the plan needs and the device lacks, in the runner's words."""
    for memory in plan.memories:
        if (size := max(memory.size_bytes, len(memory.blob or b""))) > device.max_allocation_bytes:
            return f"the plan needs {size} bytes in one piece, and the device allows {device.max_allocation_bytes}"
        if not (image := memory.image):
            continue
        if image.width > device.max_image_width or image.height > device.max_image_height:
            allowed = f"{device.max_image_width}x{device.max_image_height}"
            return f"the plan needs an image of {image.width}x{image.height}, and the device allows {allowed}"
        if image.half and not device.half_images:
            return "the plan needs half images, and the device has none"
    if (total := sum(memory.size_bytes for memory in plan.memories)) > device.global_memory_bytes:
        return f"the plan needs {total} bytes of memory, and the device has {device.global_memory_bytes}"
    return None
