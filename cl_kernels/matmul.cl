/* Matrix products and pointwise convolution. The layouts and the work split are in common/tile.cl. */
{% from "common/kernel.cl" import kernel with context %}
{% from "common/tile.cl" import b, each_tile, accumulate with context %}
{{ kernel() }} {
{% call each_tile() %}
      {% for row in range(rows) %}
      {{ cursor(x) }} const x{{ row }} = {{ at(x, b + names("r%d_" % row, row_rank)) }};
      {% endfor %}
      {{ cursor(weights) }} const w = first_weight;
{{ accumulate() }}
{% endcall %}
}
