/* The position of the largest or smallest element. A piece is one line along x's last axis. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% call(i) each_position() %}
      {{ x.type }} best = {{ read(x, i) }};
      int found = 0;
      for (int j = 1; j < length; j++) {
        const {{ x.type }} value = {{ read(x, i + ["j"]) }};
        if (value {{ ">" if largest else "<" }}{{ "=" if last }} best || (value != value{{ "" if last else " && best == best" }})) {
          best = value;
          found = j;
        }
      }
      {{ emit(i, "found") }};
{% endcall %}
}
