/* Gather and GatherElements. One vector a piece. x is laid over the output's axes and has one more, the last,
 * along which the index moves. A vector shares one index. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T = vector(x.type, width) %}
{{ kernel() }} {
{% call(i) each_position() %}
      const int given = {{ read_index(indices, i) }}, index = given < 0 ? given + size : given;
      {{ T }} value = {{ zero(x.type, width) }};
      if (index >= 0 && index < size) value = {{ read(x, i + ["index"], "left") }};
      {{ emit(i, "value") }};
{% endcall %}
}
