/* Running sums and products along the tensors' last axis. A piece is one section of a line, counted in the direction of
 * the scan. It continues from its entry in `starts`, if there is one, and leaves its total in `totals`. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% call(position) each_position() %}
      {% set i, section = (position[:-1], position[-1]) if sectioned else (position, 0) %}
      const int first = first_step + {{ section }} * section_length, end = first + min(section_length, length - first);
      {{ x.type }} total = {{ read(starts, position) if starts is defined else "identity" }};
      for (int step = first; step < end; step++) {
        const int j = {{ "length - 1 - step" if reverse else "step" }};
        const {{ x.type }} following = {{ function }}_{{ x.type }}(total, {{ read(x, i + ["j"]) }});
        {% if epilogue is defined %}
        {{ emit(i + ["j"], "total" if exclusive else "following") }};
        {% endif %}
        total = following;
      }
      {% if totals is defined %}
      {{ write(totals, position, "total") }};
      {% endif %}
{% endcall %}
}
