"""Makes records: from a device, from the interpreter and from the source model's runtime. It judges nothing."""
