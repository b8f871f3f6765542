{# How kernels reach tensors. These macros are in every template's scope.

   An operand (edgekit/compiler/kernel.py) hides the storage, the stored type, the strides and any dequantisation.
   A cursor is a position in it: a pointer into a buffer, the coordinates of a texel, or, where an image must be read
   element by element, an element's index. `left` is how many elements remain along the vector axis: by default
   a whole vector. #}

{% macro cursor(x) -%}
{{ {"texel": "int2", "elements": "int"}.get(x.mode, "__global const " ~ x.stored ~ " *") }}
{%- endmacro %}

{# What to add to a cursor to move along one axis. #}
{% macro along(x, axis, amount) -%}
{% set axis = axis % x.moves | length %}
{% if amount | string == "0" or not x.moves[axis] %}
{% elif axis == x.axis and x.mode == "texel" %} + (int2)(({{ amount }}) >> 2, 0)
{%- elif axis == x.axis and x.unit %} + ({{ amount }})
{%- elif x.mode == "texel" %} + (int2)({{ amount }}) * {{ x.name }}_stride{{ axis }}
{%- else %} + ({{ amount }}) * {{ x.name }}_stride{{ axis }}
{%- endif %}
{%- endmacro %}

{# The cursor at the given coordinates. Those left off the end are 0. #}
{% macro at(x, coordinates) -%}
{{ {"texel": "(int2)(0)", "elements": "0"}.get(x.mode, x.name) }}
{%- if x.has_offset %} + {{ x.name }}_offset{% endif %}
{%- for coordinate in coordinates %}{{ along(x, loop.index0, coordinate) }}{% endfor %}
{%- endmacro %}

{% macro _fetch(x, position, left) -%}
{% set suffix = vector(x.stored, x.width) %}
{% if x.mode == "texel" %}read_imagef({{ x.name }}, ZERO_OUTSIDE, {{ position }})
{%- elif x.mode == "elements" %}load_{{ vector("image", x.width) }}({{ x.name }}, {{ x.name }}_row, {{ position }}, {{ x.name }}_stride{{ x.axis }}, {{ left }})
{%- elif x.mode == "splat" %}{{ splat("load_%s(%s)" % (x.stored, position), x.raw, x.width) }}
{%- elif x.mode == "tail" %}load_tail_{{ suffix }}({{ position }}, {{ left }})
{%- elif x.mode == "lanes" %}load_lanes_{{ suffix }}({{ position }}, {{ x.name }}_stride{{ x.axis }}, {{ left }})
{%- elif x.mode == "unaligned" %}load_unaligned_{{ suffix }}({{ position }})
{%- else %}load_{{ suffix }}({{ position }})
{%- endif %}
{%- endmacro %}

{% macro load(x, position, left=none) -%}
{% set raw = _fetch(x, position, left or x.width) %}
{% set shifted = "(%s - (%s)(%s_zero_point))" % (raw, vector(x.raw, x.width), x.name) if x.has_zero_point else raw %}
{% set typed = convert(shifted, x.raw, x.type, x.width) %}
{{ "(%s * (%s)(%s_scale))" % (typed, vector(x.type, x.width), x.name) if x.has_scale else typed }}
{%- endmacro %}

{% macro read(x, coordinates, left=none) -%}
{{ load(x, at(x, coordinates), left) }}
{%- endmacro %}

{# For half arithmetic: four halves as they are stored. #}
{% macro load_half(x, position) -%}
{% if x.mode == "texel" %}read_imageh({{ x.name }}, ZERO_OUTSIDE, {{ position }})
{%- else %}(*(__global const half4 *)({{ position }}))
{%- endif %}
{%- endmacro %}

{% macro write(y, coordinates, value, left=none) -%}
{% set left = left or y.width %}
{% set T = vector(y.raw, y.width) %}
{% set value = "first_lanes_%s(%s, %s, %s)" % (T, value, left, zero(y.raw, y.width)) if y.clears_padding else value %}
{% set suffix, position = vector(y.stored, y.width), at(y, coordinates) %}
{% if y.mode == "texel" %}write_imagef({{ y.name }}, {{ position }}, {{ "round_to_half_float4(%s)" % value if y.stored == "half" else value }})
{%- elif y.mode == "tail" %}store_tail_{{ suffix }}({{ position }}, {{ left }}, {{ value }})
{%- elif y.mode == "lanes" %}store_lanes_{{ suffix }}({{ position }}, {{ y.name }}_stride{{ y.axis }}, {{ left }}, {{ value }})
{%- elif y.mode == "unaligned" %}store_unaligned_{{ suffix }}({{ position }}, {{ value }})
{%- else %}store_{{ suffix }}({{ position }}, {{ value }})
{%- endif %}
{%- endmacro %}

{% macro convert(value, source, destination, width) -%}
{% if source == destination %}{{ value }}
{%- elif source in emulated and destination not in ("int", "uint", "float", "long", "ulong") %}{{ convert(convert(value, source, "int", width), "int", destination, width) }}
{%- elif source in emulated %}to_{{ destination }}_{{ vector(source, width) }}({{ value }})
{%- elif destination in emulated %}from_{{ source }}_{{ vector(destination, width) }}({{ value }})
{%- else %}convert_{{ vector(destination, width) }}({{ value }})
{%- endif %}
{%- endmacro %}

{# What C's own syntax cannot do for a type that may be `emulated`: a 64-bit integer on a device without them. #}
{% macro lanes(values, type) -%}
{{ ("(%s){%s}" if type in emulated else "(%s)(%s)") % (vector(type, values | length), values | join(", ")) }}
{%- endmacro %}

{% macro splat(value, type, width) -%}
{% if type not in emulated %}({{ vector(type, width) }})({{ value }})
{%- else %}{{ "splat_%s(%s)" % (vector(type, width), value) if width > 1 else value }}
{%- endif %}
{%- endmacro %}

{% macro zero(type, width) -%}
{{ ("(%s){0}" if type in emulated else "(%s)(0)") % vector(type, width) }}
{%- endmacro %}

{# Of scalars. #}
{% macro holds(a, relation, b, type) -%}
{% if type not in emulated %}({{ a }} {{ relation }} {{ b }})
{%- else %}(compare_{{ type }}({{ a }}, {{ b }}) {{ relation }} 0)
{%- endif %}
{%- endmacro %}

{% macro is_nan(value, type) -%}
{{ "(%s != %s)" % (value, value) if type == "float" else "false" }}
{%- endmacro %}

{# An index as an int. One that is too large for an int stays outside every tensor. #}
{% macro read_index(x, coordinates) -%}
{{ read(x, coordinates) if x.type == "int" else "to_index_%s(%s)" % (x.type, read(x, coordinates)) }}
{%- endmacro %}

{# Declares the coordinates of a row-major position. #}
{% macro unravel(position, coordinates, extents) -%}
{% for coordinate in coordinates %}
const int {{ coordinate }} = {{ position }}
{%- for extent in extents[loop.index : coordinates | length] | reverse %} / {{ extent }}{% endfor %}
{{- "" if loop.first else " % " ~ extents[loop.index0] }};{{ "" if loop.last else " " }}
{%- endfor %}
{%- endmacro %}
