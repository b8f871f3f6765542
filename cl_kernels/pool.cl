/* Pooling over one to three axes. Coordinates are (batch, spatial axes, channel); a piece is one vector of channels.
 * A huge window takes several dispatches, each with a box of taps, which hand on their result and what they found. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T, axes = vector(x.type, width), range(rank - 2) %}
{% macro taps_before(bound, axis) -%}
min({{ "(" if dilated }}max({{ bound }}{{ axis }} - origin{{ axis }}, 0){{ " + dilation%d - 1) / dilation%d" % (axis, axis) if dilated }}, window{{ axis }})
{%- endmacro %}
{{ kernel() }} {
{% call(i) each_position() %}
      int counted = 1;
      {% for axis in axes %}
      const int origin{{ axis }} = i{{ axis + 1 }} * stride{{ axis }} - before{{ axis }};
      {% if kind == "average" %}
      counted *= {{ taps_before("counted_to", axis) }} - {{ taps_before("counted_from", axis) }};
      {% endif %}
      {% endfor %}
      {% set continues = earlier is defined and kind != "average" %}
      {{ T }} result = {{ read(earlier, i, "left") if continues else splat("start", x.type, width) }};
      int found = {{ read(earlier_found, i) if continues else -1 }};
      {% for axis in axes %}
      for (int tap{{ axis }} = first_tap{{ axis }}, j{{ axis }} = origin{{ axis }} + tap{{ axis }} * dilation{{ axis }}; tap{{ axis }} < end_tap{{ axis }}; tap{{ axis }}++, j{{ axis }} += dilation{{ axis }})
        if ((uint)j{{ axis }} < (uint)size{{ axis }})
      {% endfor %}
      {
        const {{ T }} value = {{ read(x, ["i0"] + names("j", rank - 2) + i[-1:], "left") }};
        {% if kind == "argmax" %}
        if (found < 0 || {{ holds("value", ">", "result", x.type) }} || ({{ is_nan("value", x.type) }} && !{{ is_nan("result", x.type) }})) {
          result = value;
          found = {{ "(" * (rank - 2) }}0{% for axis in axes %} * size{{ axis }} + j{{ axis }}){% endfor %};
        }
        {% else %}
        result = {{ "add" if kind == "average" else "maximum" }}_{{ T }}(result, value);
        found = 0;
        {% endif %}
      }
      {% if earlier is defined and kind == "average" %}
      result = add_{{ T }}(result, {{ read(earlier, i, "left") }});
      {% endif %}
      {% if later is defined %}
      {{ write(later, i, "result", "left") }};
      {{ write(later_found, i, "found") }};
      {% elif kind == "average" %}
      {{ emit(i, "divide_%s(result, (%s)((float)max(counted, 1)))" % (T, T)) }};
      {% elif kind == "max" %}
      {{ emit(i, "found < 0 ? %s : result" % splat("lowest", x.type, width)) }};
      {% else %}
      {{ emit(i, convert("found", "int", "long", 1)) }};
      {% endif %}
{% endcall %}
}
