/* Layer, instance, group and RMS normalisation. The variance is taken about the mean, in a pass of its own, so that a
 * large mean costs no accuracy. The work split is in common/lines.cl. */
{% from "common/kernel.cl" import kernel, emit with context %}
{% from "common/lines.cl" import T, k, r, each_line, each_element, fold with context %}
{{ kernel() }} {
{% call each_line() %}
    const {{ T }} count = ({{ T }})((float)length);
    {% if centered %}
{{ fold(0, "total", "add", "0.0f", "value") }}
    {% endif %}
    const {{ T }} mean = {{ "divide_%s(total, count)" % T if centered else "(%s)(0.0f)" % T }};
{{ fold(1 if centered else 0, "squares", "add", "0.0f", "(value - mean) * (value - mean)") }}
    const {{ T }} scale = ({{ T }})(1.0f) / sqrt(squares / count + ({{ T }})(epsilon));
    {% call each_element() %}
      if (writes) {{ emit(k + r, "(value - mean) * scale") }};
    {% endcall %}
{% endcall %}
}
