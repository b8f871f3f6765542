{# The test of non-maximum suppression, on the operand `boxes` and the coordinate `batch`. #}

{# Declares a box's corners and area. #}
{% macro corners(name, box) %}
      const float4 {{ name }} = (float4)({% for corner in range(4) %}{{ read(boxes, ["batch", box, corner]) }}{{ "" if loop.last else ", " }}{% endfor %});
      const float2 {{ name }}_low = fmin({{ name }}.lo, {{ name }}.hi), {{ name }}_high = fmax({{ name }}.lo, {{ name }}.hi);
      const float {{ name }}_area = multiply_float(subtract_float({{ name }}_high.x, {{ name }}_low.x), subtract_float({{ name }}_high.y, {{ name }}_low.y));
{% endmacro %}

{# Declares `overlapping`: whether a box is too close to the one named `a`. #}
{% macro compare(box) %}
{{ corners("b", box) }}
      const float2 common_low = fmax(a_low, b_low), common_high = fmin(a_high, b_high);
      const float common = multiply_float(fmax(subtract_float(common_high.x, common_low.x), 0.0f), fmax(subtract_float(common_high.y, common_low.y), 0.0f));
      const bool overlapping = common > 0.0f && divide_float(common, subtract_float(add_float(a_area, b_area), common)) > iou_threshold;
{% endmacro %}
