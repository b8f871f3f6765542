/* Pooling over one to three axes. Coordinates are (batch, spatial axes, channel); a piece is one vector of channels. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T, axes = vector(x.type, width), range(rank - 2) %}
{{ kernel() }} {
{% call(i) each_position() %}
      int counted = 1;
      {% for axis in axes %}
      const int origin{{ axis }} = i{{ axis + 1 }} * stride{{ axis }} - before{{ axis }};
      {% if kind == "average" %}
      int taps{{ axis }} = 0;
      for (int tap = 0; tap < window{{ axis }}; tap++) {
        const int j = origin{{ axis }} + tap * dilation{{ axis }};
        taps{{ axis }} += j >= counted_from{{ axis }} && j < counted_to{{ axis }};
      }
      counted *= taps{{ axis }};
      {% endif %}
      {% endfor %}
      {{ T }} result = ({{ T }})(start);
      int found = -1;
      {% for axis in axes %}
      for (int tap{{ axis }} = 0, j{{ axis }} = origin{{ axis }}; tap{{ axis }} < window{{ axis }}; tap{{ axis }}++, j{{ axis }} += dilation{{ axis }})
        if ((uint)j{{ axis }} < (uint)size{{ axis }})
      {% endfor %}
      {
        const {{ T }} value = {{ read(x, ["i0"] + names("j", rank - 2) + i[-1:], "left") }};
        {% if kind == "argmax" %}
        if (found < 0 || value > result || (value != value && result == result)) {
          result = value;
          found = {{ "(" * (rank - 2) }}0{% for axis in axes %} * size{{ axis }} + j{{ axis }}){% endfor %};
        }
        {% else %}
        result = {{ "add" if kind == "average" else "maximum" }}_{{ T }}(result, value);
        found = 0;
        {% endif %}
      }
      {% if kind == "average" %}
      {{ emit(i, "result / (%s)((float)max(counted, 1))" % T) }};
      {% elif kind == "max" %}
      {{ emit(i, "found < 0 ? (%s)(lowest) : result" % T) }};
      {% else %}
      {{ emit(i, "found") }};
      {% endif %}
{% endcall %}
}
