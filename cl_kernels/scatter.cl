/* Applies updates to y, which already holds a copy of the input. A piece is one line along the scattered axis, the
 * tensors' last, so that updates of one element are never concurrent. A long line takes several dispatches. */
{% from "common/kernel.cl" import kernel, each_position with context %}
{{ kernel() }} {
{% call(i) each_position() %}
      for (int update = start; update < stop; update++) {
        const int given = {{ read_index(indices, i + ["update"]) }}, index = given < 0 ? given + size : given;
        if (index < 0 || index >= size) continue;
        {{ y.type }} value = {{ read(updates, i + ["update"]) }};
        {% if combine != "replace" %}
        value = {{ combine }}_{{ y.type }}({{ read(y, i + ["index"]) }}, value);
        {% endif %}
        {{ write(y, i + ["index"], "value") }};
      }
{% endcall %}
}
