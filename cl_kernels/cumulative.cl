/* Running sums and products. A piece is one line along the tensors' last axis. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{{ kernel() }} {
{% call(i) each_position() %}
      {{ x.type }} total = {{ 0 if function == "add" else 1 }};
      for (int step = 0; step < length; step++) {
        const int j = {{ "length - 1 - step" if reverse else "step" }};
        const {{ x.type }} following = {{ function }}_{{ x.type }}(total, {{ read(x, i + ["j"]) }});
        {{ emit(i + ["j"], "total" if exclusive else "following") }};
        total = following;
      }
{% endcall %}
}
