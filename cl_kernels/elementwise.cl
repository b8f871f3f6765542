/* Elementwise work with no producer to fuse into, and copies between layouts. One vector a piece; any strides. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% if stray is defined %}
  if ({{ holds(read(stray, []), "!=", "no_stray", stray.type) }}) return; /* A check has failed, so this copy of state is not made. */
{% endif %}
{% call(i) each_position() %}
      {{ emit(i) }};
{% endcall %}
}
