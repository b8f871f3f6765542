/* Sums, means, products, minima and maxima. The work split is in common/lines.cl. */
{% from "common/kernel.cl" import kernel, emit with context %}
{% from "common/lines.cl" import T, k, r, each_line, each_element, fold with context %}
{{ kernel() }} {
{% call each_line() %}
{{ fold(0, "total", function, "identity", "value") }}
    {% if mean %}
    total = divide_{{ T }}(total, {{ splat(convert("length", "int", accumulator, 1), accumulator, width) }});
    {% endif %}
    {% set result = convert("total.s0" if across and width > 1 else "total", accumulator, x.type, 1 if across else width) %}
    if (writes && member == 0) {{ emit(k + [0] * reduced, result) }};
{% endcall %}
}
