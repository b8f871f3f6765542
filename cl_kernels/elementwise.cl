/* Elementwise work with no producer to fuse into, and copies between layouts. One vector a piece; any strides. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% call(i) each_position() %}
      {{ emit(i) }};
{% endcall %}
}
