/* Softmax and its logarithm. The work split is in common/lines.cl. */
{% from "common/kernel.cl" import kernel, emit with context %}
{% from "common/lines.cl" import T, k, r, each_line, each_element, fold with context %}
{{ kernel() }} {
{% call each_line() %}
{{ fold(0, "largest", "maximum", "-INFINITY", "value") }}
    {% if log %}
    /* The 1 of the largest element stays out of the sum, so that a log-probability near 0 keeps its digits. */
{{ fold(1, "rest", "add", "0.0f", "value - largest == (%s)(0.0f) ? (%s)(0.0f) : decay_%s(value - largest)" % (T, T, T)) }}
{{ fold(2, "ties", "add", "0.0f", "value == largest ? (%s)(1.0f) : (%s)(0.0f)" % (T, T)) }}
    const {{ T }} norm = log1p(rest + (ties - ({{ T }})(1.0f)));
    {% else %}
{{ fold(1, "total", "add", "0.0f", "decay_%s(value - largest)" % T) }}
    const {{ T }} norm = ({{ T }})(1.0f) / total;
    {% endif %}
    {% call each_element() %}
      if (writes) {{ emit(k + r, "value - largest - norm" if log else "decay_%s(value - largest) * norm" % T) }};
    {% endcall %}
{% endcall %}
}
