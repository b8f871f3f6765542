/* Constant padding. One vector a piece; along the vector axis the pad before is a whole number of vectors. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T = vector(x.type, width) %}
{{ kernel() }} {
{% call(i) each_position() %}
      {% for axis in range(rank) %}
      const int j{{ axis }} = i{{ axis }} - before{{ axis }};
      {% endfor %}
      {{ T }} value = {{ splat(read(fill, []), x.type, width) }};
      if ({% for axis in range(rank) %}(uint)j{{ axis }} < (uint)size{{ axis }}{{ "" if loop.last else " && " }}{% endfor %}) {
        const int inside = size{{ rank - 1 }} - j{{ rank - 1 }};
        value = first_lanes_{{ T }}({{ read(x, names("j", rank), "inside") }}, inside, value);
      }
      {{ emit(i, "value") }};
{% endcall %}
}
