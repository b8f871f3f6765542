/* The position of the largest or smallest element along x's last axis. A piece is one section of a line. A long line
 * takes two launches: the first writes each section's winner to `winners`, and the second reads those as `candidates`. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% call(position) each_position() %}
      {% set i, section = (position[:-1], position[-1]) if sectioned else (position, 0) %}
      {% macro candidate(entry) %}{{ read(candidates, i + [entry]) if candidates is defined else entry }}{% endmacro %}
      const int first = {{ section }} * section_length, end = first + min(section_length, length - first);
      int found = {{ candidate("first") }};
      {{ x.type }} best = {{ read(x, i + ["found"]) }};
      for (int entry = first + 1; entry < end; entry++) {
        const int j = {{ candidate("entry") }};
        const {{ x.type }} value = {{ read(x, i + ["j"]) }};
        if ({{ holds("value", (">" if largest else "<") ~ ("=" if last else ""), "best", x.type) }} || ({{ is_nan("value", x.type) }}{{ "" if last else " && !" ~ is_nan("best", x.type) }})) {
          best = value;
          found = j;
        }
      }
      {{ write(winners, position, "found") if winners is defined else emit(i, convert("found", "int", "long", 1)) }};
{% endcall %}
}
