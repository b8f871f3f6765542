/* One step of an RNN, GRU or LSTM. A piece is one vector of hidden units (dimension 0) of one sequence (dimension 1).
 * `weights` is (gate, input unit, unit). A GRU that resets before it multiplies needs every unit's reset gate first: a
 * launch with `resets` writes reset * hidden, which the next one reads as `gated`. */
{% from "common/kernel.cl" import kernel with context %}
{% set T, here = vector("float", width), ["sequence", "unit"] %}
{% macro activate(index, value, clipped=true) -%}
{% set value = "clip_%s(%s, (%s)(-bound), (%s)(bound))" % (T, value, T, T) if clips and clipped else value %}
{% set kind = activations[index] %}
{{ value if kind == "identity" else "at_least_%s(%s, (%s)(0.0f))" % (T, value, T) if kind == "relu" else "%s_%s(%s)" % (kind, T, value) }}
{%- endmacro %}
{% set gates = [1] if resets else range({"rnn": 1, "gru": 3, "lstm": 4}[cell]) %}
{{ kernel() }} {
  EACH(sequence, 1) EACH(piece, 0) {
    const int unit = piece * {{ width }}, left = units - unit;
    const int length = clamp({{ read(lengths, ["sequence"]) }}, 0, steps), running = step < length;
    const int time = {{ "running ? length - 1 - step : step" if reverse else "step" }};
    {% for gate in gates %}
    const {{ T }} input{{ gate }} = {{ read(projected, ["time", "sequence", gate, "unit"], "left") }};
    {{ T }} sum{{ gate }} = ({{ T }})(0.0f);
    {% endfor %}
    for (int k = 0; k < units; k++) {
      const {{ T }} h = ({{ T }})({{ read(every_hidden, ["sequence", "k"]) }});
      {% for gate in gates %}
      {% set factor = "(%s)(%s)" % (T, read(gated, ["sequence", "k"])) if gate == 2 and gated is defined else "h" %}
      sum{{ gate }} = MULTIPLY_ADD({{ factor }}, {{ read(weights, [gate, "k", "unit"], "left") }}, sum{{ gate }});
      {% endfor %}
    }
    const {{ T }} previous = {{ read(hidden, here, "left") }};
    {% if resets %}
    {{ write(next_hidden, here, "(%s) * previous" % activate(0, "input1 + sum1"), "left") }};
    {% else %}
    {% if cell == "rnn" %}
    const {{ T }} result = {{ activate(0, "input0 + sum0") }};
    {% elif cell == "gru" %}
    const {{ T }} update = {{ activate(0, "input0 + sum0") }};
    {{ T }} recalled = sum2 + {{ read(extra, ["unit"], "left") }};
    {% if gated is not defined %}
    recalled *= {{ activate(0, "input1 + sum1") }};
    {% endif %}
    const {{ T }} result = (({{ T }})(1.0f) - update) * ({{ activate(1, "input2 + recalled") }}) + update * previous;
    {% else %}
    const {{ T }} old_cell = {{ read(state, here, "left") }};
    {% for gate in range(3) %}
    const {{ T }} peephole{{ gate }} = {{ read(extra, [gate, "unit"], "left") }};
    {% endfor %}
    const {{ T }} admit = {{ activate(0, "input0 + sum0 + peephole0 * old_cell") }};
    const {{ T }} keep = {{ activate(0, "input2 + sum2 + peephole2 * old_cell") }};
    const {{ T }} new_cell = clip_{{ T }}(keep * old_cell + admit * ({{ activate(1, "input3 + sum3") }}), ({{ T }})(-cell_bound), ({{ T }})(cell_bound));
    const {{ T }} result = ({{ activate(0, "input1 + sum1 + peephole1 * new_cell") }}) * ({{ activate(2, "new_cell", false) }});
    {{ write(next_state, here, "running ? new_cell : old_cell", "left") }};
    {% endif %}
    {{ write(next_hidden, here, "running ? result : previous", "left") }};
    {{ write(y, ["time"] + here, "running ? result : (%s)(0.0f)" % T, "left") }};
    {% endif %}
  }
}
